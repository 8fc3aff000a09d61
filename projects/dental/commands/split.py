"""`dental split`: make folds that keep each patient together."""

import argparse
from pathlib import Path

from dental.labels.coco import write_coco
from dental.labels.load import load_dataset
from dental.labels.options import add_label_options
from dental.labels.split import PROTOCOLS, make_split


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a label file, a labelled folder or a registered name")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where the split is saved")
    parser.add_argument(
        "--protocol",
        choices=PROTOCOLS,
        default="nine-to-one",
        help="nine-to-one (default): a tenth for testing, five folds in the rest; "
        "five-fold: a fifth for testing, four folds in the rest; "
        "cross-validation: five folds and no test set",
    )
    parser.add_argument("--folds", type=int, help="instead of the protocol's number of folds")
    parser.add_argument("--test-fraction", type=float, help="instead of the protocol's share for testing")
    parser.add_argument("--seed", type=int, default=0, help="(default: %(default)s)")
    parser.add_argument(
        "--coco",
        action="store_true",
        help="also write each part to DIR/coco/ for other tools, with file names in clear",
    )
    add_label_options(parser)


def run(args: argparse.Namespace) -> int:
    split = make_split(
        args.path,
        args.out,
        protocol=args.protocol,
        folds=args.folds,
        test_fraction=args.test_fraction,
        seed=args.seed,
        patients=args.patients,
        patient_pattern=args.patient_pattern,
        notation=args.notation,
        rename=dict(args.rename),
        unlabelled=args.unlabelled,
    )
    for name in split.sizes if args.coco else ():
        write_coco(load_dataset(args.out / f"{name}.json"), args.out / "coco" / f"{name}.json")
    if "test" in split.sizes:
        print(f"test: {split.sizes['test']} radiographs")
    for n, fold in enumerate(split.folds):
        print(f"fold {n}: {split.sizes[fold.train.stem]} train, {split.sizes[fold.val.stem]} val")
    print(*split.notes, sep="\n")
    print(f"Train on a fold with data.train={split.folds[0].train} data.val={split.folds[0].val}")
    return 0
