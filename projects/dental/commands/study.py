"""`dental study`."""

import argparse
from pathlib import Path

from dental.engine.launch import Cluster
from dental.studies.study import Study, carry_out
from dental.studies.tables import patients_of, write_tables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("config", metavar="STUDY_CONFIG", help="a file, or a shipped name such as studies/co_mask_ablation")
    add(
        "opts",
        nargs="*",
        metavar="KEY=VALUE",
        help="study.* for the study, pretrain.* for pre-training, the rest for detectors",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="run again with the same folder to resume")
    add(
        "--split",
        type=Path,
        metavar="DIR",
        help="folds from `dental split`; or give data.train=PATH data.val=PATH",
    )
    add("--num-gpus", type=int, help="for each run; without any, CPU processes")


def run(args: argparse.Namespace) -> int:
    study = Study(args.config, args.out, args.opts, args.split, Cluster(args.num_gpus))
    runs = study.plan()
    named = study.settings.get("patients"), study.settings.patient_pattern
    patients = {run.fold.test: patients_of(run.labels.records, *named) for run in runs}
    carry_out(runs)
    print(write_tables(runs, args.out, patients))
    print(f"Tables and a plot are in {args.out}")
    return 0
