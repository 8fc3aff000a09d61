"""What each of a reviewer's actions does to a chart."""

import json
from dataclasses import replace

import numpy as np
import pytest

from dental.anatomy.chart import Doubt
from dental.anatomy.classes import DIRECT, IMPLANT, INDIRECT, PONTIC, ROOT_CANAL, fills_a_gap
from dental.anatomy.notation import NUMBERS, PERMANENT, from_written, written
from dental.charting.layout import pose_of
from dental.errors import DentalError
from dental.imaging.masks import Patch
from dental.imaging.polygons import MOST_POINTS, mask_of, polygons_of
from dental.outputs.case import checks_of, key_of
from dental.outputs.chart_file import chart_to_dict
from dental.review.edits import ACTIONS, USUAL_KINDS, edit
from test_outputs import KINDS, finding, outside_chart, treated_chart, unnumbered_chart
from test_outputs_overlay import full_mouth

SQUARE = [[[20, 20], [60, 20], [60, 100], [20, 100]]]


def mouth(*missing):
    """A full mouth but for these, with a filling on 36."""
    chart = replace(
        full_mouth(), modality="panoramic", not_found=sorted(missing), restorations_assessed=KINDS
    )
    chart.teeth = sorted((tooth for tooth in chart.teeth if tooth.name not in missing), key=lambda t: t.name)
    x, y, _, _ = tooth(chart, "36").mask.box
    chart.restorations = [finding(DIRECT, x + 8, y + 10, 10, 10, teeth=["36"])]
    return chart


def tooth(chart, name):
    return next(found for found in chart.teeth if found.name == name)


def do(chart, action, notation="fdi", **arguments):
    return edit(chart, {"action": action, **arguments}, notation, [*PERMANENT, *KINDS])[0]


def moves(before, after):
    """The numbers that changed, with teeth known by their boxes."""
    now = {found.box: found.name for found in after.teeth}
    return {t.name: now.get(t.box) for t in before.teeth if now.get(t.box) != t.name}


def carried(chart):
    return [(found.name, *found.teeth) for found in chart.restorations]


@pytest.mark.parametrize(
    ("missing", "keys", "step", "expected"),
    [
        (["38"], ["36"], 1, {"36": "37", "37": "38"}),
        (["35"], ["36"], -1, {"36": "35", "37": "36", "38": "37"}),
        (["35"], ["36", "37"], -1, {"36": "35", "37": "36"}),
        (["37"], ["34", "35"], 1, {"34": "35", "35": "36", "36": "37"}),
        (["42", "33"], ["31"], -1, {"32": "31", "31": "41", "41": "42"}),
        (["18"], ["17"], -1, {"17": "18"}),
    ],
)
def test_a_run_shifts_by_one_and_takes_its_findings_along(missing, keys, step, expected):
    after = do(before := mouth(*missing), "shift", keys=keys, step=step)
    assert moves(before, after) == expected
    assert carried(after) == [(DIRECT, expected.get("36", "36"))]
    assert after.not_found == sorted(set(PERMANENT) - {found.name for found in after.teeth})
    assert after.corrected and not after.reviewed


def test_a_shift_past_the_last_number_is_refused_in_the_reader_s_notation():
    with pytest.raises(DentalError, match="no number beyond 17"):
        do(mouth(), "shift", "universal", keys=["36"], step=1)


def test_a_number_in_use_is_refused_or_exchanged():
    with pytest.raises(DentalError, match="LL7 is in use"):
        do(mouth(), "number", "palmer", key="36", typed="ll 7")
    after = do(before := mouth(), "number", key="36", typed="3.7", exchange=True)
    assert moves(before, after) == {"36": "37", "37": "36"} and carried(after) == [(DIRECT, "37")]
    with pytest.raises(DentalError, match="46 is in use"):
        do(treated_chart(), "number", key="36", typed="46")
    with pytest.raises(DentalError, match="no tooth in Universal"):
        do(mouth(), "number", "universal", key="36", typed="36")


@pytest.mark.parametrize("notation", ["fdi", "universal", "palmer"])
def test_every_number_is_read_as_it_is_written(notation):
    assert all(from_written(f" {written(n, notation).lower()}", notation) == n for n in NUMBERS)


def test_a_suggestion_pushes_the_neighbour_that_has_it():
    before = mouth("38")
    tooth(before, "36").review, tooth(before, "36").alternative = ["Uncertain."], "37"
    after = do(before, "accept", key="36")
    assert moves(before, after) == {"36": "37", "37": "38"} and not after.needs_review
    kept = do(before, "dismiss", key="36")
    assert not (moves(before, kept) or kept.needs_review or kept.corrected)


