"""One number for each tooth and one tooth for each number, from the order along each arch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dental.anatomy.notation import ROWS

FLOOR = 1e-3  # No number is ruled out entirely, and no tooth is beyond doubt.


@dataclass
class Numbered:
    """The verdict on one candidate tooth."""

    number: str | None  # None: not a tooth, or no number is left for it.
    odds: dict[str, float]  # The probability of each number in its row, given all the other teeth.
    out_of_order: bool = False


def _prefix_sums(odds: np.ndarray) -> np.ndarray:
    """[i, k]: the total weight of all ordered ways to number the first i teeth with the first k numbers."""
    table = np.ones((odds.shape[0] + 1, odds.shape[1] + 1))
    for i, row in enumerate(odds):
        table[i + 1, 1:] = table[i, 1:] + np.cumsum(row * table[i, :-1])
    return table


def marginals(odds: np.ndarray) -> np.ndarray:
    """(teeth, numbers) probabilities when numbers must rise from left to right, with gaps allowed.

    `odds[i, k]` weighs giving tooth i number k against leaving it out.
    """
    before, after = _prefix_sums(odds), _prefix_sums(odds[::-1, ::-1])[::-1, ::-1]
    return before[:-1, :-1] * odds * after[1:, 1:] / before[-1, -1]


def best_in_order(gain: np.ndarray) -> dict[int, int]:
    """The rising assignment of teeth (rows) to numbers (columns) with the greatest total gain."""
    table = np.zeros((gain.shape[0] + 1, gain.shape[1] + 1))
    for i, row in enumerate(gain):
        table[i + 1, 1:] = np.maximum.accumulate(np.maximum(table[i, 1:], table[i, :-1] + row))
    chosen, (i, k) = {}, gain.shape
    while i and k:
        if table[i, k] == table[i - 1, k]:
            i -= 1
        elif table[i, k] == table[i, k - 1]:
            k -= 1
        else:
            i, k = i - 1, k - 1
            chosen[i] = k
    return chosen


def number_row(
    scores: np.ndarray, presence: np.ndarray, row: Sequence[str], threshold: float
) -> list[Numbered]:
    """Number one row's candidates, given from left to right with their scores for its numbers."""
    presence = np.minimum(presence, 1 - FLOOR)[:, None]
    belief = scores / scores.sum(1, keepdims=True)
    odds = (belief + FLOOR) * presence / (1 - presence) * (1 - threshold) / threshold
    chances = marginals(odds)
    chosen = best_in_order(np.log(odds))
    verdicts = [
        Numbered(row[chosen[i]] if i in chosen else None, dict(zip(row, chance.tolist(), strict=True)))
        for i, chance in enumerate(chances)
    ]
    # Order is a prior, not a law: a clear tooth that fits nowhere keeps its own number, if that is free.
    for i, own in enumerate(belief.argmax(1).tolist()):
        if i not in chosen and odds[i, own] > 1 and own not in chosen.values():
            chosen[i] = own
            verdicts[i] = Numbered(row[own], {row[own]: float(scores[i, own]) / 2}, out_of_order=True)
    return verdicts


def number_teeth(
    scores: np.ndarray, x: np.ndarray, classes: Sequence[str], threshold: float = 0.5
) -> list[Numbered]:
    """Number distinct candidate teeth.

    Args:
        scores: (N, len(classes)); a row sums to the probability that the candidate is a tooth.
        x: (N,) horizontal positions.
        classes: FDI numbers. Permanent and primary teeth form separate rows, as they overlap in a child.
    """
    rows = [known for row in ROWS if (known := [number for number in row if number in classes])]
    by_row = [scores[:, [classes.index(number) for number in row]].astype(float) + 1e-12 for row in rows]
    home = np.argmax([part.sum(1) for part in by_row], 0)
    verdicts = {}
    for index, (row, part) in enumerate(zip(rows, by_row, strict=True)):
        members = sorted(np.flatnonzero(home == index).tolist(), key=lambda member: x[member])
        presence = scores[members].sum(1).astype(float) + 1e-12
        for member, verdict in zip(members, number_row(part[members], presence, row, threshold), strict=True):
            in_row = float(part[member].sum() / max(scores[member].sum(), 1e-12))
            verdict.odds = {number: chance * in_row for number, chance in verdict.odds.items()}
            verdicts[member] = verdict
    return [verdicts[member] for member in range(len(scores))]
