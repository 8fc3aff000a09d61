"""From what a user types to a dataset."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from dental.anatomy.notation import class_order
from dental.labels.dataset import Annotation, Dataset, Record


def load_dataset(
    source: str | Path, notation: str | None = None, rename: Mapping[str, str | None] | None = None
) -> Dataset:
    path = Path(source)
    if not path.exists():
        path = Path(os.environ["DETECTRON2_DATASETS"], *str(source).rsplit("_", 1)).with_suffix(".json")
    coco = json.loads(path.read_bytes())
    names = {c["id"]: c["name"] for c in coco["categories"]}
    folder = path.with_suffix("")
    records = {
        i["id"]: Record(i["id"], i["file_name"], folder / i["file_name"], i["width"], i["height"], [])
        for i in coco["images"]
    }
    for a in coco["annotations"]:
        records[a["image_id"]].annotations.append(Annotation(names[a["category_id"]], a["segmentation"]))
    classes = class_order(a.name for r in records.values() for a in r.annotations)
    return Dataset(str(source), list(records.values()), classes, {n: i for i, n in names.items()})
