"""The finding head: what it is shown, what it learns, and how it travels between models."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from detectron2.config import instantiate

from dental.anatomy.classes import DIRECT, INDIRECT, RESTORATION, ROOT_CANAL, is_tooth
from dental.anatomy.notation import PERMANENT
from dental.charting.spec import Spec
from dental.charting.tooth_crops import crop_matrix, cut, in_upper_jaw, pasted
from dental.cli import main
from dental.data.phantoms import write_phantoms
from dental.data.tooth_crops import ToothCrops, load_teeth
from dental.engine.config import load_config
from dental.engine.loop import build_model, keeping_what_it_knew
from dental.imaging.boxes import box_iou
from dental.labels.dataset import Annotation, Record
from dental.labels.load import load_dataset
from dental.labels.shapes import rectangle
from dental.modeling.weights import read_weights, stored_spec
from dental.predict import Model

KINDS = (DIRECT, INDIRECT, ROOT_CANAL)
SPEC = Spec(PERMANENT, (448, 256), by_tooth=KINDS)


def by_tooth(labels, path):
    """The same labels as boxes of teeth, each listing the findings whose boxes lie in it."""
    pictures = []
    for record in load_dataset(labels).records:
        teeth = [a for a in record.annotations if is_tooth(a.name)]
        has = [[] for _ in teeth]
        for finding in (a for a in record.annotations if not is_tooth(a.name)):
            has[box_iou(finding.box, [tooth.box for tooth in teeth]).argmax()].append(finding.name)
        sides = (record.width, record.height) * 2
        listed = [
            dict(
                box=[x / side for x, side in zip(tooth.box, sides, strict=True)],
                number=tooth.name,
                has=kinds,
                unsure=[],
            )
            for tooth, kinds in zip(teeth, has, strict=True)
        ]
        pictures.append(
            dict(file=str(record.image), teeth=listed, implants=[], pontics=[], missed_teeth=0, other=[])
        )
    path.write_text(json.dumps({"pictures": pictures}))
    return path


def drawn(name, *box, **more):
    return Annotation(name, [rectangle(*box)], **more)


@pytest.fixture
def record(tmp_path):
    """An upper and a lower tooth, each with a bright spot in its crown, and a third that is sound."""
    pixels = np.tile(np.linspace(20, 90, 1000, dtype=np.uint8), (500, 1))
    pixels[215:240, 305:325] = pixels[265:290, 325:345] = 255
    cv2.imwrite(str(tmp_path / "a.png"), pixels)
    teeth = [
        drawn("15", 300, 130, 350, 245),
        drawn("45", 300, 255, 350, 370),
        drawn("44", 360, 255, 400, 370),
    ]
    spots = [drawn(DIRECT, 305, 215, 325, 240), drawn(DIRECT, 325, 265, 345, 290)]
    return Record(1, "a.png", tmp_path / "a.png", 1000, 500, teeth + spots)


@pytest.mark.parametrize("seed", range(6))
def test_pasting_a_crop_puts_it_back(seed):
    rng = np.random.default_rng(seed)
    picture = cv2.resize(rng.random((10, 20), np.float32), (400, 200), interpolation=cv2.INTER_CUBIC)
    x, y, width, height = rng.integers((20, 20, 20, 50), (300, 80, 60, 100))
    matrix = crop_matrix(np.array([x, y, x + width, y + height], float), upper=bool(seed % 2))
    back = pasted(cut(picture, matrix), matrix, (x, y), (width, height))
    np.testing.assert_allclose(back, picture[y : y + height, x : x + width], atol=0.02)


def test_a_tooth_without_a_number_takes_its_jaw_from_its_place():
    boxes = np.array([[0, 0, 40, 100], [0, 110, 40, 210], [400, 90, 440, 190], [400, 200, 440, 300.0]])
    assert in_upper_jaw(["tooth"] * 4, boxes).tolist() == [True, False, True, False]
    assert in_upper_jaw(["41", "11", "55", "tooth"], boxes).tolist() == [False, True, True, False]


def test_outlined_findings_become_labels_of_their_teeth(record):
    teeth = load_teeth(record, SPEC, (), [DIRECT, ROOT_CANAL])
    np.testing.assert_array_equal(teeth.has, [[1, np.nan, 0], [1, np.nan, 0], [0, np.nan, 0]])
    assert teeth.outlines.keys() == {(0, 0), (1, 0)} and teeth.upper.tolist() == [True, False, False]


@pytest.mark.parametrize("change", [dict(ignored=True), dict(name=RESTORATION)])
def test_a_vague_or_ignored_finding_leaves_its_tooth_unknown(record, change):
    record.annotations[3] = replace(record.annotations[3], **change)
    np.testing.assert_array_equal(load_teeth(record, SPEC, (), [DIRECT]).has[:, 0], [np.nan, 1, 0])


def test_what_a_tooth_lists_outranks_an_outline_that_lies_on_it(record):
    record.annotations[1].has, record.annotations[2].unsure = frozenset([DIRECT]), frozenset([DIRECT])
    np.testing.assert_array_equal(load_teeth(record, SPEC, KINDS, ()).has[:, 0], [0, 1, np.nan])


@pytest.mark.parametrize("seed", range(8))
def test_a_crops_mask_follows_its_picture_and_the_crown_is_up(record, seed):
    teeth = load_teeth(record, SPEC, (), [DIRECT])
    given = ToothCrops(equalise=0)(teeth, KINDS, np.random.default_rng(seed))
    assert given["has"][:, 0].sum() == 2 and given["masks"][:, 1:].isnan().all()
    for crop, has, mask in zip(
        given["crops"][:, 0], given["has"][:, 0], given["masks"][:, 0] > 0.5, strict=True
    ):
        assert mask.any() == has and not mask[56:].any()
        assert not has or crop[mask].mean() > crop[~mask].mean() + 0.2


@pytest.fixture(scope="module")
def trained(demo, tmp_path_factory):
    """A head that learned from outlined phantoms, on the demo's frozen detector with teeth alone."""
    folder = tmp_path_factory.mktemp("findings")
    train, start = write_phantoms(folder / "a", 24, 5), folder / "teeth"
    settings = [f"data.train={{path: {train}, labels: [teeth]}}", f"train.output_dir={start}", "data.val="]
    settings += [f"train.init_checkpoint={demo[0] / 'model_final.pth'}", "train.keep_classes=false"]
    assert main(["train", "--config-file=demo", *settings, "train.max_iter=1", "train.cpu_processes=1"]) == 0
    val = by_tooth(write_phantoms(folder / "b", 4, 6), folder / "b-teeth.json")
    settings = [f"data.train={train}", f"data.val={val}", f"train.output_dir={folder / 'run'}"]
    settings += [f"train.init_checkpoint={start / 'model_final.pth'}", f"data.by_tooth=[{','.join(KINDS)}]"]
    settings += ["data.size=[320,160]", "train.pretrained=false", "train.max_iter=200", "data.batch_size=4"]
    assert main(["train", "--config-file=fast/findings", *settings, "train.cpu_processes=1"]) == 0
    assert main(["export", str(folder / "run"), "--out", str(folder / "model.onnx")]) == 0
    return folder


