"""Figures with 95% intervals over patients, and paired differences between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dental.scoring.bootstrap import interval, percentage, resamplings

Z = 1.959964  # For 95%.


def by_patient(counts: np.ndarray, patients: Sequence[int]) -> np.ndarray:
    """Add up the rows of each patient's radiographs."""
    distinct, rows = np.unique(np.array(patients, int), return_inverse=True)
    sums = np.zeros((len(distinct), *counts.shape[1:]), np.int32)
    np.add.at(sums, rows, counts)
    return sums


def share_interval(part: np.ndarray, whole: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A share and Wilson's interval, in per cent, from counts with a row for each patient.

    One patient's teeth are not independent, so the sample's size is the one that would give the variance
    that is seen between patients. Where none is seen, as at 0% and 100%, each patient counts once.
    """
    total = whole.sum(0)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = part.sum(0) / total
        variance = np.square(part - share * whole).sum(0) / np.square(total, dtype=float)
        size = np.where(
            variance > 1e-18, np.minimum(share * (1 - share) / variance, total), (whole > 0).sum(0)
        )
        middle = (share * size + Z**2 / 2) / (size + Z**2)
        half = Z * np.sqrt(share * (1 - share) * size + Z**2 / 4) / (size + Z**2)
    return 100 * share, 100 * (middle - half).clip(0, 1), 100 * (middle + half).clip(0, 1)


@dataclass
class Estimate:
    draws: np.ndarray  # Under `resamplings`: first the figure itself.
    low: float
    high: float
    counts: tuple[int, int] | None = None  # Of a share: the part and the whole.
    p: float | None = None  # Of a difference.

    @property
    def value(self) -> float:
        return float(self.draws[0])

    @property
    def interval(self) -> tuple[float, float, float]:
        return self.value, self.low, self.high


class Sample:
    """A set of radiographs, and the draws of its patients that all figures share, so that they are paired."""

    def __init__(self, patients: Sequence[int]) -> None:
        self.patients, self.size, self.weights = patients, len(set(patients)), resamplings(patients)

    def resampled(self, draws: np.ndarray) -> Estimate:
        """From a figure under each row of `weights`. One patient alone gives no interval."""
        return Estimate(draws, *(interval(draws)[1:] if self.size > 1 else (np.nan, np.nan)))

    def share(self, part: np.ndarray, whole: np.ndarray) -> Estimate:
        """From counts for each radiograph."""
        _, low, high = share_interval(by_patient(part, self.patients), by_patient(whole, self.patients))
        draws = percentage(self.weights @ part, self.weights @ whole)
        return Estimate(draws, float(low), float(high), (int(part.sum()), int(whole.sum())))

    def difference(self, first: Estimate, second: Estimate) -> Estimate:
        """`second` minus `first`. The two-sided p-value is never below the least that a sign test allows."""
        gain = self.resampled(second.draws - first.draws)
        known = gain.draws[1:][np.isfinite(gain.draws[1:])]
        tail = min((known <= 1e-9).sum(), (known >= -1e-9).sum())
        gain.p = float(np.clip(2 * (tail + 1) / (len(known) + 1), 2.0 ** (1 - self.size), 1))
        return gain
