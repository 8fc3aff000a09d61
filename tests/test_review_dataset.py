"""A reviewed folder as labels."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from dental.anatomy.classes import DIRECT, INDIRECT
from dental.cli import main
from dental.errors import DentalError
from dental.imaging.masks import Patch
from dental.labels.audit.checks import check_before_training
from dental.labels.coco import write_coco
from dental.labels.load import load_dataset
from test_outputs import (
    FakeModel,
    picture,
    plain_chart,
    predict,
    treated_chart,
)
from test_outputs_safety import OUT, in_a_temporary_folder  # noqa: F401
from test_review_folder import REVIEW, TO_37, chart_two, correct


def test_a_folder_is_a_dataset_of_its_reviewed_charts_alone():
    for level, name in enumerate("abcd"):
        picture(Path(f"in/{name}.png"), level)
    predict("in", "--out", OUT, "--labelme", model=FakeModel(treated_chart()))
    with pytest.raises(DentalError, match="none of its charts has been reviewed"):
        load_dataset(OUT)
    correct(
        "a",
        dict(action="toggle", key="11", kind=INDIRECT),
        dict(action="toggle", key="21", kind="caries"),
        REVIEW,
    )
    correct("b", TO_37)
    correct("c", dict(action="scope", modality=None))
    correct("d", dict(action="assess", kind=DIRECT), dict(action="assess", kind="caries"), REVIEW)
    write_coco(load_dataset(OUT), Path("copy/labels.json"))
    for source in (OUT, OUT / "corrected-charts", "copy/labels.json"):
        a, d = load_dataset(source).records
        assert (a.name, d.name, a.image.resolve()) == ("a.png", "d.png", Path("in/a.png").resolve())
        assert not a.model_labelled and [len(tooth.has) for tooth in a.annotations[:3]] == [1, 1, 3]
        assert [(x.name, x.outlined) for x in a.annotations if x.ignored] == [
            ("caries", False),
            (INDIRECT, False),
        ]
        assert [tooth.unsure for tooth in d.annotations[:3]] == [{DIRECT}, {DIRECT}, set()]
        assert (a.labels_every("caries"), d.labels_every("caries")) == (False, True)


def test_labels_never_go_with_another_picture_of_the_same_name():
    chart_two()
    correct("a", REVIEW)
    picture(Path("in/a.png"), 99)
    with pytest.raises(DentalError, match="png has moved or changed"):
        load_dataset(OUT)


@pytest.mark.parametrize("turned", [0, 90, 180])
def test_a_turned_or_mirrored_chart_is_trained_on_upright(turned):
    chart = replace(plain_chart(), turned=turned)
    pixels = chart.teeth[2].mask.within((0, 0, 640, 320)).astype(np.uint8) * 255
    cv2.imwrite("a.png", pixels)
    predict("a.png", "--out", OUT, model=FakeModel(chart))
    correct("a", dict(action="swap"), REVIEW)
    (record,) = (dataset := load_dataset(OUT)).records
    molar = next(a for a in record.annotations if a.name == "46")
    assert Patch.tight(record.read().pixels > 0).box == molar.box and record.read().width == record.width
    assert turned or not any("swapped" in warning for warning in check_before_training([dataset], []))


def test_a_reviewed_folder_can_be_split():
    rng = np.random.default_rng(0)
    Path("in").mkdir()
    for name in "abcde":
        cv2.imwrite(f"in/{name}.png", cv2.resize(rng.integers(0, 255, (20, 40), np.uint8), (640, 320)))
    predict("in", "--out", OUT)
    for name in "abcd":
        correct(name, REVIEW, refresh=False)
    assert main(["split", "out", "--out", "folds", "--protocol", "cross-validation", "--folds", "2"]) == 0
    correct("e", REVIEW)
    names = [r.name for part in ("train", "val") for r in load_dataset(f"folds/fold0-{part}.json").records]
    assert sorted(names) == ["a.png", "b.png", "c.png", "d.png"]