def test_the_head_learns_while_the_detector_stays_as_it_was(trained):
    figures = json.loads((trained / "run/results.json").read_text())["findings"]
    assert min(figures[f"F1-{kind}"] for kind in KINDS) > 70
    before, after = (read_weights(trained / run / "model_final.pth")["model"] for run in ("teeth", "run"))
    assert all(torch.equal(weight, after[name]) for name, weight in before.items())


def test_an_exported_head_outlines_findings_on_their_teeth(trained):
    model, overlaps = Model(trained / "model.onnx"), []
    for record in load_dataset(trained / "b.json").records:
        chart = model.predict(record.image)
        for label in (a for a in record.annotations if a.name == INDIRECT):
            found = [f.box for f in chart.restorations if f.name == INDIRECT and f.outlined and f.teeth]
            overlaps.append(box_iou(label.box, found).max(initial=0))
    assert np.median(overlaps) > 0.6 and chart.restorations_assessed == list(KINDS)


def test_an_exported_file_holds_the_heads_weights(trained):
    exported, saved = (
        read_weights(trained / name)["model"] for name in ("model.onnx", "run/model_final.pth")
    )
    assert exported.keys() == saved.keys() and all(torch.equal(exported[n], saved[n]) for n in saved)


def test_a_model_of_teeth_can_be_exported_with_anothers_head(trained, tmp_path, capsys):
    out, image = tmp_path / "both.onnx", load_dataset(trained / "b.json").records[0].image
    assert (
        main(["export", str(trained / "teeth"), f"--out={out}", f"--findings-from={trained / 'model.onnx'}"])
        == 0
    )
    model = Model(out)
    assert model.spec.by_tooth == KINDS and {f.name for f in model.predict(image).restorations} >= {DIRECT}
    headless = trained / "teeth/model_final.pth"
    assert main(["export", str(trained / "teeth"), f"--out={out}", f"--findings-from={headless}"]) == 1
    assert "reads no findings by tooth" in capsys.readouterr().err


