"""predictions.coco.json: a COCO dataset whose annotations carry a score."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pycocotools import mask as coco_mask

from dental.anatomy.classes import is_tooth
from dental.labels.coco_writer import ROOT_KEY
from dental.outputs.spool import Spool, write_pieces

ALWAYS = "width", "height", "modality", "model", "needs_review", "out_of_scope", "reviewed", "corrected"
IF_SET = "not_assessed", "turned", "mirrored", "negative"


class CocoFile:
    """Ids are given last, so that any chart can be replaced."""

    def __init__(self, folder: Path, model: str, classes: Sequence[str], cleanup: ExitStack) -> None:
        self._model = model
        self._category_ids = {name: index for index, name in enumerate(classes, 1)}
        self._images: dict[int, str] = {}
        self._annotations = Spool(folder, cleanup)  # A line each.
        self._root: str | None = None  # Where a `file_name` starts, unless its image says otherwise.

    def put(self, number: int, origin: Mapping[str, Any], chart: Mapping[str, Any]) -> None:
        """Both are in the form of a chart's file, with masks encoded. `origin` names the radiograph."""
        image = {"file_name": origin.get("file_name", origin["file"])}
        image |= {key: chart.get(key) for key in ALWAYS} | {
            key: chart[key] for key in IF_SET if chart.get(key)
        }
        if chart.get("reviewed") and not chart["out_of_scope"]:
            image["model_labelled"] = False
        if origin.get("orientation", 1) != 1:
            upright = not (chart.get("turned") or chart.get("mirrored"))
            image.update(orientation=origin["orientation"], exif_applied=upright)
        self._root = self._root or origin.get(ROOT_KEY)
        if origin.get(ROOT_KEY) != self._root:
            image[ROOT_KEY] = origin.get(ROOT_KEY)
        if image["file_name"] != origin["file"]:
            image["dental_name"] = origin["file"]
        self._images[number] = json.dumps(image)
        self._annotations.put(
            number, "\n".join(map(self._annotation, chart["teeth"] + chart["restorations"]))
        )

    def remove(self, number: int) -> None:
        self._images.pop(number, None)

    def _annotation(self, found: Mapping[str, Any]) -> str:
        x0, y0, x1, y1 = found["box"]
        return json.dumps(
            {
                # Numbering may give a name that the model has no class for, such as a plain `tooth`.
                "category_id": self._category_ids.setdefault(found["name"], len(self._category_ids) + 1),
                "score": found["score"],
                "bbox": [x0, y0, round(x1 - x0, 2), round(y1 - y0, 2)],
                "area": int(coco_mask.area(found["mask"])),
                "iscrowd": 0,
                "segmentation": found["mask"],
                "outlined": found.get("outlined", True),
                **({} if is_tooth(found["name"]) else {"dental_teeth": found["teeth"]}),
            }
        )

    def write(self, path: Path) -> None:
        root = f'"{ROOT_KEY}": {json.dumps(self._root)},\n' if self._root else ""
        info = json.dumps(
            {"description": f"Model-labelled by {self._model} unless reviewed, for research use"}
        )
        categories = json.dumps([{"id": index, "name": name} for name, index in self._category_ids.items()])
        numbers, ids = sorted(self._images), itertools.count(1)
        annotations = (
            ",\n".join(f'{{"id": {next(ids)}, "image_id": {image_id}, {line[1:]}' for line in lines)
            for image_id, number in enumerate(numbers, 1)
            if (lines := self._annotations[number].splitlines())
        )
        write_pieces(
            path,
            [f'{{"info": {info},\n{root}"categories": {categories},\n"images": [\n'],
            _listed(f'{{"id": {image_id}, {self._images[n][1:]}' for image_id, n in enumerate(numbers, 1)),
            ['\n],\n"annotations": [\n'],
            _listed(annotations),
            ["\n]}\n"],
        )


def _listed(items: Iterable[str]) -> Iterator[str]:
    return (",\n" + item if position else item for position, item in enumerate(items))
