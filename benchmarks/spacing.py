"""Whether a learned prior on the spacing of teeth improves a model's numbering. Charts do not use one.

    python benchmarks/spacing.py --learn-from ufba425_train AKUDENTAL/ --score-on ufba425_val OTHER.json

From labels it learns how far apart two neighbours stand, for each pair of numbers, and so how far gaps
close. It then numbers each arch again, with the network's probabilities times that prior to some power.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from dental.anatomy.arch import ARCH, USUAL
from dental.anatomy.chart import Finding
from dental.anatomy.notation import LOWER, PERMANENT, UPPER
from dental.charting.layout import read_finely
from dental.charting.pipeline import predict
from dental.imaging.boxes import box_iou
from dental.labels.audit.quadrants import renumber
from dental.labels.dataset import Record
from dental.labels.load import load_dataset
from dental.predict import Model
from dental.scoring.charts import compare
from dental.scoring.truth import Truth

POWERS = 0, 0.25, 0.5, 1
FLOOR = 0.005  # The chance of a number that the network did not list.
Pair = tuple[int, int]  # Two places in ARCH.


def kind_of(first: int, second: int) -> Pair:
    """Pairs are pooled by the tooth nearer the midline, its jaw, and how many are missing between them."""
    inner = min(ARCH[first][1], ARCH[second][1])
    return int(inner) + 10 * (first >= len(UPPER)), min(second - first, 4)


def offsets(names: Sequence[str], boxes: np.ndarray) -> np.ndarray:
    """Each tooth's distance from the left, in the template's units."""
    usual = USUAL[[ARCH.index(name) for name in names]]
    return (boxes[:, 0] + boxes[:, 2]) / 2 / np.median((boxes[:, 2] - boxes[:, 0]) / usual[:, 2])


def learn(records: Sequence[Record]) -> dict[Pair, tuple[float, float, int]]:
    """For each kind of pair: the median and spread of its distance beyond the usual one, and its count."""
    seen = defaultdict(list)
    for record in records:
        teeth = {a.name: a.box for a in record.annotations if a.name in PERMANENT}
        x = (
            dict(zip(teeth, offsets(list(teeth), np.array(list(teeth.values()))), strict=True))
            if teeth
            else {}
        )
        for row in (UPPER, LOWER):
            for a, b in pairwise(ARCH.index(number) for number in row if number in teeth):
                seen[kind_of(a, b)].append(x[ARCH[b]] - x[ARCH[a]] - USUAL[b, 0] + USUAL[a, 0])
    spread = {kind: np.subtract(*np.percentile(values, (84, 16))) / 2 for kind, values in seen.items()}
    return {
        k: (float(np.median(v)), max(float(spread[k]), 0.03 / len(v) ** 0.5), len(v)) for k, v in seen.items()
    }


def log_prior(prior: dict[Pair, tuple[float, float, int]], a: int, b: int, distance: float) -> float:
    """Student's t with three degrees of freedom, times how often such a pair occurs."""
    middle, spread, count = prior.get(kind_of(a, b), (0, 0.03, 1))
    miss = (distance - USUAL[b, 0] + USUAL[a, 0] - middle) / spread
    return float(np.log(count / spread) - 2 * np.log1p(miss**2 / 3))


def renumbered(
    teeth: Sequence[Finding], runners_up: Sequence[Finding], prior: dict, power: float
) -> list[Finding]:
    """The likeliest rising numbers for the same teeth, by Viterbi's algorithm."""
    teeth = [tooth for tooth in teeth if tooth.name in ARCH]
    x, result = offsets([t.name for t in teeth], np.reshape([t.box for t in teeth], (-1, 4))), []
    for row in (UPPER, LOWER):
        paths: dict[int, tuple[float, list[Finding]]] = {-1: (0, [])}
        members = sorted((n for n, tooth in enumerate(teeth) if tooth.name in row), key=x.__getitem__)
        for before, n in pairwise([members[0], *members]) if members else ():
            chances = {
                f.name: f.score for f in (*runners_up, teeth[n]) if box_iou(f.box, teeth[n].box) > 0.99
            }
            paths = {
                b: max(
                    (
                        (
                            total
                            + np.log(chances.get(ARCH[b], FLOOR))
                            + power * (a >= 0 and log_prior(prior, a, b, x[n] - x[before])),
                            [*path, replace(teeth[n], name=ARCH[b])],
                        )
                        for a, (total, path) in paths.items()
                        if a < b
                    ),
                    key=lambda option: option[0],
                )
                for b in map(ARCH.index, row)
                if b > min(paths)
            }
        result += max(paths.values(), key=lambda option: option[0])[1]
    return result


def report(model: Model, source: str, prior: dict) -> None:
    truth = Truth(load_dataset(source), PERMANENT)
    found = [
        predict(model._run, model.spec, read_finely(r.read, model.spec.reading_size)) for r in truth.records
    ]
    for power in POWERS:
        results = [
            result
            for record, (chart, runners_up, _) in zip(truth.records, found, strict=True)
            for result in truth.results(
                record, renumbered(chart.teeth, runners_up, prior, power), charted=True
            )
        ]
        pairs = [c.pairs for c in map(compare, truth.records, truth.charts(results))]
        right = [sum(n for (a, b), n in counted.items() if a == b) for counted in pairs]
        named = sum(n * (bool(a) + bool(b)) for counted in pairs for (a, b), n in counted.items())
        exact = np.mean([hits == counted.total() for hits, counted in zip(right, pairs, strict=True)])
        print(f"{source}, power {power}: tooth F1 {200 * sum(right) / named:.1f}, {exact:.0%} exact")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--learn-from", nargs="+", required=True, metavar="LABELS")
    parser.add_argument("--score-on", nargs="+", required=True, metavar="LABELS")
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    scored = {Path(r.name).stem.removeprefix("aku-") for s in args.score_on for r in load_dataset(s).records}
    mouths = []
    for dataset in map(load_dataset, args.learn_from):
        renumber(dataset)
        mouths += [record for record in dataset.records if Path(record.name).stem not in scored]
    print(f"Learning from {len(mouths)} mouths")
    for labels in args.score_on:
        report(Model(args.model), labels, learn(mouths))
