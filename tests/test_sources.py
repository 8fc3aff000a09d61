"""Training on several sources, each labelled in its own way."""

import json
import shutil
from collections import Counter

import pytest
import torch
from detectron2.config import instantiate
from detectron2.structures import Boxes, Instances

from dental.anatomy.classes import DIRECT, INDIRECT, ROOT_CANAL, is_tooth
from dental.anatomy.notation import UNIVERSAL
from dental.cli import main
from dental.data.sampler import EpochOrder
from dental.engine.config import load_config
from dental.engine.loop import build_model
from dental.labels.load import load_dataset
from dental.modeling.rcnn_heads import open_logits
from dental.modeling.weights import stored_spec

SWIN = [
    f"+model.backbone.bottom_up.{size}" for size in ("embed_dim=8", "depths=[1,1,1,1]", "num_heads=[1,1,1,1]")
]
FAMILIES = {
    "fast/panoramic": ["model.backbone.bottom_up.name=test_convnext"],
    "swin_cascade/tiny": SWIN,
    "co_mask_rcnn/tiny": ["model.backbone.stream.bottom_up.name=test_convnext"],
    "swin_cascade/random": [
        *SWIN,
        "model.backbone.out_channels=8",
        "model.roi_heads.batch_size_per_image=32",
    ],
}


def variant(labels, path, change):
    coco = json.loads(labels.read_text())
    change(coco)
    shutil.copytree(labels.with_suffix(""), path.with_suffix(""))
    path.write_text(json.dumps(coco))
    return path


def drop_masks(coco):
    for annotation in coco["annotations"]:
        del annotation["segmentation"]


def model_and_input(config, source, *settings):
    cfg = load_config(config, [f"data.train={source}", "data.size=[192,96]", *FAMILIES[config], *settings])
    return build_model(cfg), next(iter(instantiate(cfg.dataloader.train)))[0]


def losses_and_gradients(model, given, mixed=False):
    torch.manual_seed(0)
    model.zero_grad()
    with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
        losses = model([given])
    sum(losses.values()).backward()
    return losses, {name: weight.grad for name, weight in model.named_parameters()}


@pytest.mark.parametrize("weights", [(1, 1), (2, 0.5), (0.3, 1.5)])
def test_each_radiograph_is_shown_as_often_as_its_weight_says(weights):
    order, epoch = EpochOrder([10, 4], weights, seed=0), round(10 * weights[0] + 4 * weights[1])
    first, second = ([order[start + n] for n in range(epoch)] for start in (0, epoch))
    assert (
        Counter(source for source, _ in first) == {0: 10 * weights[0], 1: 4 * weights[1]} and first != second
    )
    shown = Counter(order[n] for n in range(10 * epoch))
    assert shown == {
        (source, n): 10 * weights[source] for source, size in enumerate((10, 4)) for n in range(size)
    }


def test_each_source_has_its_own_notation_renaming_and_classes(phantom_labels, tmp_path):
    def universal(coco):
        for category in coco["categories"]:
            category["name"] = (UNIVERSAL | {DIRECT: "Plombe"}).get(category["name"], category["name"])

    other = variant(phantom_labels[1], tmp_path / "other.json", universal)
    entries = [
        f"{{path: {phantom_labels[0]}, labels: [teeth, {DIRECT}]}}",
        f"{{path: {other}, weight: 2, notation: universal, "
        f"rename: {{Plombe: {DIRECT}, {ROOT_CANAL}: null}}}}",
    ]
    cfg = load_config("fast/panoramic", [f"data.train=[{', '.join(entries)}]"])
    first, second = instantiate(cfg.dataloader.train.sets)
    assert [name for name in first.labelled if not is_tooth(name)] == [DIRECT]
    assert {a["category_name"] for a in first[0]["annotations"] if not is_tooth(a["category_name"])} == {
        DIRECT
    }
    original = load_dataset(phantom_labels[1], rename={ROOT_CANAL: None}).records[0]
    assert [a["category_name"] for a in second[0]["annotations"]] == [a.name for a in original.annotations]
    assert instantiate(cfg.data.spec).classes[32:] == (DIRECT, INDIRECT)
    assert instantiate(cfg.dataloader.check).epoch == 6 + 2 * 3


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("[{path: a.json, wieght: 2}]", "Did you mean weight?"),
        ("[{path:a.json}]", "a space after each colon"),
        ("[{weight: 2}]", "needs a path"),
        ("[{path: a.json, weight: -1}]", "above 0"),
        ("[{path: a.json, labels: teeth}]", "must be a list"),
        ("[{path: a.json, rename: [a]}]", "{old: new"),
        ("[a.json", "cannot be read"),
        ("[]", "data.train=PATH"),
    ],
)
def test_a_bad_source_is_named(quick, capsys, entry, message):
    assert main(["train", *quick, f"data.train={entry}"]) == 1
    assert message in capsys.readouterr().err