def test_a_mistyped_primary_number_leaves_no_trace():
    chart = do(do(before := mouth(), "number", key="36", typed="75"), "number", key="75", typed="36")
    assert not (moves(before, chart) or chart.not_found or chart.not_assessed)


def test_findings_follow_a_tooth_that_loses_and_gets_a_number():
    chart = do(mouth("38"), "number", key="36", typed="")
    assert carried(chart) == [(DIRECT,)] and chart.not_found == ["36", "38"]
    key = key_of(len(chart.teeth) - 1, chart.teeth[-1])
    assert carried(do(chart, "number", key=key, typed="38")) == [(DIRECT, "38")]
    assert carried(do(chart, "toggle", key=key, kind=DIRECT)) == carried(do(chart, "remove", key=key)) == []


def test_what_was_left_out_is_added_with_its_outline():
    before = treated_chart()
    after = do(do(before, "accept", key="?b"), "toggle", key="21", kind=DIRECT)
    assert tooth(after, "28").box == before.doubts[1].box and "28" not in after.not_found
    assert [found.box for found in after.restorations if found.teeth == ["21"]] == [before.doubts[0].box]
    assert not after.doubts


def test_each_finding_is_set_and_cleared():
    chart = mouth("46")
    for key, kind in [("11", INDIRECT), ("11", ROOT_CANAL), ("46", PONTIC), ("47", IMPLANT), ("36", DIRECT)]:
        chart = do(chart, "toggle", key=key, kind=kind)
    assert carried(chart) == [(IMPLANT, "47"), (INDIRECT, "11"), (PONTIC, "46"), (ROOT_CANAL, "11")]
    _, crown, pontic, canal = chart.restorations
    assert canal.box[3] <= crown.box[1] and not crown.outlined and chart.not_found == ["46", "47"]
    assert tooth(chart, "48").box[0] < pontic.box[0] < tooth(chart, "45").box[0]
    assert carried(do(chart, "toggle", key="46", kind=PONTIC)) == [
        c for c in carried(chart) if c[0] != PONTIC
    ]
    with pytest.raises(DentalError, match="natural tooth"):
        do(chart, "toggle", key="46", kind=DIRECT)


def test_a_bitewing_s_freed_number_is_missing_only_between_two_teeth():
    chart = replace(mouth(), modality="bitewing")
    chart = do(do(chart, "remove", key="36"), "remove", key="38")
    assert (chart.not_found, chart.not_assessed, carried(chart)) == (["36"], ["38"], [])
    assert do(chart, "missing", key="38").not_found == ["36", "38"]


def test_swapping_sides_marks_the_picture_as_mirrored():
    after = do(before := treated_chart(), "swap")
    assert moves(before, after) == {"11": "21", "21": "11", "36": "46"} and after.mirrored
    assert (IMPLANT, "36") in carried(after) and after.not_assessed == ["28"]
    assert [doubt.left_out.teeth or doubt.left_out.name for doubt in after.doubts] == [["11"], "18"]
    turned = do(before, "swap", jaws=True)
    assert moves(before, turned) == {"11": "31", "21": "41", "36": "16"} and turned.turned == 180


@pytest.mark.parametrize(("turned", "mirrored"), [(0, False), (90, False), (180, True), (270, True)])
def test_an_outline_is_drawn_upright_and_stored_in_the_file_s_pixels(turned, mirrored):
    chart = replace(unnumbered_chart(), teeth=[], turned=turned, mirrored=mirrored, negative=True)
    after = do(chart, "draw", polygons=SQUARE, number="11")
    assert (after.turned, after.mirrored, after.negative, after.width) == (turned, mirrored, True, 640)
    upright = pose_of(after).upright_pixels(after.teeth[0].mask.within((0, 0, 640, 320)))
    assert Patch.tight(upright).box == (20, 20, 60, 100) and upright.sum() == 40 * 80


def test_a_declined_picture_can_be_charted_and_any_can_be_set_aside():
    with pytest.raises(DentalError, match="has no chart"):
        do(outside_chart(), "remove", key="11")
    chart = do(outside_chart(), "scope", modality="panoramic")
    assert not chart.out_of_scope and chart.needs_review and len(chart.not_found) == 29
    aside = do(chart, "scope", modality=None)
    assert aside.out_of_scope and aside.reviewed and not (aside.needs_review or aside.not_found)


