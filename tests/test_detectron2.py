"""Detectron2 is the boundary: its own catalog, mapper, trainer and evaluator work with every detector."""

import json
import uuid

import numpy as np
import pytest
import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import LazyConfig, instantiate
from detectron2.data import (
    DatasetCatalog,
    DatasetMapper,
    MetadataCatalog,
    build_detection_test_loader,
    build_detection_train_loader,
    get_detection_dataset_dicts,
)
from detectron2.data import transforms as T
from detectron2.data.datasets import register_coco_instances
from detectron2.engine import SimpleTrainer
from detectron2.evaluation import COCOEvaluator, inference_on_dataset

from dental.anatomy.classes import DIRECT
from dental.cli import main
from dental.engine.config import SHIPPED, load_config, to_plain
from dental.engine.loop import trained_model
from dental.imaging.masks import Patch
from dental.labels.load import load_dataset
from dental.modeling.inputs import prepared

DETECTORS = sorted(
    path.relative_to(SHIPPED).as_posix()
    for path in SHIPPED.rglob("[!_]*.py")
    if path.parent.name not in ("common", "pretrain", "studies")
)


def registered(labels, folder, polygons=False):
    """A copy of the labels under a new name, with its classes in reverse order and `Filling` among them."""
    coco = json.loads(labels.read_text())
    for category in coco["categories"]:
        category.update(
            id=100 - category["id"], name={DIRECT: "Filling"}.get(category["name"], category["name"])
        )
    for annotation in coco["annotations"]:
        annotation["category_id"] = 100 - annotation["category_id"]
        if polygons:
            outline = max(Patch.from_rle(annotation["segmentation"]).outlines(), key=len)
            annotation["segmentation"] = [
                (np.vstack([outline] * 3)[: max(3, len(outline))] + 0.5).ravel().tolist()
            ]
    name = f"mine_{uuid.uuid4().hex}"
    (folder / f"{name}.json").write_text(json.dumps(coco))
    register_coco_instances(name, {}, str(folder / f"{name}.json"), str(labels.with_suffix("")))
    return name


def stock_mapper(is_train, **options):
    resize = T.ResizeShortestEdge(300, 1333, "choice")
    return DatasetMapper(is_train, augmentations=[resize], **{"image_format": "BGR"} | options)


def small(cfg):
    """Settings that leave a config's structure alone, but need no download and little time."""
    settings = ["train.pretrained=false", "data.size=[128,96]", "data.batch_size=2", "data.out_of_scope=''"]
    if "box_pooler" in cfg.model.roi_heads:
        settings += ["model.roi_heads.batch_size_per_image=8", "model.proposal_generator.post_nms_topk=[8,4]"]
    if "swin" in cfg.model.backbone.get("bottom_up", {}).get("name", ""):
        shape = dict(embed_dim=8, depths=[1, 1, 1, 1], num_heads=[1, 1, 1, 1])
        settings += [
            f"model.backbone.bottom_up.{key}={value}".replace(" ", "") for key, value in shape.items()
        ]
    return settings


@pytest.mark.parametrize("config", DETECTORS)
def test_every_part_of_a_config_can_be_instantiated(config, phantom_labels, tmp_path):
    mine = registered(phantom_labels[1], tmp_path)
    cfg = LazyConfig.load(str(SHIPPED / config))
    LazyConfig.apply_overrides(cfg, [f"data.train={mine}", f"data.val={mine}", *small(cfg)])
    before = to_plain(cfg)
    model = instantiate(cfg.model)
    losses = model(next(iter(instantiate(cfg.dataloader.train))))
    figures = inference_on_dataset(
        model, instantiate(cfg.dataloader.test), instantiate(cfg.dataloader.evaluator)
    )
    assert all(loss.isfinite() for loss in losses.values())
    assert losses["loss_finding_masks" if cfg.train.freeze_detector else "loss_mask"] > 0
    assert {"16", DIRECT} <= set(model.spec.all_classes) and 0 <= figures["raw_segm"]["AP"] <= 100
    assert {"model", "dataloader", "optimizer", "lr_multiplier", "train"} <= set(cfg) and to_plain(
        cfg
    ) == before


@pytest.mark.parametrize("mask_format", ["polygon", "bitmask", None])
def test_the_stock_mappers_objects_keep_their_classes_and_places(mask_format, phantom_labels, tmp_path):
    mine = registered(phantom_labels[1], tmp_path, polygons=mask_format == "polygon")
    cfg = load_config("fast/panoramic", [f"data.train={mine}", "data.size=[512,256]"])
    mapper = stock_mapper(
        True, use_instance_mask=bool(mask_format), instance_mask_format=mask_format or "polygon"
    )
    spec, record = instantiate(cfg.data.spec), load_dataset(phantom_labels[1]).records[0]
    given = prepared(mapper(DatasetCatalog.get(mine)[0]), spec, instantiate(cfg.data.thing_classes))[
        "instances"
    ]
    assert [spec.classes[n] for n in given.gt_classes] == [a.name for a in record.annotations]
    np.testing.assert_allclose(given.gt_boxes.tensor / 2, [a.box for a in record.annotations], atol=1.6)
    assert given.gt_outlined.all() == bool(mask_format)


