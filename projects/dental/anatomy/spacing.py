"""A prior on how far apart neighbours stand for each pair of numbers, and so on how far gaps close."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from dental.anatomy.arch import ARCH, USUAL
from dental.anatomy.notation import UPPER

TABLE = Path(__file__).parents[1] / "models" / "spacing.json"  # From tools/learn_spacing.py.
UNSEEN = 0.0, 0.03, 1  # The entry for a pair that no labelled mouth had.


def pair_kind(first: str, second: str) -> str:
    """Pairs are pooled by their jaw, the tooth nearer the midline, and how many places apart they are."""
    apart = min(ARCH.index(second) - ARCH.index(first), 4)
    return f"{'upper' if first in UPPER else 'lower'} {min(first[1], second[1])}+{apart}"


def usual_distance(first: str, second: str) -> float:
    return float(USUAL[ARCH.index(second), 0] - USUAL[ARCH.index(first), 0])


def mouth_width(numbers: Sequence[str], boxes: np.ndarray) -> float:
    """The unit of distances: the width of the usual panoramic that has teeth of this size."""
    return float(np.median((boxes[:, 2] - boxes[:, 0]) / USUAL[[ARCH.index(n) for n in numbers], 2]))


@cache
def _prior(row: tuple[str, ...]) -> np.ndarray:
    """(3, numbers, numbers): a rising pair's median distance, its spread, and how often it occurs."""
    table, prior = json.loads(TABLE.read_bytes()), np.zeros((3, len(row), len(row)))
    prior[1] = 1
    for a, b in zip(*np.triu_indices(len(row), 1), strict=True):
        beyond, spread, count = table.get(pair_kind(row[a], row[b]), UNSEEN)
        prior[:, a, b] = usual_distance(row[a], row[b]) + beyond, spread, count
    return prior


def links(x: np.ndarray, row: tuple[str, ...]) -> np.ndarray:
    """(teeth - 1, numbers, numbers): the weight of each pair of numbers for each two neighbours.

    `x` rises, in mouth widths. Distances follow Student's t with three degrees of freedom.
    """
    middle, spread, count = _prior(row)
    return count / spread / (1 + ((np.diff(x)[:, None, None] - middle) / spread) ** 2 / 3) ** 2


def chain(beliefs: np.ndarray, weights: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The likeliest numbers for a row of teeth, and each one's probabilities, given their `links`."""
    forwards, backwards, best, steps = [beliefs[0]], [np.ones(beliefs.shape[1])], beliefs[0], []
    for link, belief in zip(weights, beliefs[1:], strict=True):
        forwards.append((ahead := forwards[-1] @ link * belief) / ahead.sum())
        options = best[:, None] * link * belief
        steps.append(options.argmax(0))
        best = options.max(0) / options.max()
    for link, belief in zip(weights[::-1], beliefs[:0:-1], strict=True):
        backwards.append((behind := link @ (backwards[-1] * belief)) / behind.sum())
    path = [int(best.argmax())]
    for step in steps[::-1]:
        path.append(int(step[path[-1]]))
    chances = np.array(forwards) * backwards[::-1]
    return path[::-1], chances / chances.sum(1, keepdims=True)
