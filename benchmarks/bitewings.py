"""Cross-validate `fast/bitewing`, and say which tooth numbers and kinds its charts may claim.

    python benchmarks/bitewings.py --split datasets/isbi2015/folds --out output/bitewing-folds [KEY=VALUE ...]

The split is from `dental split isbi2015_all --protocol cross-validation`. Each fold's model charts the
pictures that it never saw, into OUT/charts. Run it again to resume. Intervals are 95%, over radiographs.
"""

import argparse
import statistics
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
from tabulate import tabulate

from dental.anatomy.classes import DIRECT, INDIRECT, ROOT_CANAL, is_tooth, mirror
from dental.anatomy.notation import NUMBERS, TOOTH
from dental.engine.checkpoints import is_finished
from dental.engine.config import load_config, to_plain
from dental.engine.job import Job, run_job
from dental.errors import exit_status
from dental.evaluation.assessment import LEAST_RECALL
from dental.export.onnx_file import exported_run
from dental.files import write_json
from dental.imaging.masks import Patch
from dental.labels.dataset import Record
from dental.labels.load import load_dataset
from dental.labels.split import load_split
from dental.outputs.chart_file import chart_to_dict
from dental.predict import Chart, Model
from dental.scoring.bootstrap import interval, percentage, resamplings
from dental.scoring.charts import compare
from dental.scoring.truth import Truth

CONFIG = "fast/bitewing"
LEAST_AGREEMENT, FEWEST = 85, 20  # Per cent, of at least this many teeth charted with a number or its twin.
KINDS = DIRECT, INDIRECT, ROOT_CANAL
RESTORED = 0.01  # The share of a tooth that a restoration must cover.


def held_out_charts(split: Path, out: Path, overrides: Sequence[str]) -> list[tuple[Record, Chart]]:
    real, *borrowed = to_plain(load_config(CONFIG))["data"]["train"]
    charted = []
    for number, fold in enumerate(load_split(split).folds):
        run, sources = out / f"fold{number}", [real | {"path": str(fold.train)}, *borrowed]
        if not is_finished(run):
            run_job(
                Job(CONFIG, [f"data.train={sources}", f"train.output_dir={run}", *overrides], resume=True)
            )
        model = Model(exported_run(run))
        charted += [(record, model.predict(record.image)) for record in load_dataset(fold.val).records]
    for record, chart in charted:
        write_json(out / "charts" / f"{Path(record.name).stem}.json", chart_to_dict(chart))
    return charted


def pasted(masks: Sequence[Patch], record: Record) -> np.ndarray:
    canvas = np.zeros((record.height, record.width), bool)
    for mask in masks:
        canvas[mask.window] |= mask.pixels
    return canvas


def ratios(record: Record, chart: Chart, truth: Truth) -> dict[str, tuple[float, float]]:
    """Each figure's numerator and denominator. Numbers are left aside, and findings count by their pixels."""
    plain = replace(
        record, annotations=[replace(a, name=TOOTH) for a in record.annotations if is_tooth(a.name)]
    )
    results = truth.results(record, chart.teeth, charted=True)
    teeth = compare(plain, next(filter(None, truth.charts(results)), []))
    counts = {
        "tooth F1": (2.0 * len(teeth.hits), float(teeth.labelled + teeth.charted)),
        "tooth Dice": (sum(2 * iou / (1 + iou) for iou in teeth.hits), len(teeth.hits)),
    }
    labelled = [(a.name, Patch.from_rle(record.rle(a))) for a in record.annotations if not a.ignored]
    sides = labelled, [(found.name, found.mask) for found in chart.restorations]

    def both(*kinds: str) -> list[np.ndarray]:
        return [pasted([mask for name, mask in side if name in kinds], record) for side in sides]

    def carriers(*kinds: str) -> list[np.ndarray]:
        masks = [mask for name, mask in labelled if is_tooth(name)]
        return [
            np.array([side[m.window][m.pixels].mean() > RESTORED for m in masks]) for side in both(*kinds)
        ]

    for kind in KINDS:
        (a, b), (has, found) = both(kind), carriers(kind)
        counts[f"{kind} Dice"] = 2 * (a & b).sum(), a.sum() + b.sum()
        counts[f"{kind} recall by tooth"] = (has & found).sum(), has.sum()
        counts[f"{kind} precision by tooth"] = (has & found).sum(), found.sum()
    has, found = carriers(DIRECT, INDIRECT)
    return counts | {"restored F1": (2 * (has & found).sum(), has.sum() + found.sum())}


def report(charted: list[tuple[Record, Chart]], source: str) -> None:
    labels = replace(load_dataset(source), records=[record for record, _ in charted])
    truth, weights = Truth(labels, [*NUMBERS, TOOTH]), resamplings(range(len(charted)))
    each = [ratios(record, chart, truth) for record, chart in charted]
    lowest = {}
    for name in each[0]:
        part, whole = (weights @ np.array([counts[name] for counts in each])).T
        figure, lowest[name], highest = interval(percentage(part, whole))
        print(
            f"{name}: {figure:.1f} ({lowest[name]:.1f}–{highest:.1f})"
            + f" of {whole[0]:.0f}" * ("by tooth" in name)
        )
    weak = [kind for kind in KINDS if not lowest[f"{kind} recall by tooth"] >= LEAST_RECALL]
    results = [r for record, chart in charted for r in truth.results(record, chart.teeth, charted=True)]
    pairs: Counter[tuple[str | None, str | None]] = Counter()
    wrong, flagged = [], [chart.needs_review for _, chart in charted]
    for comparison in map(compare, labels.records, truth.charts(results)):
        pairs += comparison.pairs
        wrong.append(
            any(None in pair or (TOOTH not in pair and pair[0] != pair[1]) for pair in comparison.pairs)
        )
    given = [(a, b) for a, b in pairs.elements() if a in NUMBERS and b in NUMBERS]
    rows, earned = [], []
    for name in sorted({min(b, mirror(b)) for _, b in given if b}):
        agree = [a == b for a, b in given if b in (name, mirror(name))]
        rows.append([f"{name}, {mirror(name)}", len(agree), 100 * np.mean(agree)])
        earned += [name, mirror(name)] * bool(
            len(agree) >= FEWEST and 100 * np.mean(agree) >= LEAST_AGREEMENT
        )
    print(tabulate(rows, ["Charted as", "Teeth", "Agree, %"], "github", floatfmt=".0f"))
    kept = [a == b for a, b in given if b in earned]
    print(f"Export with 'test.numbers=[{','.join(sorted(earned))}]' 'test.weak=[{','.join(weak)}]'.")
    numbered = sum(a in NUMBERS for a, _ in pairs.elements())
    print(f"Those number {len(kept)} of {numbered} teeth; {sum(kept)} agree.")
    print(f"{sum(wrong)} of {len(wrong)} charts have a tooth missed, extra or misnumbered.", end=" ")
    print(f"{sum(flagged)} are flagged, {np.logical_and(wrong, flagged).sum()} of those among them.")


def median_ms(records: Sequence[Record]) -> float:
    """From file to chart, with the shipped models."""
    model = Model()
    return 1000 * statistics.median(
        timeit(partial(model.predict, record.image), number=1) for record in records
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--split", type=Path, required=True, metavar="DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("opts", nargs="*", metavar="KEY=VALUE", help="for each fold's training")
    args = parser.parse_args()
    charted = held_out_charts(args.split, args.out, args.opts)
    report(charted, str(load_split(args.split).folds[0].train))
    print(f"The shipped model takes {median_ms([record for record, _ in charted]):.0f} ms a file.")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
