"""The pictures of a chart."""

from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import pytest

from dental.anatomy import lettering
from dental.anatomy.chart import Chart, Doubt
from dental.anatomy.draw import Mark, overlay
from dental.anatomy.notation import LOWER, UPPER
from dental.anatomy.strokes import AMBER, INK
from dental.anatomy.symbols import class_colour
from dental.imaging.masks import Patch
from dental.labels.dataset import Annotation, Record
from dental.outputs.doubts import sort_doubts
from dental.outputs.overlay import draw_chart, preview_of, window_of
from dental.reporting.overlays import write_overlays
from dental.scoring.charts import compare
from test_outputs import KINDS, FakeModel, finding, picture, predict, treated_chart

GREY = np.full((500, 1000), 100, np.uint8)


def pictures(pixels, chart, notation):
    return (preview := preview_of(pixels, chart)), draw_chart(preview, window_of(chart), chart, notation)


def full_mouth(x=0, y=0, size=(1000, 500)):
    """32 teeth, 100 long and 24 apart, on a radiograph of 1000 by 500 whose corner is at (x, y)."""
    rows = (UPPER, 140), (LOWER, 260)
    teeth = [finding(n, x + 300 + 24 * i, y + top, 22, 100) for row, top in rows for i, n in enumerate(row)]
    return Chart(*size, teeth, [], [], [], [])