def test_fine_tuning_on_teeth_alone_leaves_the_head_untouched(trained, tmp_path):
    settings = [f"data.train={{path: {trained / 'a.json'}, labels: [teeth]}}", f"train.output_dir={tmp_path}"]
    settings += [f"train.init_checkpoint={trained / 'model.onnx'}", "train.max_iter=2", "data.val="]
    assert main(["train", "--config-file=demo", *settings, "train.cpu_processes=1"]) == 0
    before, after = (
        read_weights(path)["model"] for path in (trained / "model.onnx", tmp_path / "model_final.pth")
    )
    assert {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])} == {
        "backbone",
        "proposal_generator",
        "roi_heads",
    }


def test_the_starting_head_teaches_the_kinds_that_the_labels_lack(trained):
    source = f"data.train={{path: {trained / 'a.json'}, labels: [teeth, {DIRECT}]}}"
    cfg = load_config("demo", [source, f"train.init_checkpoint={trained / 'model.onnx'}", "data.val="])
    model, given = build_model(cfg), next(iter(instantiate(cfg.dataloader.train)))[0]
    assert (model.spec.classes, model.spec.by_tooth) == (PERMANENT, KINDS)
    learner = keeping_what_it_knew(model, cfg, instantiate(cfg.dataloader.check))
    before, after = given["tooth_crops"]["has"], learner.with_findings(given)["tooth_crops"]["has"]
    assert before[:, 1:].isnan().all() and after.isfinite().all() and torch.equal(before[:, 0], after[:, 0])


def test_labels_by_tooth_train_a_head_without_outlines_beside_a_detector(quick, phantom_labels, tmp_path):
    listed = by_tooth(phantom_labels[0], tmp_path / "teeth.json")
    sources = f"data.train=[{listed}, {{path: {phantom_labels[0]}, labels: [teeth]}}]"
    assert main(["train", *quick, sources]) == 0
    spec = stored_spec(tmp_path / "run/model_final.pth")
    assert spec.by_tooth == spec.boxed == KINDS and all(map(is_tooth, spec.classes))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["data.by_tooth=[root canals therapy]"], "Did you mean"),
        (["data.by_tooth=[11]"], "not something that lies on a tooth"),
        (["train.freeze_detector=true"], "needs a detector"),
        (
            ["train.freeze_detector=true", "train.init_checkpoint=shipped", "data.rename={root canal: post}"],
            "post",
        ),
    ],
)
def test_settings_that_would_teach_the_head_nothing_are_refused(quick, settings, message, capsys):
    assert main(["train", *quick, *settings]) == 1
    assert message in capsys.readouterr().err


def test_the_shipped_head_gains_a_kind_and_keeps_its_own(phantom_labels, tmp_path):
    settings = [f"data.train={phantom_labels[0]}", f"train.output_dir={tmp_path}", "train.max_iter=1"]
    settings += ["data.rename={root canal: post}", "data.by_tooth=[post]", "train.cpu_processes=1"]
    assert main(["train", "--config-file=fast/findings", *settings, "data.batch_size=2"]) == 0
    spec = stored_spec(tmp_path / "model_final.pth")
    assert spec.by_tooth == (DIRECT, INDIRECT, "post", ROOT_CANAL) and "post" in spec.weak
    before, after = (read_weights(w)["model"] for w in ("shipped", tmp_path / "model_final.pth"))
    for name in ("finding_head.cls_score.weight", "finding_head.mask_weight"):
        torch.testing.assert_close(after[name][[0, 1, 3]], before[name], atol=0.01, rtol=0)
