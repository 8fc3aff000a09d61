import json

import cv2
import numpy as np
import prepare_isbi2015 as isbi
import pytest
from tissues import cut_apart

from dental.anatomy.classes import DIRECT
from dental.anatomy.notation import NUMBERS
from dental.errors import DentalError
from dental.labels.load import load_dataset
from dental.scoring.charts import compare
from dental.scoring.truth import Truth
from label_samples import areas

READING = {
    "name": "1",
    "patient": 1,
    "teeth": [{"number": "74", "points": [[0.3, 0.5]]}, {"number": None, "points": [[0.6, 0.5]]}],
    "unlabelled": [[0.85, 0.1, 1.0, 0.9]],
}


def discs(radius, *centres):
    return np.any([cv2.circle(np.zeros((120, 200), np.uint8), c, radius, 1, -1) for c in centres], 0)


def publish(folder, coloured):
    """Two teeth that touch, with a filling across their contact."""
    masks = dict.fromkeys(range(1, 8), np.zeros((120, 200), bool))
    masks[3], masks[6] = discs(24, (60, 60), (120, 60)), discs(8, (90, 60))
    masks[2] = discs(32, (60, 60), (120, 60)) & ~masks[3] & ~masks[6]
    (folder / "masks").mkdir(parents=True)
    cv2.imwrite(str(folder / "1.bmp"), masks[3] * np.uint8(200))
    noise = np.random.default_rng(0).integers(0, 30, (120, 200, 3), np.uint8)
    for k, mask in masks.items():
        pixels = np.where(mask[..., None], (0, 255, 255), 255) if coloured else mask[..., None] * 255
        cv2.imwrite(str(folder / f"masks/1_{k}.bmp"), cv2.subtract(np.uint8(pixels + 0 * noise), noise))
    return folder


@pytest.fixture
def prepared(tmp_path, monkeypatch):
    (tmp_path / "reading.json").write_text(json.dumps({"pictures": [READING, READING | {"name": "2"}]}))
    monkeypatch.setattr(isbi, "READING", tmp_path / "reading.json")

    def prepare(coloured, partial=True):
        out = tmp_path / f"out-{coloured}"
        isbi.prepare(publish(tmp_path / f"published-{coloured}", coloured), out, partial)
        return load_dataset(out / "all.json")

    return prepare


def test_both_published_styles_of_mask_give_the_same_teeth_and_a_filling_for_each(prepared):
    (plain,), (coloured,) = (prepared(style).records for style in (False, True))
    assert areas(plain) == areas(coloured)
    assert [(a.name, a.ignored) for a in plain.annotations] == [
        *(("74", False), ("tooth", False), ("tooth", True), (DIRECT, False), (DIRECT, False))
    ]
    assert areas(plain)[0][1] == pytest.approx(areas(plain)[1][1], rel=0.1)


def test_a_partial_download_is_refused(prepared):
    with pytest.raises(DentalError, match="lacks the image or masks of 2"):
        prepared(False, partial=False)


def test_a_tooth_charted_where_the_labels_leave_one_out_is_no_error(prepared):
    truth = Truth(prepared(False), ["74", "tooth"])
    (record,) = truth.records
    chart = [{"name": a.name, "box": a.box, "segmentation": record.rle(a)} for a in record.annotations[:3]]
    assert compare(record, chart).exact
    record.annotations.pop(2)
    assert not compare(record, chart).exact


@pytest.mark.parametrize("seed", range(5))
def test_cutting_loses_no_pixel_and_gives_none_twice(seed):
    centres = [(40 + 55 * n, int(y)) for n, y in enumerate(np.random.default_rng(seed).integers(45, 75, 3))]
    whole = discs(31, *centres)
    teeth = cut_apart(whole, discs(22, *centres), [[centre] for centre in centres])
    assert (np.sum(teeth, 0)[whole] == 1).all()
    assert all(tooth[discs(22, centre)].all() for tooth, centre in zip(teeth, centres, strict=True))


def test_the_reading_numbers_each_tooth_of_a_picture_once_and_on_one_side():
    pictures = json.loads(isbi.READING.read_text())["pictures"]
    assert [picture["name"] for picture in pictures] == [str(n) for n in range(1, 79)]
    for picture in pictures:
        numbers = [tooth["number"] for tooth in picture["teeth"] if tooth.get("number")]
        assert len(NUMBERS.intersection(numbers)) == len(numbers), picture["name"]
        assert len({number[0] in "1458" for number in numbers}) == 1, picture["name"]