def turned(chart, degrees):
    def moved(found):
        whole = found.mask.within((0, 0, chart.width, chart.height))
        mask = Patch.tight(np.rot90(whole, degrees // 90))
        return replace(found, mask=mask, box=mask.box)

    width, height = (chart.height, chart.width) if degrees % 180 else (chart.width, chart.height)
    return replace(chart, width=width, height=height, teeth=list(map(moved, chart.teeth)), turned=degrees)


@pytest.fixture
def plates(monkeypatch):
    """The box and the ground colour of each text that is written."""
    written, plate = {}, lettering._plate

    def recorded(picture, text, box, height, ground, ink):
        written[text] = box, ground
        plate(picture, text, box, height, ground, ink)

    monkeypatch.setattr(lettering, "_plate", recorded)
    lettering._legend.cache_clear()
    return written


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_numbers_stand_apart_and_just_beyond_their_apices(degrees, plates):
    chart = turned(full_mouth(), degrees)
    pictures(np.rot90(GREY, degrees // 90), chart, "palmer" if degrees == 180 else "fdi")
    covered = np.zeros((chart.height, chart.width), int)
    for tooth, ((x0, y0, x1, y1), _) in zip(chart.teeth, plates.values(), strict=True):
        alone = np.zeros_like(covered)
        alone[y0 : y1 + 1, x0 : x1 + 1] = 1
        covered += alone
        left, top, right, bottom = Patch.tight(np.rot90(alone, -degrees // 90)).box
        column = (UPPER + LOWER).index(tooth.name) % 16
        assert left < 311 + 24 * column < right
        assert 0 < (140 - bottom if tooth.name in UPPER else top - 360) < 50
    assert covered.max() == 1


def test_each_kind_has_its_own_line_and_stays_visible_inside_it():
    mask = Patch(400, 200, np.ones((60, 30), bool))
    shapes = []
    for name in (*KINDS, "caries"):
        drawn = overlay(GREY, [Mark(name, mask)], (1000, 500))
        assert (drawn[mask.window] == 100).all()
        shapes.append(np.sign(cv2.cvtColor(drawn[190:270, 390:440], cv2.COLOR_BGR2GRAY) - 100.0))
    for a, b in combinations(shapes, 2):  # Only lighter or darker than the ground: as in a poor grey print.
        assert (a != b).sum() > 0.25 * np.logical_or(a, b).sum()


def test_every_part_of_a_thin_root_filling_is_ringed_and_not_covered():
    pixels = np.zeros((60, 42), bool)
    pixels[:, :2] = pixels[:, -2:] = True
    drawn = overlay(GREY, [Mark("root canal therapy", Patch(400, 200, pixels))], (1000, 500))
    assert (drawn[200:260, 400:442][pixels] == 100).all()
    coloured = np.ptp(drawn[190:270], axis=2) > 0
    assert coloured[:, 394:400].any() and coloured[:, 442:448].any() and not coloured[:, 410:432].any()


def test_a_gap_is_numbered_on_a_dark_tag_and_the_legend_names_what_is_drawn(plates):
    pictures(GREY, treated_chart(), "universal")
    assert [plates[number][1] for number in ("19", "30", "20")] == [class_colour("36"), INK, INK]
    assert {*KINDS, "to check"} <= plates.keys()


def test_a_doubt_is_marked_at_its_place_or_in_the_banner(plates):
    doubts = [
        Doubt("Check the sides.", (0, 0, 1000, 500), general=True),
        Doubt("A root?", (100, 300, 140, 380)),
    ]
    _, drawn = pictures(GREY, replace(full_mouth(), doubts=doubts), "fdi")
    assert plates["Check the sides."] == ((0, 0, 1000, 20), AMBER) and "A root?" not in plates
    assert all(tuple(drawn[y, x]) == AMBER for x in (96, 144) for y in (296, 384))
    assert (drawn[300:380, 100:140] == 100).all() and plates["?a"][0][0] == 146


def test_a_flagged_finding_gets_corners_and_a_question_mark(plates):
    mark = Mark("direct restoration", Patch(400, 200, np.ones((30, 30), bool)), flagged=True)
    drawn = overlay(GREY, [mark], (1000, 500))
    assert tuple(drawn[196, 396]) == tuple(drawn[234, 434]) == plates["?"][1] == AMBER


@pytest.mark.parametrize("size", [(1000, 500), (3000, 2), (2, 3000)])
def test_marks_of_one_pixel_are_drawn_at_the_edge_of_any_picture(size):
    dot = Patch(0, 0, np.ones((1, 1), bool))
    marks = [*(Mark(name, dot) for name in ("11", *KINDS)), Mark("caries", dot, box=(0, 0, 0, 0))]
    drawn = overlay(GREY, marks, size, doubts=[("?a", (0, 0, 0, 0))])
    assert np.ptp(drawn[:8, :8], axis=2).any()


def test_a_long_banner_is_wrapped_to_a_narrow_picture(plates):
    sentence = " ".join(f"word{n}" for n in range(40))
    overlay(GREY.T, [], (500, 1000), banner=[sentence])
    assert " ".join(plates) == sentence and all(lettering._extent(line, 10)[0] <= 500 for line in plates)


def test_only_doubts_at_one_place_get_a_tag():
    field, spot = Doubt("", (1000, 1000, 2000, 1500), general=True), Doubt("", (1300, 1140, 1322, 1240))
    on_a_page = replace(full_mouth(1000, 1000, (2500, 3500)), doubts=[spot, field])
    assert sort_doubts(on_a_page) == ([field], {"?a": spot})
    assert list(sort_doubts(replace(on_a_page, doubts=[spot] * 28)).local)[-3:] == ["?z", "?aa", "?bb"]


def test_a_small_radiograph_on_a_page_fills_its_pictures():
    assert window_of(full_mouth()) == (0, 0, 1000, 500)
    chart = full_mouth(1000, 1000, (2500, 3500))
    assert window_of(chart) == (1001, 1005, 1981, 1495)  # Ten teeth by five, each 98 long.
    assert window_of(replace(chart, out_of_scope="A hand.")) == (0, 0, 2500, 3500)
    page = np.full((3500, 2500), 255, np.uint8)
    page[1005:1495, 1001:1981] = 100
    preview, drawn = pictures(page, chart, "fdi")
    assert np.array_equal(preview, GREY)
    assert np.array_equal(drawn, pictures(GREY, full_mouth(-1, -5, (980, 490)), "fdi")[1])


@pytest.mark.parametrize("size", [(1500, 3000), (3000, 1500)])
def test_a_picture_for_people_keeps_detail_that_the_model_did_not_read(size, tmp_path):
    stripes = (np.arange(size[0]) // 4 % 2 * 255).astype(np.uint8)
    cv2.imwrite(str(tmp_path / "x.jpg"), np.tile(stripes, (size[1], 1)))
    model = FakeModel(replace(full_mouth(), teeth=[]))
    assert predict(tmp_path / "x.jpg", "--out", tmp_path / "out", model=model) == 0
    preview = cv2.imread(str(tmp_path / "out/previews/x.jpg"), cv2.IMREAD_GRAYSCALE)
    assert preview.shape[::-1] == tuple(side * 1400 // 3000 for side in size)
    spectrum = np.abs(np.fft.rfft(preview[0] - preview[0].mean())) / preview.shape[1]
    assert abs(spectrum.argmax() - size[0] / 8) <= 1 and spectrum.max() > 40


def test_evaluation_draws_a_box_without_an_outline_dashed_on_both_sides(tmp_path):
    label = Annotation("implant", [[200, 100, 300, 100, 300, 300, 200, 300]], outlined=False)
    record = Record(1, "x.png", picture(tmp_path / "x.png", size=(1000, 500)), 1000, 500, [label])
    chart = [{"name": "implant", "segmentation": record.rle(label), "box": label.box, "outlined": False}]
    write_overlays([(record, chart, compare(record, []))], tmp_path)
    for side in np.hsplit(cv2.imread(str(tmp_path / "01-x.jpg"), cv2.IMREAD_GRAYSCALE)[28:], 2):
        assert side[110:290, 210:290].max() < 20 and 0.4 < (side[100, 200:300] > 100).mean() < 0.7
