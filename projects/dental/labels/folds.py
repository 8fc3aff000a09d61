"""Dealing groups of radiographs into parts of given sizes, with each class in proportion."""

import random
from collections import defaultdict

import numpy as np


def deal(counts: np.ndarray, shares: list[float], seed: int) -> list[int]:
    """The part of each group. No part stays empty if there are enough groups.

    `counts` has a row for each group: its number of radiographs, then how many of them show each class.
    What is lowered is the chi-squared distance from the shares, in which a rare class weighs most.
    """
    rng = random.Random(seed)  # Only `random()` is used: Python keeps its sequence across versions.
    totals = counts.sum(axis=0)
    weights = 1 / np.outer(shares, totals)
    weights[:, 0] *= counts.shape[1]  # The size counts as much as all the classes.
    held, parts = np.zeros(weights.shape), [0] * len(counts)

    order = sorted(
        range(len(counts)), key=lambda g: (-counts[g, 0], totals[counts[g] > 0].min(), rng.random())
    )
    for done, group in enumerate(order):
        costs = (weights * counts[group] * (2 * held + counts[group])).sum(axis=1).round(9)
        if len(order) - done <= np.count_nonzero(held[:, 0] == 0):
            costs[held[:, 0] > 0] = np.inf
        parts[group] = int(costs.argmin())
        held[parts[group]] += counts[group]

    same_size = defaultdict(list)
    for group in order:
        same_size[counts[group, 0]].append(group)
    for first in order * max(4, min(100, 30_000 // len(order))):  # Exchanges keep the parts' sizes.
        peers = same_size[counts[first, 0]]
        second = peers[int(rng.random() * len(peers))]
        a, b, change = parts[first], parts[second], counts[second] - counts[first]
        if (
            a != b
            and change @ (weights[a] * (change + 2 * held[a]) + weights[b] * (change - 2 * held[b])) < -1e-9
        ):
            held[a] += change
            held[b] -= change
            parts[first], parts[second] = b, a
    return parts
