"""The five kinds of treatment, doubts, and toothless and half charts, in the table and the label files."""

import json
from dataclasses import replace

import pytest
from pycocotools import mask as coco_mask

from dental.anatomy.notation import LOWER, UPPER
from dental.labels.load import load_dataset
from test_outputs import (
    KINDS,
    FakeModel,
    finding,
    half_chart,
    picture,
    plain_chart,
    predict,
    table,
    toothless_chart,
    treated_chart,
    unnumbered_chart,
)

COLUMNS = ["direct_restoration", "indirect_restoration", "root_canal_therapy", "implant", "pontic"]
UNKNOWN = "not assessed"


@pytest.fixture
def run(tmp_path):
    def written(*charts):
        for level in range(len(charts)):
            picture(tmp_path / f"in/{level}.png", level)
        assert predict(tmp_path / "in", "--out", tmp_path / "out", "--labelme", model=FakeModel(*charts)) == 0
        return tmp_path / "out"

    return written


def kinds(out):
    return {(int(row["file"][0]), row["fdi"]): [row[column] for column in COLUMNS] for row in table(out)}


def test_each_kind_has_a_column_that_is_blank_where_it_cannot_be(run):
    out = run(treated_chart())
    assert list(table(out)[0])[18:25] == [*COLUMNS, "modality", "model"]
    said = kinds(out)
    assert said[0, "36"] == ["yes", "yes", "yes", "", ""]
    assert said[0, "11"] == ["no", "no", "no", "", ""]
    assert said[0, "46"] == ["", "", "", "yes", "no"]
    assert said[0, "35"] == ["", "", "", "no", "yes"]
    assert said[0, "12"] == ["", "", "", "no", "no"]
    assert said[0, "18"] == [UNKNOWN] * 5


def test_a_kind_is_ruled_out_only_where_it_was_looked_for(run):
    vague = [finding("restoration", 495, 175, teeth=["36"]), finding("implant", 9, 9)]
    out = run(
        plain_chart(),
        replace(treated_chart(), restorations=vague),
        replace(treated_chart(), out_of_scope="A hand."),
        replace(unnumbered_chart(), restorations_assessed=KINDS),
    )
    said = kinds(out)
    assert said[0, "36"] == ["yes", UNKNOWN, UNKNOWN, "", ""]
    assert said[0, "11"] == said[3, ""] == [UNKNOWN, UNKNOWN, UNKNOWN, "", ""]
    assert said[0, "12"] == ["", "", "", UNKNOWN, UNKNOWN]
    assert said[1, "36"] == [UNKNOWN, UNKNOWN, "no", "", ""]
    assert said[1, ""] == ["", "", "", "yes", ""]
    assert said[2, "36"] == said[2, "46"] == [UNKNOWN] * 5


def test_a_doubt_shows_at_the_tooth_that_it_names(run):
    out = run(treated_chart())
    assert {row["fdi"]: (row["status"], row["review"]) for row in table(out) if row["review"]} == {
        "21": ("found", "A faint filling?"),
        "28": ("not found", "A buried tooth?"),
    }
    shapes = json.loads((out / "labelme/0.json").read_bytes())["shapes"]
    assert [shape["label"] for shape in shapes if "A faint filling?" in shape["description"]] == ["21"]


def test_toothless_half_and_turned_charts_are_told_as_such(run, capsys):
    out = run(toothless_chart(), half_chart(), replace(plain_chart(), turned=180, negative=True))
    assert (
        "Among the charts: 1 with no teeth found, 1 with one jaw not assessed, 1 read turned, "
        "1 read as a negative."
    ) in capsys.readouterr().out
    said = kinds(out)
    assert all(said[0, number] == ["", "", "", "no", "no"] for number in UPPER + LOWER)
    assert all(said[1, number] == [UNKNOWN] * 5 for number in UPPER)
    toothless, half, turned = json.loads((out / "predictions.coco.json").read_bytes())["images"]
    assert not {"not_assessed", "turned", "negative"} & toothless.keys()
    assert (half["not_assessed"], turned["turned"], turned["negative"]) == (sorted(UPPER), 180, True)


@pytest.mark.parametrize("labels", ["labelme", "predictions.coco.json"])
def test_label_files_read_back_with_the_same_objects(labels, run):
    # With this many teeth, the group of a finding in several parts looks like a tooth's number.
    crowded = treated_chart()
    crowded.teeth += [finding(number, 10 + 30 * n, 5, 26, 40) for n, number in enumerate(UPPER[:7])]
    charts = crowded, half_chart(), toothless_chart()
    dataset = load_dataset(run(*charts) / labels)
    assert dataset.classes[-5:] == sorted(KINDS)
    for record, chart in zip(dataset.records, charts, strict=True):
        assert [label.name for label in record.annotations] == [found.name for found in chart.findings]
        for label, found in zip(record.annotations, chart.findings, strict=True):
            assert label.outlined
            assert coco_mask.iou([record.rle(label)], [found.mask.to_rle(640, 320)], [0])[0, 0] > 0.85