def test_a_misspelt_class_in_a_sources_labels_is_refused(quick, phantom_labels, capsys):
    assert (
        main(
            ["train", *quick, f"data.train={{path: {phantom_labels[0]}, labels: [teeth, root canal terapy]}}"]
        )
        == 1
    )
    assert f"Did you mean {ROOT_CANAL}?" in capsys.readouterr().err


def test_common_names_become_the_projects_and_the_log_says_so(quick, phantom_labels, tmp_path):
    def common(coco):
        for category, name in zip(coco["categories"][32:], ("Filling", "Bridge", "RCT"), strict=True):
            category["name"] = name

    labels = variant(phantom_labels[0], tmp_path / "common.json", common)
    assert main(["train", *quick, f"data.train={labels}"]) == 0
    assert stored_spec(tmp_path / "run/model_final.pth").classes[32:] == (DIRECT, INDIRECT, ROOT_CANAL)
    assert f"`filling` is read as `{DIRECT}`" in (tmp_path / "run/log.txt").read_text()
    apart = load_config("fast/panoramic", [f"data.train={labels}", "data.rename={Bridge: bridge}"])
    assert instantiate(apart.data.spec).classes[32:] == ("bridge", DIRECT, ROOT_CANAL)


@pytest.mark.parametrize("config", ["fast/panoramic", "swin_cascade/tiny"])
@pytest.mark.parametrize("how", ["unlabelled", "ignored"])
def test_what_the_labels_leave_open_is_not_background(config, how, phantom_labels):
    """With the findings taken out, only labels that claim to be complete push their proposals down."""
    model, given = model_and_input(config, phantom_labels[0])
    teeth = given | {"instances": given["instances"][given["instances"].gt_classes < 32]}
    everywhere = Boxes(torch.tensor([[-999.0, -999, 999, 999]]))
    silent = {
        "unlabelled": {"labelled_classes": model.spec.classes[:32]},
        "ignored": {"ignored": Instances((96, 192), gt_boxes=everywhere, gt_classes=torch.tensor([32]))},
    }[how]
    pushes, presences = [], []
    for inputs in (teeth, teeth | silent):
        losses, gradients = losses_and_gradients(model, inputs)
        pushes.append(gradients["proposal_generator.predictor.bias"][5].item())  # Objectness of findings.
        presences.append(losses["loss_presence"].item())
    assert pushes[0] > 0 and pushes[1] == 0
    assert presences[1] < 0.8 * presences[0]


def test_an_unlabelled_class_is_spared_while_a_labelled_one_beside_it_is_not(phantom_labels):
    model, given = model_and_input("fast/panoramic", phantom_labels[0])
    given |= {"instances": given["instances"][:0], "labelled_classes": [DIRECT]}
    losses = {}
    for name in (DIRECT, INDIRECT):
        for head in (model.proposal_generator, model.roi_heads):  # Everything looks like this class.
            head.cls_score.bias.data = 50.0 * (torch.arange(35) == model.spec.classes.index(name))
        losses[name] = sum(model([given]).values())
    assert losses[DIRECT] > 0.1 and losses[INDIRECT] < 1e-6


