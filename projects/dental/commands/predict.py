"""`dental predict`: radiographs to tooth charts."""

import argparse
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

import cv2
from tqdm import tqdm

from dental.anatomy.chart import Chart
from dental.anatomy.notation import Notation
from dental.errors import DentalError
from dental.labels.options import add_patient_options
from dental.machine import MOST_THREADS, default_threads
from dental.outputs.listing import GROUPS, count_to_review, group_of
from dental.outputs.patients import find_patients
from dental.outputs.plan import COHORT, IDENTIFIED, PREVALENCE, REPORT, TABLE, plan
from dental.outputs.status import whole_jaws
from dental.predict.batch import Outcome, predict_batch
from dental.predict.model import Model

UNUSUAL: dict[str, Callable[[Chart], bool]] = {
    "with no teeth found": lambda chart: not chart.teeth and bool(chart.not_found),
    "with one jaw not assessed": lambda chart: (
        chart.modality != "bitewing" and len(whole_jaws(chart.not_assessed)) == 1
    ),
    "read turned": lambda chart: bool(chart.turned),
    "stored mirrored": lambda chart: chart.mirrored,
    "read as a negative": lambda chart: chart.negative,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="radiographs, or folders to search for them")
    add("--out", required=True, type=Path, metavar="DIR", help="where the charts and the report go")
    add(
        "--model",
        type=Path,
        metavar="MODEL.onnx|RUN_DIR",
        help="an exported model or a training run (default: the shipped model that suits each file)",
    )
    add("--notation", choices=get_args(Notation), default="fdi", help="how to number teeth (default: fdi)")
    add("--labelme", action="store_true", help="also write LabelMe files, to correct and train on")
    add("--dicom", action="store_true", help="also write DICOM files for a viewer; they name the patient")
    add_patient_options(parser, "a table by file or by patient, whose columns join radiographs.csv")
    add_speed_options(parser)


def add_speed_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--quick", action="store_true", help="look once instead of twice: faster, and less accurate")
    add("--threads", type=int, metavar="N", help=f"cores to use (default: all, up to {MOST_THREADS})")


def share_cores(asked: int | None, radiographs: int) -> tuple[int, int]:
    """How many radiographs at once, and the threads for each. Side by side, they use the cores better."""
    threads = default_threads() if asked is None else asked
    if threads < 1:
        raise DentalError(f"--threads is {threads}, and must be at least 1.")
    workers = min(threads, radiographs)
    cv2.setNumThreads(threads // workers)
    return workers, threads // workers


def run(args: argparse.Namespace) -> int:
    if args.dicom and not find_spec("highdicom"):
        raise DentalError(
            "--dicom needs highdicom. Install this package's `dicom` extra: pip install '.[dicom]'"
        )
    jobs = plan(args.inputs, args.out)
    total = sum(not job.skipped for job in jobs)
    workers, threads = share_cores(args.threads, total)
    patients = find_patients(jobs, args.patients, args.patient_pattern)
    model = load_model(args.model, threads, args.quick)
    earlier: list[Path] = []
    outcomes = predict_batch(
        model,
        jobs,
        args.out,
        notation=args.notation,
        labelme=args.labelme,
        dicom=args.dicom,
        patients=patients,
        workers=workers,
        on_earlier_report=earlier.append,
    )
    counts = _follow(outcomes, len(jobs))
    skipped = f", {len(jobs) - total} skipped" if total < len(jobs) else ""
    to_review, which = count_to_review(group for group in GROUPS for _ in range(counts[group]))
    which = which and f" ({which})"
    print(f"Charted {total - counts['failed']} of {total}{skipped}: {to_review} to review{which}.")
    if unusual := [f"{counts[words]} {words}" for words in UNUSUAL if counts[words]]:
        print(f"Among the charts: {', '.join(unusual)}.")
    if counts["kept"]:
        print(f"LabelMe files kept as they were, in case you corrected them: {counts['kept']}.")
    if counts["corrections"]:
        print(f"Corrected or reviewed charts, which the summaries follow: {counts['corrections']}.")
    for root in dict.fromkeys(job.root for job in jobs if job.root.number > 1):
        print(f"In the outputs, {root.label}/ stands for {root.folder}.")
    for report in earlier:
        print(f"The last run here had other radiographs. Its summaries are kept: {report}")
    for note in patients.notes:
        print(note)
    if counts["identified"]:
        print(
            f"DICOM files for {counts['identified']} of them are in {args.out / IDENTIFIED}. "
            "They identify the patients: take that folder out before you share the rest."
        )
    elif args.dicom and not counts["faults"]:
        print("No DICOM file was written, as no chart is of a DICOM file.")
    print(f"Tables: {TABLE}, {COHORT} and {PREVALENCE} in {args.out}")
    print(f"To correct the charts: dental review {shlex.quote(str(args.out))}")
    print(f"Report: {args.out / REPORT}")
    return 1 if counts["faults"] else 0


def load_model(path: Path | None, threads: int, quick: bool) -> Model:
    if path and path.is_dir():
        from dental.export.onnx_file import exported_run

        path = exported_run(path)
    return Model(path, threads, quick)


def _follow(outcomes: Iterable[Outcome], total: int) -> Counter[str]:
    """Show progress, name each bad file as it comes, and count what happened."""
    counts: Counter[str] = Counter()
    for outcome in tqdm(outcomes, total=total, unit=" radiographs", leave=False, disable=None):
        counts["kept"] += outcome.kept_labelme
        counts["corrections"] += outcome.kept_correction
        if outcome.job.skipped:
            tqdm.write(f"skipped: {outcome.job.source}: {outcome.job.skipped}.", file=sys.stderr)
        if outcome.failure:
            counts.update(faults=1, failed=outcome.chart is None)
            tqdm.write(f"error: {outcome.job.source}: {outcome.failure}", file=sys.stderr)
        if outcome.chart:
            counts["identified"] += outcome.identified
            counts[group_of(outcome.chart)] += 1
            if not outcome.chart.out_of_scope:
                counts.update(words for words, applies in UNUSUAL.items() if applies(outcome.chart))
    return counts
