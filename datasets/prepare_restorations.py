"""UFBA-425 with outlined restorations, for studies/pretraining. Run outline_panoramics.py first.

    python datasets/prepare_restorations.py --out datasets/restorations

The teeth are UFBA-425's own. The restorations are model-labelled: in train.json they follow the readings, and
in val.json the shipped model's charts. They are objects to detect, as in the panoramic paper, and not
findings to read by tooth.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from outline_panoramics import CREDIT, findings, with_findings

from dental.anatomy.classes import DIRECT, INDIRECT, ROOT_CANAL, class_order, is_tooth
from dental.errors import exit_status
from dental.labels.coco import write_coco
from dental.labels.dataset import Annotation, Dataset, Record
from dental.labels.load import load_dataset
from dental.predict import Model

KINDS = DIRECT, INDIRECT, ROOT_CANAL


def with_restorations(record: Record, model: Model) -> Record:
    chart = model.predict(record.image)
    read = [
        Annotation(
            tooth.name,
            tooth.mask.to_rle(record.width, record.height),
            has=frozenset(f.name for f in chart.findings if f.name in KINDS and tooth.name in f.teeth),
        )
        for tooth in chart.teeth
    ]
    teeth = with_findings(record.annotations, read, KINDS)
    return replace(record, annotations=[*teeth, *findings(record, teeth, [])])


def write(dataset: Dataset, records: Sequence[Record], path: Path) -> None:
    def objects(record: Record) -> list[Annotation]:
        kept = (a for a in record.annotations if is_tooth(a.name) or a.name in KINDS)
        return [replace(a, has=frozenset(), unsure=frozenset()) for a in kept if a.box[2] > a.box[0]]

    records = [replace(record, annotations=objects(record)) for record in records]
    names = [a.name for record in records for a in record.annotations]
    outlined = replace(dataset, records=records, classes=class_order(names), by_tooth=[], category_ids={})
    write_coco(outlined, path, {"description": CREDIT})
    print(f"{path.name}: {len(records)} radiographs; " + ", ".join(f"{names.count(k)} {k}" for k in KINDS))


def build(out: Path) -> int:
    train, val, model = load_dataset("outlined_ufba"), load_dataset("ufba425_val"), Model()
    write(train, train.records, out / "train.json")
    write(val, [with_restorations(record, model) for record in val.records], out / "val.json")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    args = parser.parse_args(arguments)
    return exit_status(lambda: build(args.out))


if __name__ == "__main__":
    sys.exit(main())