def test_a_review_settles_every_doubt_and_can_be_taken_back():
    chart = do(treated_chart(), "review", reviewed=True)
    assert chart.reviewed and not (chart.needs_review or chart.corrected or chart.doubts)
    assert do(chart, "review", reviewed=False).needs_review


@pytest.mark.parametrize(
    "asked",
    [
        {},
        {"action": "_add"},
        {"action": "remove"},
        {"action": "remove", "key": "f99"},
        {"action": "number", "key": "11", "typed": 12},
        {"action": "toggle", "key": "11", "kind": "<b>"},
        {"action": "shift", "keys": ["11"], "step": 5},
        {"action": "draw", "polygons": [[[0, 0], [1, 1]]]},
        {"action": "draw", "polygons": [[[0, 0], [9, 9], [float("nan"), 0]]]},
        {"action": "draw", "polygons": [[[-9, -9], [-1e30, -1], [-1, -5]]]},
        {"action": "draw", "polygons": SQUARE * 99},
    ],
)
def test_a_bad_request_is_refused(asked):
    with pytest.raises(DentalError):
        edit(mouth(), asked, "fdi", KINDS)


@pytest.mark.parametrize("seed", range(6))
def test_any_actions_leave_a_sound_chart(seed):
    rng, made = np.random.default_rng(seed), set()
    chart = mouth("18", "25", "38", "44") if seed % 2 else treated_chart()
    chart.doubts.append(Doubt("Here?", (9, 9, 39, 99), finding("tooth", 9, 9)))

    def pick(options):
        return options[rng.integers(len(options))]

    for _ in range(80):
        keys = [key_of(*pair) for pair in enumerate(chart.findings)] + chart.not_found[:6]
        key = pick(keys + [check.key for check in checks_of(chart, "fdi")] * 3)
        polygons = [(rng.uniform(0, 250, 2) + rng.uniform(0, 60, (5, 2))).tolist()]
        arguments = {
            "number": dict(key=key, typed=pick([*sorted(NUMBERS), "", "", ""]), exchange=rng.random() < 0.5),
            "shift": dict(keys=[key, pick(keys)][: pick([1, 2])], step=pick([-1, 1])),
            "swap": dict(jaws=rng.random() < 0.3),
            "draw": dict(polygons=polygons, number=pick([None, *PERMANENT])),
            "outline": dict(key=key, polygons=polygons),
            "toggle": dict(key=key, kind=pick(USUAL_KINDS)),
            "assess": dict(kind=pick(USUAL_KINDS)),
            "scope": dict(modality=pick(["panoramic", "bitewing"])),
            "review": dict(reviewed=rng.random() < 0.2),
        }
        action, before = pick([*ACTIONS, *["toggle", "number"] * 3]), json.dumps(chart_to_dict(chart))
        try:
            after = do(chart, action, **arguments.get(action, dict(key=key)))
        except DentalError as error:
            assert "The request" not in str(error)
            continue
        assert json.dumps(chart_to_dict(chart)) == before
        chart, natural = after, [found.name for found in after.teeth if found.name in NUMBERS]
        listed = natural + chart.not_found + chart.not_assessed
        gaps = [n for found in chart.restorations if fills_a_gap(found.name) for n in found.teeth]
        assert len(set(listed)) == len(listed) and set(listed) >= set(PERMANENT)
        assert len(set(gaps)) == len(gaps) and set(gaps) <= set(chart.not_found)
        assert {n for f in chart.restorations if not fills_a_gap(f.name) for n in f.teeth} <= set(natural)
        made.add(action)
    assert len(made) >= 6


@pytest.mark.parametrize("seed", range(20))
def test_a_mask_survives_its_encoding(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.random(rng.integers(1, 12, 2)) < rng.choice([0, 0.1, 0.5, 0.9, 1])
    mask = Patch.tight(pixels)
    decoded = Patch.from_rle(mask.to_rle(*pixels.shape[::-1]))
    assert decoded.box == mask.box and np.array_equal(decoded.pixels, mask.pixels)


@pytest.mark.parametrize("size", [(30, 90), (150, 400), (9, 7), (1, 20)])
def test_an_outline_has_few_points_and_keeps_the_area(size):
    mask = finding("11", 40, 30, *size).mask if size[0] > 1 else Patch(40, 30, np.ones(size[::-1], bool))
    (points,) = polygons_of(mask)
    drawn = mask_of([points], (500, 500))
    assert len(points) <= MOST_POINTS and drawn.overlap(mask) > 0.85 * max(mask.area, drawn.area)
    assert size[0] < 30 or abs(drawn.area / mask.area - 1) < 0.025
