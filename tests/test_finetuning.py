"""Fine-tuning keeps what the model knew, and a chart claims no more than the model can do."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from detectron2.config import instantiate

from dental.anatomy.classes import DIRECT, INDIRECT, ROOT_CANAL
from dental.cli import main
from dental.data.phantoms import write_phantoms
from dental.data.targets import PatchMasks
from dental.engine.config import load_config
from dental.engine.loop import build_model, keeping_what_it_knew, trained_model
from dental.evaluation.assessment import Assessment
from dental.imaging.masks import Patch
from dental.labels.load import load_dataset
from dental.modeling.scope_head import ScopeHead
from dental.modeling.weights import load_initial, stored_spec

KINDS = (DIRECT, INDIRECT, ROOT_CANAL)


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("clinic") / "train", 8, 3)


def fine_tune(demo, source, folder, *settings):
    start = [
        f"train.init_checkpoint={demo[0] / 'model_final.pth'}",
        "data.batch_size=2",
        "train.cpu_processes=1",
    ]
    places = [f"data.train={source}", f"train.output_dir={folder}", "data.val="]
    assert main(["train", "--config-file=demo", *start, *places, "optimizer.lr=8e-4", *settings]) == 0
    return stored_spec(folder / "model_final.pth")


@pytest.mark.parametrize(("labelled", "kept"), [("teeth", f"F1-{ROOT_CANAL}"), (DIRECT, "tooth_f1")])
def test_classes_that_the_labels_lack_are_kept(demo, labels, tmp_path, labelled, kept):
    source = f"{{path: {labels}, labels: [{labelled}]}}"
    spec = fine_tune(demo, source, tmp_path, f"data.val={demo[1]}", "train.max_iter=30")
    before, after = (json.loads((run / "results.json").read_text()) for run in (demo[0], tmp_path))
    before, after = (stored["findings"] | stored["teeth"] for stored in (before, after))
    assert after[kept] > before[kept] - 8 > 70
    assert spec.classes == stored_spec(demo[0] / "model_final.pth").classes and not spec.weak


def test_the_teacher_fills_in_only_what_is_unlabelled(demo, labels):
    source = f"{{path: {labels}, labels: [teeth, {DIRECT}], rename: {{'[1-4]?': tooth}}}}"
    cfg = load_config(
        "demo", [f"data.train={source}", f"train.init_checkpoint={demo[0] / 'model_final.pth'}"]
    )
    model, given = build_model(cfg), next(iter(instantiate(cfg.dataloader.train)))[0]
    completed = keeping_what_it_knew(model, cfg, instantiate(cfg.dataloader.check)).completed(given)
    before, after = ([model.spec.classes[n] for n in x["instances"].gt_classes] for x in (given, completed))
    assert set(before) == {"tooth", DIRECT} and set(after[len(before) :]) == {INDIRECT, ROOT_CANAL}
    assert sum(name.isdigit() for name in after) > 0.9 * before.count("tooth")


@pytest.mark.parametrize(
    ("kept", "stated", "labelled"),
    [(1, "", False), (1, f", labels: [teeth, {DIRECT}]", True), (99, "", True)],
)
def test_a_stray_label_does_not_switch_the_teacher_off(labels, kept, stated, labelled):
    coco = json.loads(labels.read_text())
    fillings = [a for a in coco["annotations"] if a["category_id"] == 33]
    coco["annotations"] = [a for a in coco["annotations"] if a["category_id"] < 33] + fillings[:kept]
    coco["images"] = [image | {"file_name": f"train/{image['file_name']}"} for image in coco["images"]]
    path = labels.with_name(f"stray{kept}.json")
    path.write_text(json.dumps(coco))
    (loaded,) = instantiate(
        load_config("fast/finetune", [f"data.train={{path: {path}{stated}}}"]).dataloader.train.sets
    )
    assert (DIRECT in loaded[0]["labelled_classes"]) == labelled


def test_the_teacher_outlines_what_has_only_a_box(demo, labels):
    cfg = load_config(
        "demo", [f"data.train={labels}", f"train.init_checkpoint={demo[0] / 'model_final.pth'}"]
    )
    given = next(iter(instantiate(cfg.dataloader.train)))[0]
    drawn = given["instances"].gt_masks.crop_and_resize(given["instances"].gt_boxes.tensor, 16) > 0.5
    given["instances"].gt_outlined[:] = False
    given["instances"].gt_masks = PatchMasks([Patch(0, 0, np.zeros((1, 1), np.float32))] * len(drawn))
    learner = keeping_what_it_knew(build_model(cfg), cfg, instantiate(cfg.dataloader.check))
    completed = learner.completed(given)["instances"]
    taught = completed.gt_masks.crop_and_resize(completed.gt_boxes.tensor, 16) > 0.5
    assert completed.gt_outlined.float().mean() > 0.8 and (taught == drawn).float().mean() > 0.8


def test_without_keeping_the_model_has_the_labels_classes_alone(demo, labels, tmp_path):
    spec = fine_tune(
        demo, f"{{path: {labels}, labels: [teeth]}}", tmp_path, "train.keep_classes=false", "train.max_iter=1"
    )
    assert len(spec.classes) == 32 and not spec.inherited


def test_a_class_that_was_not_learned_is_not_assessed(demo, labels, tmp_path):
    source = f"{{path: {labels}, rename: {{{ROOT_CANAL}: post}}}}"
    assert fine_tune(demo, source, tmp_path, "train.max_iter=1").weak == ("post",)
    assert "`not assessed` for post: it finds 0%" in (tmp_path / "log.txt").read_text()
    assert (
        main(
            [
                "predict",
                str(load_dataset(demo[1]).records[0].image),
                "--model",
                str(tmp_path),
                "--out",
                str(tmp_path / "out"),
            ]
        )
        == 0
    )
    assert json.loads(next((tmp_path / "out/charts").iterdir()).read_text())["restorations_assessed"] == list(
        KINDS
    )


def test_a_class_is_judged_by_validation_before_training_pictures(demo, labels):
    cfg = load_config("demo", [f"data.train={labels}"])
    model = trained_model(cfg, demo[0] / "model_final.pth")
    model.spec = replace(model.spec, weak=KINDS)
    validated = {
        f"recall-{DIRECT}": 20,
        f"labelled-{DIRECT}": 50,
        f"recall-{INDIRECT}": 0,
        f"labelled-{INDIRECT}": 2,
    }
    instantiate(cfg.train.after_evaluation)(model, {"findings": validated}, None)
    assert model.spec.weak == (DIRECT,)


def test_the_shipped_model_declines_exactly_what_it_did(labels, tmp_path):
    settings = [f"data.train={{path: {labels}, labels: [teeth]}}", f"train.output_dir={tmp_path}"]
    settings += ["train.max_iter=3", "data.batch_size=2", "train.cpu_processes=1", "optimizer.lr=0.01"]
    assert main(["train", "--config-file=fast/finetune", *settings]) == 0
    cfg = load_config(tmp_path / "config.yaml")
    before, after = (trained_model(cfg, weights) for weights in ("shipped", tmp_path / "model_final.pth"))
    picture = np.random.default_rng(0).random((1, 1, 256, 448), np.float32)
    assert before.run(picture)[4] == after.run(picture)[4] > 0
    assert not torch.equal(before.roi_heads.cls_score.weight, after.roi_heads.cls_score.weight)
    assert (after.spec.by_tooth, after.spec.decline_above, after.spec.weak) == (
        KINDS,
        before.spec.decline_above,
        (),
    )


@pytest.mark.parametrize(
    ("setting", "declines", "inherits"),
    [
        ("train.seed=0", True, True),
        ("train.keep_classes=false", True, False),
        ("train.keep_declining=false", False, True),
        ("data.rename={'15': '55'}", False, True),
        ("data.modality=bitewing", False, False),
    ],
)
def test_what_is_kept_follows_the_settings_and_the_labels(labels, setting, declines, inherits):
    spec = instantiate(load_config("fast/finetune", [f"data.train={labels}", setting]).data.spec)
    assert (spec.declines, bool(spec.inherited)) == (declines, inherits)


def test_a_model_stops_declining_pictures_like_its_training_set(labels):
    cfg = load_config("fast/finetune", [f"data.train={labels}"])
    model, records = build_model(cfg).eval(), load_dataset(labels).records[:2]
    load_initial(model, "shipped")
    for bias, threshold in ((-100, model.spec.decline_above), (100, 1)):
        model.scope_head.layers[-1].bias.data.fill_(bias)
        Assessment.stop_declining_its_own(model, records)
        assert model.spec.decline_above == threshold


def test_the_scope_head_learns_a_sign_in_one_part_of_the_picture():
    torch.manual_seed(0)
    head = ScopeHead(4)
    optimizer, out_of_scope = torch.optim.Adam(head.parameters(), 0.02), [True, False, False, False]

    def features():
        maps, corner = torch.randn(4, 4, 16, 28), int(torch.randint(20, ()))
        maps[0, 0, 4:8, corner : corner + 4] += 3
        return {"p4": maps}

    for _ in range(80):
        optimizer.zero_grad()
        head.loss(features(), out_of_scope).backward()
        optimizer.step()
    assert all((head(features()) > 0).tolist() == out_of_scope for _ in range(5))


def test_a_picture_to_decline_is_known_by_its_field_and_not_its_place(quick, phantom_labels):
    cfg = load_config(
        "fast/panoramic", [*quick[1:], f"data.out_of_scope={phantom_labels[1].with_suffix('')}"]
    )
    model, batch = build_model(cfg), next(iter(instantiate(cfg.dataloader.train)))
    assert [given.get("out_of_scope") for given in batch] == [None, None, True]
    losses = [model(inputs)["loss_scope"].item() for inputs in (batch, batch[::-1], batch[:2])]
    assert losses[0] == pytest.approx(losses[1]) and losses[0] > losses[2]
