"""From detections to a chart, on detections that the tests lay out themselves."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from dental.anatomy.arch import ARCH, USUAL
from dental.anatomy.classes import (
    DIRECT,
    IMPLANT,
    INDIRECT,
    PONTIC,
    RESTORATION,
    ROOT_CANAL,
    class_order,
    mirror,
)
from dental.anatomy.notation import LOWER, PERMANENT, PRIMARY, UPPER
from dental.anatomy.numbering import best_in_order, marginals
from dental.anatomy.spacing import chain
from dental.charting import doubts
from dental.charting.charts import chart_detections
from dental.charting.detections import detect_in_window, merge_detections
from dental.charting.pipeline import predict
from dental.charting.spec import Spec
from dental.data.phantoms import draw_phantom
from dental.imaging.boxes import box_iou
from dental.imaging.read import Radiograph
from dental.predict import Model
from laid_out import ADULT, PICTURE, at, chart, clear, detections, left_to_right


def test_one_number_for_each_tooth_and_one_tooth_for_each_number():
    twice = [at(13, {"36": 0.9}), at(13.05, {"37": 0.7})]
    found = chart([*clear("33", "34", "35"), *twice, at(1, {"36": 0.6}), at(13, {INDIRECT: 0.9}, height=40)])
    assert left_to_right(found) == ["33", "34", "35", "36"]
    assert found.teeth[-1].box[0] == 100 + 45 * 13
    assert [(crown.name, crown.teeth) for crown in found.restorations] == [(INDIRECT, ["36"])]
    assert found.needs_review


def test_doubtful_neighbours_out_of_order_are_corrected():
    found = chart([*clear("33", "34"), at(12, {"36": 0.6, "35": 0.39}), at(13, {"35": 0.6, "36": 0.39})])
    assert left_to_right(found) == ["33", "34", "35", "36"]


def test_certain_neighbours_out_of_order_are_flagged():
    found = chart([*clear("33", "34"), at(12, {"36": 0.99}), at(13, {"35": 0.99}), *clear("37")])
    assert len(found.teeth) == 5 and any(tooth.review for tooth in found.teeth if tooth.name in ("35", "36"))


def test_a_gap_is_kept_and_listed():
    found = chart(clear("33", "34", "35", "37"))
    assert left_to_right(found) == ["33", "34", "35", "37"]
    assert "36" in found.not_found and not found.needs_review


def test_an_uncertain_number_is_flagged_with_its_alternative():
    last = chart([*clear("33", "34", "35"), at(14, {"37": 0.55, "38": 0.44})]).teeth[-1]
    assert (last.name, last.alternative) == ("37", "38") and last.review


def test_a_bridge_lies_on_both_abutments_and_a_filling_on_one_tooth():
    found = chart(
        [
            *clear("33", "34", "36"),
            at(11, {INDIRECT: 0.9}, height=40, width=130),
            at(10.1, {INDIRECT: 0.9}, 260, 15, 44),
        ]
    )
    assert sorted(restoration.teeth for restoration in found.restorations) == [["33"], ["34", "36"]]


def test_primary_teeth_stand_over_their_successors():
    spec = Spec(tuple(class_order(PERMANENT + PRIMARY)), (448, 256))
    primary = [at(11, {"74": 0.99}, 130, 60), at(12, {"75": 0.99}, 130, 60)]
    found = chart([*primary, *clear("34", "35", "36")], spec)
    assert [tooth.name for tooth in found.teeth] == ["34", "35", "36", "74", "75"] and not found.needs_review
    assert found.restorations_assessed == []


def test_a_model_of_plain_teeth_assesses_no_number():
    spec = Spec(("tooth",), (448, 256))
    found = chart([at(slot, {"tooth": 0.9}) for slot in (1, 1.02, 2, 3)], spec)
    assert len(found.teeth) == 3 and not found.not_found and found.not_assessed == list(PERMANENT)


@pytest.mark.parametrize(
    ("objects", "picture", "area", "reason"),
    [
        ([], PICTURE, None, "no teeth"),
        (clear(*LOWER), Radiograph(np.zeros((400, 1000), np.uint8), 1000, 400), None, "blank"),
        (clear(*LOWER), Radiograph(PICTURE.pixels, 1000, 400, colour=True), None, "colour"),
        (clear(*LOWER), PICTURE, 0.001, "size"),
        (
            clear(*LOWER) + [at(n, {LOWER[n]: 0.9}, 20) for n in range(3, 12)],
            PICTURE,
            None,
            "mixed dentition",
        ),
    ],
)
def test_a_picture_out_of_scope_has_no_missing_teeth(objects, picture, area, reason):
    found = chart(objects, Spec(ADULT.classes, ADULT.size, tooth_area=area), picture)
    assert reason in found.out_of_scope and found.needs_review
    assert (
        not found.not_found and not found.restorations_assessed and all(tooth.review for tooth in found.teeth)
    )


@pytest.mark.parametrize("seed", range(25))
def test_any_detections_give_a_consistent_chart(seed):
    rng = np.random.default_rng(seed)
    objects = [
        at(
            rng.uniform(-3, 21),
            dict(zip(ADULT.classes, rng.dirichlet([0.02] * 33) * rng.random(), strict=True)),
            rng.uniform(-50, 380),
        )
        for _ in range(rng.integers(0, 50))
    ]
    found = chart(objects)
    assert sorted([tooth.name for tooth in found.teeth] + found.not_found + found.not_assessed) == list(
        PERMANENT
    )
    for finding in found.findings:
        assert 0 <= finding.score <= 1 and min(finding.mask.box) >= 0
        assert finding.mask.box[2] <= 1000 and finding.mask.box[3] <= 400


@pytest.mark.parametrize("seed", range(10))
def test_ordered_numbering_agrees_with_trying_every_assignment(seed):
    odds = np.exp(np.random.default_rng(seed).normal(0, 2, (4, 5)))
    ways = [
        dict(zip(teeth, numbers, strict=True))
        for count in range(5)
        for teeth in itertools.combinations(range(4), count)
        for numbers in itertools.combinations(range(5), count)
    ]
    weights = np.array([np.prod([odds[pair] for pair in way.items()]) for way in ways])
    expected = [[weights[[way.get(i) == k for way in ways]].sum() for k in range(5)] for i in range(4)]
    np.testing.assert_allclose(marginals(odds), expected / weights.sum())
    assert best_in_order(np.log(odds)) == ways[weights.argmax()]


@pytest.mark.parametrize("seed", range(10))
def test_a_look_at_any_window_reports_the_radiographs_own_coordinates(seed):
    """The stand-in network boxes the bright block, and numbers it by the side it sees it on."""
    rng, mirrored = np.random.default_rng(seed), bool(seed % 2)
    x, y = rng.integers(110, 170, 2)
    pixels = np.zeros((400, 1000), np.uint8)
    pixels[y : y + 90, x : x + 60] = 255

    def run(image):
        rows, columns = np.nonzero(image[0, 0] > 0.5)
        box = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], np.float32)
        name = "46" if columns.max() < 224 else mirror("46")
        return (
            box,
            np.array([[n == name for n in ADULT.classes]], np.float32),
            np.ones((1, 8, 8), np.float32),
            box,
            np.zeros(1),
        )

    window = np.array([*rng.uniform(0, 200, 2), rng.uniform(1500, 2000), rng.uniform(600, 800)])
    found = detect_in_window(run, ADULT, Radiograph(pixels, 2000, 800), window, mirrored)
    np.testing.assert_allclose(found.boxes[0], 2 * np.array([x, y, x + 60, y + 90]), atol=3)
    assert ADULT.classes[found.scores.argmax()] == "46"


def test_two_looks_are_averaged_and_a_lone_sighting_is_weakened():
    both = merge_detections(
        detections([at(1, {"47": 1}), at(5, {"43": 1})]), detections([at(1.1, {"46": 1})]), 32
    )
    np.testing.assert_allclose(both.scores.sum(1), [1, 0.4])
    assert both.scores[0, ADULT.classes.index("46")] == pytest.approx(0.6)


@pytest.mark.parametrize("seed", range(10))
def test_merging_a_pass_with_its_mirror_image_changes_nothing(seed):
    """The stand-in network sees the same objects either way round, and lists them in another order."""
    rng = np.random.default_rng(seed)
    spec = replace(ADULT, second_look=True)
    corners = np.array([[20 + 26 * n, rng.uniform(20, 150)] for n in range(15)])
    boxes = np.hstack([corners, corners + rng.uniform((15, 40), (25, 90), (15, 2))]).astype(np.float32)
    scores = rng.dirichlet([0.1] * 33, 15).astype(np.float32)
    masks = rng.random((15, 8, 6), np.float32)
    twins, order = [spec.classes.index(mirror(name)) for name in spec.classes], rng.permutation(15)
    flipped = np.stack([448 - boxes[:, 2], boxes[:, 1], 448 - boxes[:, 0], boxes[:, 3]], 1)[order]
    outputs = {
        False: (boxes, scores, masks, boxes, np.zeros(1)),
        True: (flipped, scores[order][:, twins], masks[order, :, ::-1], flipped, np.zeros(1)),
    }
    first, second = (detect_in_window(lambda _, m=m: outputs[m], spec, PICTURE, mirrored=m) for m in outputs)
    both = merge_detections(first, second, spec.num_teeth)
    for name in ("boxes", "scores", "masks", "frames"):
        np.testing.assert_allclose(getattr(both, name), getattr(first, name)[order], atol=2e-3)


@pytest.mark.parametrize("seed", range(8))
def test_every_box_on_a_chart_lies_around_its_mask(seed):
    picture = draw_phantom(np.random.default_rng(seed), (1024, 512))[0]
    found = Model(threads=1).chart(Radiograph(picture, 1024, 512))
    assert len(found.teeth) > 15
    assert all(box_iou(tooth.box, tooth.mask.box) > 0.6 for tooth in found.teeth)


def test_box_overlaps_do_not_depend_on_memory_order():
    boxes = np.array([[0, 0, 10, 10], [5, 0, 15, 10], [20, 20, 30, 30.0]])
    expected = [[1, 1 / 3, 0], [1 / 3, 1, 0], [0, 0, 1]]
    np.testing.assert_allclose(box_iou(np.asfortranarray(boxes), boxes[:, [0, 1, 2, 3]]), expected)


def test_the_second_pass_is_left_out_unless_the_model_asks_for_it():
    passes = []

    def run(image):
        passes.append(image)
        found = detections(clear("33", "34", "35"))
        return found.boxes / 2.3, found.scores, found.masks, found.frames / 2.3, np.zeros(1)

    for second_look in (False, True):
        predict(run, replace(ADULT, second_look=second_look), PICTURE)
    assert len(passes) == 3


@pytest.mark.parametrize(
    ("slot", "top", "gap"), [(13, 210, "36"), (12, 200, "35"), (15, 220, "38"), (13, 60, "26")]
)
@pytest.mark.parametrize("name", [IMPLANT, PONTIC])
def test_a_replacement_is_charted_in_its_gap_and_not_on_a_neighbour(name, slot, top, gap):
    upper = [at(n, {UPPER[n]: 0.99}, 60) for n in (10, 11, 12, 14)]
    spec = Spec((*PERMANENT, name), (448, 256))
    found = chart([*upper, *clear("33", "34", "37"), at(slot, {name: 0.9}, top, 90, 50)], spec)
    assert [finding.teeth for finding in found.restorations] == [[gap]] and gap in found.not_found


def test_a_finding_whose_kind_is_split_stays_on_the_chart():
    spec = Spec((*PERMANENT, DIRECT, INDIRECT), (448, 256))
    found = chart([*clear("33", "34", "35"), at(11, {DIRECT: 0.46, INDIRECT: 0.44}, height=40)], spec)
    assert [(f.name, f.teeth, f.review) for f in found.restorations] == [(DIRECT, ["34"], [doubts.KIND])]


def test_a_weak_class_is_not_assessed_and_its_findings_are_flagged():
    spec = Spec((*PERMANENT, *PRIMARY, DIRECT, INDIRECT), (448, 256), weak=(*PRIMARY, DIRECT))
    found = chart([*clear("33", "34", "35"), at(11, {DIRECT: 0.9}, height=40)], spec)
    assert found.restorations_assessed == [INDIRECT] and found.restorations[0].review
    assert found.not_assessed == list(PRIMARY)


def reading(*chances):
    """A stand-in finding head: these chances for each tooth, and a spot at the top left of each crop."""

    def run(crops):
        masks = np.zeros((*np.shape(chances), *crops.shape[2:]), np.float32)
        masks[:, :, 14:34, 14:32] = 0.3
        return np.array(chances), masks

    return run


def test_findings_by_tooth_name_a_detected_outline_or_else_mark_their_part():
    spec = Spec((*PERMANENT, RESTORATION), (448, 256), by_tooth=(DIRECT, ROOT_CANAL), boxed=(ROOT_CANAL,))
    objects = [*clear("33", "34", "35"), at(11, {RESTORATION: 0.9}, height=30)]
    found = chart(objects, spec, run_crops=reading([0, 0], [0.9, 0], [0, 0.8]))
    filling, canal = found.restorations
    assert (filling.name, filling.teeth, filling.outlined, filling.box[3]) == (DIRECT, ["34"], True, 230)
    assert (canal.name, canal.teeth, canal.outlined) == (ROOT_CANAL, ["35"], False) and canal.box[1] > 240
    assert found.restorations_assessed == [RESTORATION, DIRECT, ROOT_CANAL]


def test_a_findings_outline_lies_at_the_crown_in_either_jaw():
    spec = Spec(PERMANENT, (448, 256), by_tooth=(DIRECT,))
    objects = [at(11, {"24": 0.99}, 60), *clear("33", "34")]
    upper, lower = chart(objects, spec, run_crops=reading([0.9], [0], [0.9])).restorations
    np.testing.assert_allclose(upper.box, (599, 148, 615, 174), atol=1)
    np.testing.assert_allclose(lower.box, (599, 206, 615, 232), atol=1)
    assert (upper.teeth, lower.teeth, upper.outlined) == (["24"], ["34"], True)


def test_a_finding_near_the_threshold_is_a_doubt_on_either_side_of_it():
    spec = Spec(PERMANENT, (448, 256), by_tooth=(DIRECT,))
    found = chart(clear("33", "34", "35", "36"), spec, run_crops=reading([0.1], [0.48], [0.52], [0.9]))
    assert [(f.teeth, f.review) for f in found.restorations] == [(["35"], [doubts.FAINT]), (["36"], [])]
    (doubt,) = (doubt for doubt in found.doubts if not doubt.general)
    assert (
        doubt.left_out.teeth == ["34"] and DIRECT in doubt.text and box_iou(doubt.box, found.teeth[1].box) > 0
    )


@pytest.mark.parametrize(
    ("pixels", "width", "reason"),
    [
        (PICTURE.pixels, 40, None),
        (PICTURE.pixels, 10, doubts.SMALL),
        (PICTURE.pixels // 50_000, 40, doubts.ALTERED),
        (PICTURE.pixels.clip(0, 220_000), 40, doubts.ALTERED),
        (np.random.default_rng(0).random((400, 1000), np.float32), 40, doubts.ALTERED),
    ],
)
def test_an_unfit_picture_is_flagged_and_rules_out_no_finding(pixels, width, reason):
    spec, teeth = (
        Spec(PERMANENT, (448, 256), by_tooth=(DIRECT,)),
        [at(n, {LOWER[n]: 0.99}, width=width) for n in (9, 10, 11)],
    )
    found = chart(teeth, spec, Radiograph(pixels, 1000, 400), run_crops=reading([0], [0.9], [0]))
    assert found.review == [reason] * bool(reason) and all(doubt.general for doubt in found.doubts)
    assert (len(found.restorations), found.restorations_assessed) == (1, [] if reason else [DIRECT])


def test_an_implant_just_short_of_the_threshold_is_a_doubt_however_soft_its_mask():
    spec = Spec((*PERMANENT, IMPLANT), (448, 256))
    given = detections([*clear("34", "35", "37"), at(13, {IMPLANT: 0.48})], spec)
    (doubt,) = chart_detections(replace(given, masks=0.7 * given.masks), spec, PICTURE).chart.doubts
    assert (doubt.left_out.name, doubt.box) == (IMPLANT, (685, 200, 725, 320))


def test_a_possible_tooth_has_a_place_and_a_number():
    found = chart([*clear("33", "34", "35"), at(13, {"36": 0.4})])
    (doubt,) = found.doubts
    assert (doubt.box, doubt.left_out.name, found.needs_review) == ((685, 200, 725, 320), "36", True)
    assert found.review == [doubt.text] and "36" in found.not_found


@pytest.mark.parametrize(("tooth", "implant", "natural"), [(0.7, 0.95, False), (0.97, 0.6, True)])
def test_one_place_is_a_tooth_or_an_implant_and_never_both(tooth, implant, natural):
    spec = Spec((*PERMANENT, IMPLANT), (448, 256))
    both = [at(13, {"36": tooth}), at(13.2, {IMPLANT: implant}, 250, 60, 20)]
    found = chart([*clear("34", "35", "37"), *both], spec)
    assert ("36" not in found.not_found) == natural
    assert [f.teeth for f in found.restorations] == ([] if natural else [["36"]])


def test_neighbouring_pontics_get_a_number_each_and_one_too_many_is_flagged():
    spec = Spec((*PERMANENT, PONTIC), (448, 256))
    pontics = [at(slot, {PONTIC: 0.9}, height=40, width=25) for slot in (12, 12.7, 13.5)]
    found = chart([*clear("33", "34", "37"), *pontics], spec)
    assert [f.teeth for f in found.restorations] == [[], ["35"], ["36"]]
    assert [f.review for f in found.restorations] == [[doubts.NO_GAP], [], []]


def test_implants_in_toothless_jaws_are_charted_by_their_place():
    spec = Spec((*PERMANENT, IMPLANT), (448, 256))
    screws = [
        ([x - 8, y - 20, x + 8, y + 20], {IMPLANT: 0.9}) for x, y in ((430, 282), (570, 282), (690, 155))
    ]
    found = chart(screws, spec, kind="panoramic")
    assert [f.teeth for f in found.restorations] == [["26"], ["33"], ["43"]]
    assert (found.out_of_scope, found.not_found, found.review) == (None, list(PERMANENT), [doubts.TOOTHLESS])


def test_a_nearly_toothless_panoramic_is_charted_however_it_scores():
    spec = replace(ADULT, tooth_area=0.001)
    roots = replace(detections(clear("33", "43")), decline=1.0)
    found = chart_detections(roots, spec, PICTURE, kind="panoramic").chart
    assert (found.out_of_scope, len(found.teeth), len(found.not_found)) == (None, 2, 30)


def test_a_bitewing_is_declined_as_a_bitewing():
    teeth = clear("34", "35")
    assert "looks like a bitewing" in chart(teeth, replace(ADULT, trims=True), kind="bitewing").out_of_scope
    assert not chart(teeth, kind="bitewing").out_of_scope  # A model of 0.1.0 may have learned from bitewings.


def test_teeth_beyond_the_edge_are_not_assessed():
    jaw = [at(n, {LOWER[n]: 0.99}, 5) for n in range(16) if n != 2]
    found = chart(jaw, picture=Radiograph(PICTURE.pixels[:200], 1000, 200))
    assert (found.not_found, found.not_assessed) == (["46"], sorted(UPPER))


def test_a_class_learned_from_boxes_gets_its_box_and_not_an_untrained_mask():
    spec = replace(ADULT, boxed=PERMANENT)
    given = detections(clear("33", "34", "35"), spec)
    found = chart_detections(replace(given, masks=0 * given.masks), spec, PICTURE).chart
    assert len(found.teeth) == 3
    assert all(tooth.mask.box == tooth.box and not tooth.outlined for tooth in found.teeth)


def test_a_class_that_names_a_side_has_a_twin():
    assert [mirror(name) for name in ("left sinus", "canal right", "cleft")] == [
        "right sinus",
        "canal left",
        "cleft",
    ]


@pytest.mark.parametrize("seed", range(6))
def test_the_spacing_chain_agrees_with_trying_every_numbering(seed):
    rng = np.random.default_rng(seed)
    beliefs, weights = rng.random((4, 6)), np.triu(rng.random((3, 6, 6)), 1)
    ways = np.array(list(itertools.combinations(range(6), 4)))
    odds = beliefs[range(4), ways].prod(1) * weights[range(3), ways[:, :-1], ways[:, 1:]].prod(1)
    path, chances = chain(beliefs, weights)
    assert path == ways[odds.argmax()].tolist()
    np.testing.assert_allclose(chances, [np.bincount(place, odds, 6) / odds.sum() for place in ways.T])


def test_spacing_settles_a_doubtful_number_beside_a_gap_but_not_a_sure_one():
    def last(scores, spacing):
        boxes = {n: USUAL[ARCH.index(n)] * (1000, 400, 1000, 400) + (500, 200, 0, 0) for n in LOWER[8:15]}
        teeth = [
            ([*(b[:2] - b[2:] / 2), *(b[:2] + b[2:] / 2)], {n: 0.99}) for n, b in boxes.items() if n != "36"
        ]
        teeth[-1] = teeth[-1][0], scores
        return chart(teeth, replace(ADULT, spacing=spacing)).teeth[-1].name

    assert [last({"36": 0.6, "37": 0.39}, spacing) for spacing in (0, 1)] == ["36", "37"]
    assert last({"38": 0.99}, 1) == "38"
