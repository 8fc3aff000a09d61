"""The Swin detectors: the paper's configs, learning, and export."""

import json

import pytest
import torch
from detectron2.config import instantiate
from detectron2.utils.events import EventStorage

from dental.anatomy.classes import DIRECT, INDIRECT, ROOT_CANAL
from dental.cli import main
from dental.data.phantoms import write_phantoms
from dental.engine.config import changed_keys, load_config, save_config, to_plain
from dental.engine.loop import build_model, build_optimizer

SWIN = "model.backbone.bottom_up"
SMALL = [f"+{SWIN}.embed_dim=16", f"+{SWIN}.depths=[2,2,2,2]", f"+{SWIN}.num_heads=[1,2,4,8]"]
FEW_REGIONS = ["model.roi_heads.batch_size_per_image=16", "model.proposal_generator.post_nms_topk=[40,40]"]


def train(config, folder, *settings):
    common = [
        f"train.output_dir={folder}",
        "train.pretrained=false",
        "train.evaluations=1",
        "train.device=cpu",
    ]
    return main(["train", f"--config-file=swin_cascade/{config}", *common, *settings])


@pytest.mark.parametrize("name", ["supervised", "simmim", "um_mae"])
def test_the_papers_initialisations_differ_only_in_their_start(name):
    random, cfg = load_config("swin_cascade/random"), load_config(f"swin_cascade/{name}")
    start = "train.pretrained" if name == "supervised" else "train.init_checkpoint"
    assert set(changed_keys(to_plain(random), to_plain(cfg))) == {start, "train.output_dir"}
    if name != "supervised":
        assert cfg.train.init_checkpoint == f"{load_config(f'pretrain/{name}').train.output_dir}/backbone.pth"


def test_swin_b_takes_a_real_step_from_its_saved_config(phantom_labels, tmp_path):
    settings = [f"data.train={phantom_labels[0]}", "data.size=[128,88]", *FEW_REGIONS]
    save_config(load_config("swin_cascade/random", settings), tmp_path / "config.yaml")
    plain = [
        f"{SWIN}.drop_path_rate=0.0",
        "optimizer.weight_decay=0",
        "optimizer.lr=1e-6",
        "data.batch_size=1",
    ]
    cfg = load_config(tmp_path / "config.yaml", plain)
    model, batch = build_model(cfg), next(iter(instantiate(cfg.dataloader.train)))
    swin = model.backbone.bottom_up
    assert round(sum(parameter.numel() for parameter in swin.parameters()) / 1e6) == 87

    def losses():
        torch.manual_seed(0)
        with EventStorage():
            return model(batch)

    before, stem = losses(), swin.net.patch_embed.proj.weight.clone()
    sum(before.values()).backward()
    build_optimizer(cfg, model).step()
    assert {"loss_rpn_cls", "loss_mask", *(f"loss_cls_stage{stage}" for stage in range(3))} <= set(before)
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    assert all(parameter.grad.any() for parameter in swin.parameters())
    assert not torch.equal(stem, swin.net.patch_embed.proj.weight)
    with torch.no_grad():
        assert sum(losses().values()) < sum(before.values())


def test_missing_pretraining_is_reported(phantom_labels, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert train("simmim", tmp_path / "run", f"data.train={phantom_labels[0]}", *SMALL) == 1
    assert "output/pretrain/simmim/backbone.pth: no such weights file" in capsys.readouterr().err


def test_the_papers_heads_export(phantom_labels, tmp_path):
    narrow = ["model.backbone.out_channels=16", "data.size=[160,120]", "train.max_iter=2"]
    assert (
        train("random", tmp_path / "run", f"data.train={phantom_labels[0]}", *SMALL, *FEW_REGIONS, *narrow)
        == 0
    )
    # Export compares its result with PyTorch, on phantoms and on a blank picture.
    assert main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "model.onnx")]) == 0


def test_a_radiograph_without_teeth_reaches_every_parameter(phantom_labels):
    cfg = load_config("swin_cascade/tiny", [f"data.train={phantom_labels[0]}", "data.size=[128,64]", *SMALL])
    model, sample = build_model(cfg), next(iter(instantiate(cfg.dataloader.train)))[0]
    sum(model([sample | {"instances": sample["instances"][:0]}]).values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_the_narrow_cascade_learns_teeth_and_restorations_and_exports(tmp_path):
    labels = [write_phantoms(tmp_path / name, *how, (336, 168)) for name, *how in (("a", 40, 0), ("b", 4, 1))]
    settings = [
        *(f"data.{key}={path}" for key, path in zip(("train", "val"), labels, strict=True)),
        *(
            "data.size=[224,128]",
            "data.batch_size=1",
            "test.second_look=false",
            "data.augmentations.exposure=null",
        ),
        *(
            f"data.augmentations.reframe.{key}=0.0"
            for key in ("close_up", "jitter", "bend", "front", "rotation")
        ),
        *("data.augmentations.reframe.zoom=[1.0,1.0]", "data.augmentations.reframe.shift=0.01"),
        *(f"+{SWIN}.embed_dim=24", f"+{SWIN}.depths=[1,2,1,1]", f"+{SWIN}.num_heads=[1,2,4,8]"),
        *("model.backbone.out_channels=32", "model.roi_heads.width=96", "model.roi_heads.layers=1"),
        *("model.roi_heads.mask_head.width=16", "optimizer.lr=2e-3", "optimizer.params.backbone_factor=1.0"),
    ]
    assert train("tiny", tmp_path / "run", *settings, "train.max_iter=400") == 0
    results = json.loads((tmp_path / "run/results.json").read_text())
    restorations = [results["bbox"][f"AP50-{name}"] for name in (DIRECT, INDIRECT, ROOT_CANAL)]
    assert results["teeth"]["tooth_f1"] > 70
    assert results["segm"]["AP"] > 40
    assert max(restorations) > 10
    assert main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "model.onnx")]) == 0


def test_the_papers_cascade_learns_with_detectron2s_own_heads(tmp_path):
    labels = [write_phantoms(tmp_path / name, *how, (336, 168)) for name, *how in (("a", 40, 0), ("b", 4, 1))]
    cfg = load_config("swin_cascade/random")
    assert [predictor.smooth_l1_beta for predictor in cfg.model.roi_heads.box_predictors] == [1.0] * 3
    settings = [
        *(f"data.{key}={path}" for key, path in zip(("train", "val"), labels, strict=True)),
        *(
            "data.rename={'[1-8][1-8]': tooth}",
            "data.size=[224,128]",
            "data.batch_size=1",
            "optimizer.lr=1e-3",
        ),
        *(f"+{SWIN}.embed_dim=16", f"+{SWIN}.depths=[1,1,1,1]", f"+{SWIN}.num_heads=[1,2,4,8]"),
        *(f"{SWIN}.drop_path_rate=0.0", "model.backbone.out_channels=16"),
        "model.proposal_generator.anchor_generator.sizes=[[16],[32],[64],[128],[256]]",
        *(
            "model.proposal_generator.pre_nms_topk=[200,200]",
            "model.proposal_generator.post_nms_topk=[100,100]",
        ),
        "model.roi_heads.batch_size_per_image=64",
        *(f"model.roi_heads.box_heads.{stage}.fc_dims=[64,64]" for stage in range(3)),
    ]
    assert train("random", tmp_path / "run", *settings, "train.max_iter=250") == 0
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert results["bbox"]["AP50-tooth"] > 45 and results["segm"]["AP50-tooth"] > 45