@pytest.mark.parametrize(
    ("config", "mask_format"), [("fast/panoramic", "polygon"), ("co_mask_rcnn/tiny", "bitmask")]
)
def test_a_model_learns_under_the_stock_mapper_and_trainer(config, mask_format, phantom_labels, tmp_path):
    mine = registered(phantom_labels[1], tmp_path, polygons=mask_format == "polygon")
    cfg = load_config(config, [f"data.train={mine}", "train.pretrained=false", "data.size=[128,64]"])
    torch.manual_seed(0)
    model = cfg.optimizer.params.model = instantiate(cfg.model)
    mapper = stock_mapper(True, use_instance_mask=True, instance_mask_format=mask_format)
    loader = build_detection_train_loader(
        get_detection_dataset_dicts(mine), mapper=mapper, total_batch_size=1
    )
    trainer = SimpleTrainer(model, loader, instantiate(cfg.optimizer))
    trainer.train(0, 30)
    losses = [loss for loss, _ in trainer.storage.history("total_loss").values()]
    assert np.mean(losses[-5:]) < 0.85 * np.mean(losses[:5])


def test_the_raw_figures_are_the_stock_evaluators(demo, tmp_path):
    mine, weights = registered(demo[1], tmp_path), demo[0] / "model_final.pth"
    cfg = load_config("demo", [f"data.train={mine}", f"data.val={mine}"])
    model = instantiate(cfg.model)
    DetectionCheckpointer(model).load(str(weights))
    loader = build_detection_test_loader(
        DatasetCatalog.get(mine), mapper=DatasetMapper(False, augmentations=[], image_format="L")
    )
    stock = inference_on_dataset(model, loader, COCOEvaluator(mine, output_dir=str(tmp_path)))
    ours = inference_on_dataset(
        model, instantiate(cfg.dataloader.test), instantiate(cfg.dataloader.evaluator)
    )
    for kind in ("bbox", "segm"):
        for theirs, own in (("AP", "AP"), ("AP75", "AP75"), ("AP-Filling", f"AP-{DIRECT}")):
            assert ours[f"raw_{kind}"][own] == pytest.approx(stock[kind][theirs], abs=0.01)
    assert stock["segm"]["AP50"] > 70


def test_any_size_range_and_colour_order_gives_the_same_teeth(demo):
    model = trained_model(load_config(demo[0] / "config.yaml"), demo[0] / "model_final.pth")
    record = load_dataset(demo[1]).records[0]
    grey, size = torch.tensor(record.read().pixels)[None], {"width": record.width, "height": record.height}
    images = (grey, grey / 255, grey.expand(3, -1, -1), grey.repeat_interleave(2, 1).repeat_interleave(2, 2))
    outputs = model([{"image": image, **size} for image in images])
    teeth = [[tooth.name for tooth in output["chart"].teeth] for output in outputs]
    assert len(teeth[0]) > 20 and teeth == teeth[:1] * 4
    assert all(
        output["instances"].pred_masks.shape[1:] == (record.height, record.width) for output in outputs
    )


def test_a_path_becomes_an_entry_of_the_catalog(phantom_labels):
    name = str(phantom_labels[0])
    instantiate(load_config("fast/panoramic", [f"data.train={name}"]).dataloader.train)
    first, record = get_detection_dataset_dicts(name)[0], load_dataset(name).records[0]
    classes = MetadataCatalog.get(name).thing_classes
    assert [classes[a["category_id"]] for a in first["annotations"]] == [a.name for a in record.annotations]
    assert {"11", "48", DIRECT} <= set(first["labelled_classes"]) and first["label_type"] == "masks"
    mapped = stock_mapper(True, use_instance_mask=True, instance_mask_format="bitmask")(first)
    assert len(mapped["instances"].gt_masks) == len(record.annotations)


def test_a_config_may_register_its_own_dataset(quick, phantom_labels, tmp_path):
    name, labels = f"own_{uuid.uuid4().hex}", phantom_labels[0]
    (tmp_path / "own.py").write_text(
        "from detectron2.data.datasets import register_coco_instances\n"
        "from dental.engine.config import load_config\n"
        f"register_coco_instances({name!r}, {{}}, {str(labels)!r}, {str(labels.with_suffix(''))!r})\n"
        "globals().update(load_config('fast/panoramic').items())\n"
    )
    arguments = ["train", *quick, f"--config-file={tmp_path / 'own.py'}", f"data.train={name}"]
    assert main(arguments) == 0 and main([*arguments, "--resume", "train.max_iter=3"]) == 0
