"""`dental evaluate`: score models, another tool or a second reader on labelled radiographs."""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from dental.commands.predict import add_speed_options, load_model, share_cores
from dental.comparison import contenders
from dental.comparison.folder import check_folder, write_evaluation
from dental.comparison.scores import Scores
from dental.errors import DentalError
from dental.labels.audit.checks import check_before_training
from dental.labels.dataset import Dataset, Record
from dental.labels.load import load_dataset, narrowed
from dental.labels.options import add_label_options, add_naming_options
from dental.labels.parsing import some
from dental.labels.patients import patients_of
from dental.scoring.estimates import Sample

SHIPPED = "shipped"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "labels",
        metavar="LABELS",
        help="a label file, a labelled folder, a split's part or a registered name",
    )
    add("--out", required=True, type=Path, metavar="DIR", help="where the tables and plots go")
    add(
        "--model",
        action="append",
        default=[],
        metavar="MODEL.onnx|RUN_DIR|shipped",
        help="repeat it to compare others with the first (default: shipped, unless there is --against)",
    )
    add(
        "--against",
        action="append",
        default=[],
        metavar="PATH",
        help="another tool's predictions, or a second person's labels (repeatable)",
    )
    add("--images", metavar="GLOB", help="score only the radiographs with such a name, as in 'clinic-a/*'")
    add("--shared-only", action="store_true", help="score only the radiographs that --against has too")
    add(
        "--threshold",
        type=float,
        metavar="SCORE",
        help="what --against scores lower is not on its chart (default: 0.5 for a COCO results list, else 0)",
    )
    add_label_options(parser)
    add_naming_options(parser, "against-")
    add_speed_options(parser)


def _chosen(labels: Dataset, pattern: str) -> Dataset:
    def matches(name: str) -> bool:
        return fnmatch(name, pattern) or fnmatch(PurePosixPath(name).name, pattern)

    if not (records := [record for record in labels.records if matches(record.name)]):
        raise DentalError(f"--images {pattern} matches none of {some([r.name for r in labels.records])}.")
    return narrowed(labels, records)


def _shared(labels: Dataset, paired: dict[str, Record], source: str, asked: bool) -> Dataset:
    """Dropping a radiograph in silence would flatter a tool that found nothing on it."""
    if not (lacking := [record.name for record in labels.records if record.name not in paired]):
        return labels
    if not paired:
        raise DentalError(f"{source}: has no radiograph by the name of a labelled one, such as {lacking[0]}.")
    if not asked:
        raise DentalError(
            f"{source}: lacks {len(lacking)} of {len(labels.records)} radiographs: {some(lacking)}. "
            "If it was meant to cover only some, add --shared-only."
        )
    return narrowed(labels, [record for record in labels.records if record.name in paired])


def run(args: argparse.Namespace) -> int:
    check_folder(args.out)
    if args.threshold is not None and not (args.against and 0 <= args.threshold <= 1):
        raise DentalError("--threshold takes a score from 0 to 1, and applies to --against.")
    paths = args.model or [SHIPPED] * (not args.against)
    names = contenders.distinct_names([*paths, *args.against])
    labels = load_dataset(
        args.labels, args.notation, dict(args.rename), part="val", unlabelled=args.unlabelled
    )
    labels = _chosen(labels, args.images) if args.images else labels
    others = []
    for source in args.against:
        other, listed = contenders.read_other(
            source, labels, args.against_notation, dict(args.against_rename)
        )
        paired = contenders.partners(labels.records, other, source)
        labels = _shared(labels, paired, source, args.shared_only)
        threshold = contenders.RESULTS_THRESHOLD * listed if args.threshold is None else args.threshold
        others.append((other, paired, threshold))
    workers, threads = share_cores(args.threads, len(labels.records))
    models = [load_model(None if path == SHIPPED else Path(path), threads, args.quick) for path in paths]
    pictures = bool(models) or any(record.image.is_file() for record in labels.records)
    sample = Sample(patients_of(labels.records, args.patients, args.patient_pattern))
    for warning in check_before_training([], [labels], pictures):
        print(f"warning: {warning}", file=sys.stderr)

    scored = [
        Scores(contenders.charted_by(model, name, labels, workers), sample)
        for model, name in zip(models, names, strict=False)
    ]
    for (other, paired, threshold), name in zip(others, names[len(models) :], strict=True):
        scored.append(Scores(contenders.read_by(other, paired, name, labels, threshold), sample))
    print(write_evaluation(scored, args.out, pictures))
    print(f"\nThese tables, figures by tooth, plots and the worst cases are in {args.out}")
    return 0