@pytest.mark.parametrize("config", ["co_mask_rcnn/tiny", "swin_cascade/random"])
@pytest.mark.parametrize("how", ["unlabelled", "ignored"])
def test_detectron2s_heads_do_not_learn_what_is_left_open_as_background(config, how, phantom_labels):
    model, given = model_and_input(config, phantom_labels[0])
    empty, everywhere = (
        given | {"instances": given["instances"][:0]},
        Boxes(torch.tensor([[-999.0, -999, 999, 999]])),
    )
    silent = {
        "unlabelled": {"labelled_classes": model.spec.classes[32:]},
        "ignored": {"ignored": Instances((96, 192), gt_boxes=everywhere, gt_classes=torch.tensor([0]))},
    }[how]
    for inputs, punished in ((empty, True), (empty | silent, False)):
        losses, gradients = losses_and_gradients(model, inputs)
        biases = [gradient for name, gradient in gradients.items() if name.endswith("cls_score.bias")]
        assert biases and all(bias[:32].any() == punished and bias[32:35].all() for bias in biases)
        assert (losses["loss_rpn_cls"] > 0) == punished


def test_a_plain_tooth_is_right_under_any_number(phantom_labels):
    plain = f"{{path: {phantom_labels[1]}, rename: {{'[1-4]?': tooth}}}}"
    model, given = model_and_input("fast/panoramic", f"[{phantom_labels[0]}, {plain}]")
    tooth = model.spec.classes.index("tooth")
    given["instances"] = given["instances"][given["instances"].gt_classes <= tooth]
    given["instances"].gt_classes[:] = tooth
    proposal = [
        Instances((96, 192), proposal_boxes=Boxes(torch.ones(1, 4)), gt_classes=torch.tensor([tooth]))
    ]
    for name, right in (("36", True), (DIRECT, False)):
        logits = 50.0 * (torch.arange(37) == model.spec.classes.index(name))
        model.roi_heads.cls_score.bias.data = logits[:-1]
        assert (model([given])["loss_cls"] < 1e-3) == right
        assert (open_logits(logits[None], proposal, [model.targets(given)]).argmax() == tooth) == right


@pytest.mark.parametrize("config", FAMILIES)
def test_boxes_train_no_masks(config, phantom_labels, tmp_path):
    model, given = model_and_input(config, variant(phantom_labels[0], tmp_path / "boxes.json", drop_masks))
    losses, gradients = losses_and_gradients(model, given, mixed=True)
    assert all(gradient is not None for gradient in gradients.values())  # As several processes need.
    assert not any(gradient.any() for name, gradient in gradients.items() if "mask_head" in name)
    assert any(loss > 0 for name, loss in losses.items() if "box" in name) and given["label_type"] == "boxes"
    assert model.spec.boxed == model.spec.classes


def test_boxes_do_not_grow_when_a_picture_is_tilted(phantom_labels, tmp_path):
    areas = []
    for labels in (phantom_labels[0], variant(phantom_labels[0], tmp_path / "boxes.json", drop_masks)):
        settings = [
            "data.augmentations.extraction=null",
            "data.augmentations.reframe.rotation=10",
            "data.batch_size=6",
        ]
        batch = next(
            iter(
                instantiate(
                    load_config("fast/panoramic", [f"data.train={labels}", *settings]).dataloader.train
                )
            )
        )
        areas.append(sum(given["instances"].gt_boxes.area().sum() for given in batch))
    assert areas[1] / areas[0] == pytest.approx(1, abs=0.05)


def test_partly_labelled_pictures_alone_are_refused(quick, capsys):
    assert main(["train", *quick, "data.unlabelled=unknown"]) == 1
    assert "data.unlabelled=absent" in capsys.readouterr().err


def test_each_validation_set_has_its_own_figures(quick, phantom_labels, tmp_path):
    boxes = variant(phantom_labels[1], tmp_path / "boxes.json", drop_masks)
    assert main(["train", *quick, f"data.val=[{phantom_labels[1]},{boxes}]"]) == 0
    stored = json.loads((tmp_path / "run/results.json").read_text())
    assert ["segm" in figures for figures in stored["sets"].values()] == [True, False]
    assert all((tmp_path / "run/sets" / name / "overlays").is_dir() for name in ("val", "boxes"))
    assert stored["segm"] == stored["sets"]["val"]["segm"] and (tmp_path / "run/model_best.pth").exists()
