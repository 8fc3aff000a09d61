"""`dental study`."""

import argparse
from pathlib import Path

from dental.engine.launch import Cluster
from dental.labels.patients import patients_of
from dental.studies.gather import gather
from dental.studies.study import Study, carry_out
from dental.studies.tables import write_results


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
    table, pattern = study.settings.get("patients"), study.settings.patient_pattern
    named = Path(table) if table else None, pattern
    own = {run.labels[0].source: run.labels[0].records for run in runs}
    patients = {source: patients_of(records, *named) for source, records in own.items()}
    patients |= {other.source: patients_of(other.records, None, None) for other in runs[0].labels[1:]}
    carry_out(runs)
    print(write_results(gather(runs, patients), args.out))
    print(f"Tables and plots are in {args.out}")
    return 0
