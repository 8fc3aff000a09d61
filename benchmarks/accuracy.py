"""The model card's figures: what `dental predict` charts, with 95% intervals over radiographs.

./run python benchmarks/accuracy.py ufba425_val [MORE ...] [--model MODEL.onnx] [--decline FOLDER]
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from dental.anatomy.chart import Chart, Finding
from dental.anatomy.notation import PERMANENT, ROWS
from dental.charting.layout import read_finely
from dental.imaging.read import find_radiographs
from dental.labels.audit.quadrants import renumber
from dental.labels.coco import write_coco
from dental.labels.dataset import Dataset
from dental.labels.load import load_dataset
from dental.outputs.listing import Entry
from dental.predict import Model
from dental.scoring.bootstrap import interval, resamplings
from dental.scoring.charts import compare, labelled_teeth
from dental.scoring.figures import score
from dental.scoring.findings import finding_figures
from dental.scoring.truth import Result, Truth

FIGURES = {"box AP": "box_ap", "mask AP": "mask_ap", "tooth F1": "tooth_f1", "exact charts": "exact_charts"}


def teeth_results(truth: Truth, charted: Sequence[Sequence[Finding]]) -> list[Result]:
    pairs = zip(truth.records, charted, strict=True)
    return [result for record, teeth in pairs for result in truth.results(record, teeth, charted=True)]


def teeth_figures(
    labels: Dataset, charted: Sequence[Sequence[Finding]]
) -> dict[str, tuple[float, float, float]]:
    truth = Truth(labels, PERMANENT)
    figures = score(truth, teeth_results(truth, charted), resamplings(range(len(charted))))["teeth"]
    return {name: interval(figures[key]) for name, key in FIGURES.items() if key in figures}


def error_kind(labelled: str | None, charted: str | None) -> str:
    if labelled is None or charted is None:
        return "missed, or outlined too differently" if labelled else "extra, or outlined too differently"
    if not any(
        labelled in row and charted in row and abs(row.index(labelled) - row.index(charted)) == 1
        for row in ROWS
    ):
        return "another number"
    return "molar off by one" if labelled[1] in "678" else "other tooth off by one"


def report_findings(charts: Sequence[Chart], truth: Truth) -> None:
    results = teeth_results(truth, [chart.findings for chart in charts])
    figures = finding_figures(truth, truth.charts(results), resamplings(range(len(charts))))
    for name in truth.findings:
        print("  {} F1 {:.1f} ({:.1f} to {:.1f})".format(name, *interval(figures[f"F1-{name}"])))


def report(model: Model, labels: Dataset) -> None:
    charts = [model.chart(read_finely(record.read, model.spec.reading_size)) for record in labels.records]
    truth, teeth = Truth(labels, PERMANENT), [chart.teeth for chart in charts]
    print(f"{labels.source}, {len(charts)} radiographs")
    for name, values in teeth_figures(labels, teeth).items():
        print("  {} {:.1f} ({:.1f} to {:.1f})".format(name, *values))
    comparisons = list(map(compare, truth.records, truth.charts(teeth_results(truth, teeth))))
    for title, right in (("wrong", False), ("right", True)):
        flags = [chart.needs_review for chart, c in zip(charts, comparisons, strict=True) if c.exact == right]
        print(f"  flagged for review: {sum(flags)} of {len(flags)} {title} charts")
    clear = [n for n, chart in enumerate(charts) if not chart.needs_review]
    listed = sum(
        {t.name for t in teeth[n]} == {a.name for a in labelled_teeth(truth.records[n])} for n in clear
    )
    exact = sum(comparisons[n].exact for n in clear)
    print(f"  need no review: {len(clear)}; of those, {listed} list the right teeth and {exact} are exact")
    order = sorted(range(len(charts)), key=lambda n: Entry.charted("", "", "", charts[n]).rank)
    wrong = [max(c.labelled, c.charted) - len(c.hits) for c in map(comparisons.__getitem__, order)]
    quarter, half = (sum(wrong[: len(order) // parts]) for parts in (4, 2))
    print(
        f"  of {sum(wrong)} wrong teeth, `dental review` shows {quarter} in its first quarter, {half} in half"
    )
    if labels.by_tooth:
        report_findings(charts, Truth(labels, model.classes))
    print(f"  declined: {sum(bool(chart.out_of_scope) for chart in charts)}")
    errors = Counter(
        error_kind(*pair) for c in comparisons for pair in c.pairs.elements() if pair[0] != pair[1]
    )
    print("  errors:", "; ".join(f"{count} {kind}" for kind, count in errors.most_common()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labels", nargs="*", metavar="PATH")
    parser.add_argument("--model", type=Path)
    parser.add_argument(
        "--decline",
        nargs="+",
        type=Path,
        default=[],
        help="pictures or folders, to count how many are declined",
    )
    parser.add_argument(
        "--save-mended",
        type=Path,
        metavar="FILE.json",
        help="first put swapped quadrants right, and save that",
    )
    parser.add_argument("--quick", action="store_true", help="without test-time augmentation")
    args = parser.parse_args()
    chosen = Model(args.model, quick=args.quick)
    for source in args.labels:
        dataset = load_dataset(source)
        if args.save_mended:
            print(renumber(dataset))
            write_coco(dataset, args.save_mended)
        report(chosen, dataset)
    if args.decline:
        paths = [
            path
            for given in args.decline
            for path in (find_radiographs(given) if given.is_dir() else [given])
        ]
        found = [chosen.predict(path) for path in paths]
        declined, flagged = (
            sum(bool(chart.out_of_scope) for chart in found),
            sum(chart.needs_review for chart in found),
        )
        print(f"Of {len(found)} pictures, {declined} were declined and {flagged} flagged for review")
