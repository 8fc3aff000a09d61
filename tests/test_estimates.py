"""Intervals, p-values and kappa, against published values and by simulation."""

import numpy as np
import pytest

from dental.scoring.agreement import kappa
from dental.scoring.estimates import Sample, share_interval


@pytest.mark.parametrize(
    ("hits", "total", "ends"), [(81, 263, (25.53, 36.62)), (0, 20, (0, 16.11)), (1, 29, (0.61, 17.18))]
)
def test_one_tooth_of_each_patient_gives_wilsons_interval(hits, total, ends):
    _, *interval = share_interval(np.arange(total) < hits, np.ones(total, int))
    assert interval == pytest.approx(ends, abs=0.01)


def test_copies_of_a_patients_radiograph_narrow_no_interval():
    hits, teeth = np.random.default_rng(0).integers(0, 20, 30), np.full(30, 28)
    once = Sample(range(30)).share(hits, teeth)
    thrice = Sample(list(range(30)) * 3).share(np.tile(hits, 3), np.tile(teeth, 3))
    assert thrice.interval == pytest.approx(once.interval) and thrice.draws == pytest.approx(once.draws)


def test_intervals_cover_the_truth_though_a_mouths_teeth_are_alike():
    rng = np.random.default_rng(0)
    hits = rng.binomial(28, rng.beta(1, 4, (60, 2000)))
    _, low, high = share_interval(hits, np.full_like(hits, 28))
    assert 0.92 < np.mean((low < 20) & (high > 20)) < 0.97


def test_p_values_are_small_about_as_often_as_they_say_and_when_they_should_be():
    rng, sample, teeth = np.random.default_rng(0), Sample(range(40)), np.full(40, 28)

    def p_value(gain):
        rates = rng.uniform(0.5, 0.9, 40)
        return sample.difference(*(sample.share(rng.binomial(28, rates + g), teeth) for g in (0, gain))).p

    assert 0.02 < np.mean([p_value(0) < 0.05 for _ in range(200)]) < 0.1
    assert p_value(0.09) < 0.01


def test_three_patients_prove_nothing_and_equal_figures_do_not_differ():
    sample, teeth = Sample(range(3)), np.full(3, 28)
    worse, better = sample.share(teeth - 20, teeth), sample.share(teeth, teeth)
    assert sample.difference(worse, better).p == 0.25 and sample.difference(worse, worse).p == 1


def test_kappa():
    tables = np.array([[20, 5, 10, 15], [7, 0, 0, 3], [1, 1, 1, 1], [9, 0, 0, 0]])
    np.testing.assert_allclose(kappa(tables), [0.4, 1, 0, np.nan])
