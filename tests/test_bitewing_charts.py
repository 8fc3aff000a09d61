"""Numbering and scope in bitewings."""

from dataclasses import replace

import numpy as np
import pytest

from dental.anatomy.classes import DIRECT, class_order, mirror
from dental.anatomy.notation import PERMANENT, PRIMARY
from dental.charting import doubts, layout
from dental.charting.spec import Spec
from laid_out import PICTURE, at, chart, clear, left_to_right

ANY = Spec(tuple(class_order(PERMANENT + PRIMARY)), (256, 224), "bitewing", trims=True)
CHILDREN = replace(ANY, numbers=(*PRIMARY, "16", "26", "36", "46"))


def row(*scores, top=280):
    """Teeth from left to right, cut off by the picture's lower edge."""
    return [at(n, {s: 0.99} if isinstance(s, str) else s, top) for n, s in enumerate(scores)]


def test_only_the_gaps_in_its_field_are_judged():
    found = chart(clear("34", "35", "37"), ANY)
    assert found.not_found == ["36"] and len(found.not_assessed) == 48


def test_all_teeth_get_the_side_that_most_show():
    found = chart(row("73", "74", {"85": 0.7, "75": 0.29}, "36"), CHILDREN)
    assert left_to_right(found) == ["73", "74", "75", "36"] and not found.needs_review


def test_without_a_clear_side_no_tooth_is_numbered():
    found = chart(row(*({n: 0.5, mirror(n): 0.49} for n in ("74", "65", "36"))), CHILDREN)
    assert left_to_right(found) == ["tooth"] * 3 and found.needs_review


def test_a_guess_is_withheld_and_flagged_and_leaves_no_tooth_not_found():
    found = chart(row("73", {"74": 0.5, "34": 0.49}, "75"), CHILDREN)
    assert left_to_right(found) == ["73", "tooth", "75"]
    (tooth,) = (tooth for tooth in found.teeth if tooth.review)
    assert (tooth.review, tooth.alternative, found.not_found) == ([doubts.NO_NUMBER], None, [])


def test_a_number_that_the_model_is_not_proven_on_is_withheld():
    teeth = row("73", "34", "75", "36")
    assert left_to_right(chart(teeth, ANY)) == ["73", "34", "75", "36"]
    assert left_to_right(chart(teeth, CHILDREN)) == ["73", "tooth", "75", "36"]


def test_a_model_proven_on_children_numbers_no_tooth_of_an_adult():
    found = chart(row("34", "35", "36", "37"), CHILDREN)
    assert left_to_right(found) == ["tooth"] * 4 and found.review == [doubts.UNPROVEN]


def test_an_unnumbered_upper_tooth_is_still_read_crown_up():
    seen = []

    def head(crops):
        seen.append(crops)
        return np.zeros((len(crops), 1)), np.zeros((len(crops), 1, *crops.shape[2:]))

    spec = replace(CHILDREN, by_tooth=(DIRECT,))
    for numbers in (("24", "25", "27"), ("34", "35", "37")):
        chart(row(*numbers), spec, run_crops=head)
    np.testing.assert_allclose(seen[0], seen[1][:, :, ::-1], atol=1e-3)
    assert not np.allclose(seen[0], seen[1], atol=0.05)


@pytest.mark.parametrize(
    ("teeth", "kind", "reason"),
    [
        (row("34", "35", "36", top=100), "bitewing", "like a periapical"),
        (row("73", "74", "75"), "periapical", "like a periapical"),
        (row("73", "74", "75"), "panoramic", "like a panoramic"),
        ([], "bitewing", "no teeth"),
        (row("74", "75", "36", top=100), "bitewing", None),  # A child's, of one arch.
        (row("75", "36"), "bitewing", None),
    ],
)
def test_other_pictures_are_declined_as_what_they_are(teeth, kind, reason):
    declined = chart(teeth, CHILDREN, kind=kind).out_of_scope
    assert reason in declined if reason else declined is None


def test_a_model_reads_the_kind_that_it_was_trained_on():
    assert not chart(
        row("34", "35", "36"), replace(ANY, also_reads=("periapical",)), kind="periapical"
    ).out_of_scope


@pytest.mark.parametrize("seed", range(20))
def test_every_sure_tooth_is_charted_once_and_no_number_twice(seed):
    rng = np.random.default_rng(seed)
    scores = 0.95 * rng.dirichlet(np.full(len(ANY.classes), 0.02), rng.integers(3, 9))
    found = chart(row(*(dict(zip(ANY.classes, own, strict=True)) for own in scores)), ANY, kind="bitewing")
    numbers = [tooth.name for tooth in found.teeth if tooth.name != "tooth"]
    assert len(found.teeth) == len(scores) and len(set(numbers)) == len(numbers)
    assert len({number[0] in "1458" for number in numbers}) <= 1
    assert sorted(numbers + found.not_found + found.not_assessed) == sorted(ANY.classes)


@pytest.mark.parametrize(
    ("odds", "turns", "in_doubt"),
    [
        ((5, -9, -4, -9), 0, False),
        ((0, -9, 5, -9), 0, True),
        ((-6, -9, 6, -9), 2, False),
        ((-9, 5, -9, 2), 1, True),
    ],
)
def test_a_bitewing_is_turned_over_only_when_that_is_certain(odds, turns, in_doubt, monkeypatch):
    def judged(views):
        table = np.full((8, 3), -20.0)
        table[:4, 1] = odds
        return table[: len(views)], np.zeros((len(views), 4))

    monkeypatch.setattr(layout, "_judged", judged)
    found = layout.find_layout(PICTURE, ANY)
    assert (found.kind, found.turns, found.jaws_in_doubt) == ("bitewing", turns, in_doubt)
