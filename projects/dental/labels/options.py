"""The command-line options of the commands that read labels."""

import argparse
from pathlib import Path

from dental.labels.notations import NOTATIONS


def _renaming(rule: str) -> tuple[str, str | None]:
    old, equals, new = rule.rpartition("=")
    if not equals or not old.strip():
        raise argparse.ArgumentTypeError(f"write OLD=NEW, or OLD= to drop a class, not {rule!r}")
    return old.strip(), new.strip() or None


def add_naming_options(parser: argparse.ArgumentParser, prefix: str = "") -> None:
    """With a prefix, they are for the labels of the option of that name."""
    whose = f"--{prefix[:-1]}" if prefix else "the labels"
    parser.add_argument(
        f"--{prefix}notation", choices=NOTATIONS, help=f"of {whose}, where the numbers fit both"
    )
    parser.add_argument(
        f"--{prefix}rename",
        type=_renaming,
        action="append",
        default=[],
        metavar="OLD=NEW",
        help=f"rename or merge a class of {whose}; OLD= drops it (repeatable)",
    )


def add_patient_options(parser: argparse.ArgumentParser, table: str) -> None:
    parser.add_argument("--patients", type=Path, metavar="CSV", help=table)
    parser.add_argument(
        "--patient-pattern",
        metavar="REGEX",
        help=r"finds the patient in each file's name, such as '^(\d+)_'",
    )


def add_label_options(parser: argparse.ArgumentParser) -> None:
    add_naming_options(parser)
    parser.add_argument(
        "--unlabelled",
        choices=("absent", "unknown"),
        help="absent: every object has its label, however few; unknown: partly labelled on purpose",
    )
    add_patient_options(parser, "a table with the columns file and patient")
