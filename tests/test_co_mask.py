"""Co-Mask R-CNN and its ablations, from their configs to a chart."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from detectron2.config import instantiate
from detectron2.utils.events import EventStorage

from dental.anatomy.notation import NUMBERS, PERMANENT, ROWS
from dental.data.phantoms import write_phantoms
from dental.engine.config import changed_keys, load_config, save_config, to_plain
from dental.engine.job import Job, run_job
from dental.engine.loop import build_model, build_optimizer
from dental.errors import DentalError
from dental.export.onnx_file import export
from dental.imaging.masks import Patch
from dental.labels.crops import write_crops
from dental.labels.load import load_dataset
from dental.modeling.weights import read_weights
from dental.predict import Model

PAPER, TINY = "co_mask_rcnn/co_mask_rcnn", "co_mask_rcnn/tiny"
SMALL = [
    "train.pretrained=false",
    "model.backbone.stream.bottom_up.name=test_resnet",
    "model.backbone.stream.out_channels=16",
    "data.size=[96,64]",
    "data.batch_size=2",
]
FEW_REGIONS = [
    "model.roi_heads.batch_size_per_image=16",
    "model.roi_heads.box_head.fc_dims=[64,64]",
    "model.proposal_generator.post_nms_topk=[32,16]",
]
gates = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "gates.py"))["main"]


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crops")
    panoramics = load_dataset(write_phantoms(folder / "panoramics", 6, seed=0), rename={"* *": None})
    return write_crops(panoramics, folder / "crops.json")


def train(config, labels, folder, *overrides):
    return run_job(Job(config, [f"data.train={labels}", f"train.output_dir={folder}", *SMALL, *overrides]))


@pytest.fixture(scope="module")
def trained(crops, tmp_path_factory):
    settings = (
        "train.max_iter=120",
        "train.log_period=10",
        "optimizer.lr=0.004",
        "data.augmentations.mirror=null",
    )
    return train(TINY, crops.source, tmp_path_factory.mktemp("run"), *settings)


def model_and_batch(config, crops, *overrides):
    cfg = load_config(config, [f"data.train={crops.source}", "data.batch_size=2", *overrides])
    return cfg, build_model(cfg), next(iter(instantiate(cfg.dataloader.train)))


def backward(model, batch, dtype=None):
    with EventStorage(), torch.autocast("cpu", dtype, enabled=dtype is not None):
        loss = sum(model(batch).values())
    loss.backward()
    return loss


def learns(module):
    return any(parameter.grad.any() for parameter in module.parameters())


@pytest.mark.parametrize("name", ["co_mask_rcnn", "ms1", "ms2", "ms3"])
def test_each_paper_config_takes_a_step_from_scratch(name, crops):
    cfg, model, batch = model_and_batch(f"co_mask_rcnn/{name}", crops, "data.size=[64,64]", FEW_REGIONS[0])
    stem = model.backbone.streams[0].bottom_up.net.conv1.weight
    before = stem.detach().clone()
    assert backward(model, batch).isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    assert stem.grad.any()
    build_optimizer(cfg, model).step()
    assert not torch.equal(stem, before)


@pytest.mark.parametrize("name", ["ms1", "ms2", "ms3"])
def test_an_ablation_differs_by_one_value_and_reloads(name, tmp_path):
    cfg = load_config(f"co_mask_rcnn/{name}")
    save_config(cfg, tmp_path / "config.yaml")
    again = load_config(tmp_path / "config.yaml")
    assert again.model.backbone.variant == name
    changed = changed_keys(to_plain(load_config(PAPER)), to_plain(again))
    assert changed == ["model.backbone.variant", "train.output_dir"]


@pytest.mark.parametrize(
    ("variant", "read"), [("ms1", [1, 0]), ("ms2", [0, 1]), ("ms3", [1, 1]), ("co_mask", [1, 1])]
)
def test_each_variant_reads_its_own_inputs(variant, read):
    cfg = load_config(TINY, [*SMALL, f"model.backbone.variant={variant}", "model.backbone.initial_gate=1"])
    images = torch.rand(2, 2, 64, 64, requires_grad=True)
    instantiate(cfg.model.backbone)(images)["p3"].square().sum().backward()
    assert [images.grad[:, channel].any() for channel in range(2)] == read


@pytest.mark.parametrize("other", ["co_mask", "stacked"])
def test_with_one_seed_a_variant_starts_as_ms1(other, crops):
    losses = []
    for variant in ("ms1", other):
        _, model, batch = model_and_batch(TINY, crops, *SMALL, f"model.backbone.variant={variant}")
        losses.append(backward(model, batch).item())
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


def test_the_stacked_variant_learns_from_the_enhancement_with_one_stream(crops):
    _, model, batch = model_and_batch(TINY, crops, *SMALL, "model.backbone.variant=stacked")
    backward(model, batch)
    (stream,) = model.backbone.streams
    assert stream.bottom_up.net.conv1[0].weight.grad[:, 1].any()


def test_the_gates_are_logged_throughout(trained):
    lines = [json.loads(line) for line in (trained / "metrics.json").read_text().splitlines()]
    gates = [line["gate/backbone.fusions.p3.channel"] for line in lines if "total_loss" in line]
    stored = read_weights(trained / "model_final.pth")["model"]["backbone.fusions.p3.channel.gate"]
    assert len(set(gates)) == 12 and gates[-1] == stored.item()


def test_both_streams_get_gradient_once_the_gates_open(crops):
    _, model, batch = model_and_batch(TINY, crops, *SMALL)
    original, enhanced = model.backbone.streams
    backward(model, batch)
    assert learns(original) and not learns(enhanced)
    torch.optim.SGD(model.backbone.fusions.parameters(), lr=0.01).step()
    model.zero_grad()
    backward(model, batch)
    assert learns(original.bottom_up) and learns(enhanced.bottom_up)
    assert all(parameter.grad is not None for parameter in model.parameters())  # As several processes need.


def test_centring_hides_the_enhanced_maps_means_from_the_fusion():
    images = torch.rand(2, 2, 64, 64)
    for centred in (False, True):
        cfg = load_config(
            TINY, [*SMALL, "model.backbone.initial_gate=1", f"model.backbone.centred={centred}"]
        )
        backbone = instantiate(cfg.model.backbone)
        before = backbone(images)["p3"]
        backbone.streams[1].fpn_output3.bias.data += 3
        assert torch.allclose(backbone(images)["p3"], before, atol=1e-3) == centred


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_the_paper_model_is_finite_in_half_precision(dtype, crops):
    _, model, batch = model_and_batch(PAPER, crops, *SMALL, *FEW_REGIONS, "model.backbone.initial_gate=1")
    assert backward(model, batch, dtype).isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize(
    "override",
    [
        "model.backbone.variant=ms4",
        "model.backbone.grid=0",
        "data.enhancement=null",
        "data.enhancement.delta=0",
    ],
)
def test_a_bad_setting_is_named(override, crops, tmp_path):
    with pytest.raises(DentalError, match=override.partition("=")[0].removesuffix(".delta")):
        train(TINY, crops.source, tmp_path, override)


def test_training_from_scratch_is_stable(trained):
    lines = map(json.loads, (trained / "metrics.json").read_text().splitlines())
    losses = [line["total_loss"] for line in lines if "total_loss" in line]
    assert np.isfinite(losses).all() and losses[-1] < 0.6 * losses[0]


def test_an_exported_model_leaves_teeth_outside_the_field_unassessed(trained, crops, tmp_path):
    export(trained, tmp_path / "model.onnx")
    model = Model(tmp_path / "model.onnx")
    assert model.spec.enhancement == load_config(TINY).data.enhancement
    charts = [model.predict(record.image) for record in crops.records]
    assert any(chart.teeth and not chart.out_of_scope for chart in charts)
    for chart in charts:
        found = {tooth.name for tooth in chart.teeth}
        for row in ROWS[:2]:
            seen = [place for place, number in enumerate(row) if number in found]
            outside = row[: seen[0]] + row[seen[-1] + 1 :] if seen else row
            assert set(outside) <= set(chart.not_assessed)
        assert sorted([*found - {"tooth"}, *chart.not_found, *chart.not_assessed]) == list(PERMANENT)


def test_gates_are_reported_and_drawn(trained, capsys):
    assert gates([str(trained)]) == 0
    gate = read_weights(trained / "model_final.pth")["model"]["backbone.fusions.p3.channel.gate"].item()
    row = next(line.split() for line in capsys.readouterr().out.splitlines() if "p3" in line.split())
    assert gate != 0 and row[2] == f"{gate:.3f}"
    assert all(
        (trained / f"{name}.png").read_bytes().startswith(b"\x89PNG") for name in ("attention", "gates")
    )


def write_labelme(crops, folder, relabel):
    folder.mkdir()
    for record in crops.records[:4]:
        shapes = [
            dict(label=relabel(a.name), shape_type="polygon", points=outline.tolist())
            for a in record.annotations
            if not a.ignored
            for outline in Patch.from_rle(a.segmentation).outlines()[:1]
        ]
        (folder / record.name).write_bytes(record.image.read_bytes())
        content = dict(
            shapes=shapes, imagePath=record.name, imageWidth=record.width, imageHeight=record.height
        )
        (folder / record.name).with_suffix(".json").write_text(json.dumps(content))
    return folder


def plain(name):
    return "tooth"


def mixed_dentition(name):
    return str(int(name) + 40) if name in NUMBERS and name[1] in "345" else name


@pytest.mark.parametrize(
    ("config", "variant", "relabel", "expected"),
    [
        (PAPER, "co_mask", mixed_dentition, {"16", "55", "74", "85"}),
        (PAPER, "ms1", plain, {"tooth"}),
        (TINY, "ms2", mixed_dentition, {"16", "55", "74", "85"}),
        (TINY, "ms3", plain, {"tooth"}),
    ],
)
def test_labelme_folders_train_and_export(config, variant, relabel, expected, crops, tmp_path):
    labels = write_labelme(crops, tmp_path / "labels", relabel)
    settings = [
        f"model.backbone.variant={variant}",
        "model.backbone.initial_gate=1",
        "model.backbone.grid=5",
        "model.backbone.centred=true",
    ]
    run = train(config, labels, tmp_path / "run", "train.max_iter=3", *settings, *FEW_REGIONS)
    export(run, tmp_path / "model.onnx")  # Refuses a file that disagrees with PyTorch.
    model = Model(tmp_path / "model.onnx")
    assert expected <= set(model.classes)
    assert model.predict(crops.records[0].image).not_assessed
