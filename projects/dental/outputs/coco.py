"""predictions.coco.json: a COCO dataset whose annotations carry a score."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pycocotools import mask as coco_mask

from dental.labels.coco_writer import ROOT_KEY
from dental.outputs.plan import Job
from dental.outputs.roots import Root
from dental.outputs.spool import Spool, write_pieces


class CocoFile:
    def __init__(self, path: Path, model: str, classes: Sequence[str], cleanup: ExitStack) -> None:
        self._path, self._model = path, model
        self._category_ids = {name: index for index, name in enumerate(classes, 1)}
        self._images = Spool(path.parent, cleanup, ",\n")
        self._annotations = Spool(path.parent, cleanup, ",\n")
        self._references: dict[Root, str] = {}

    def add(self, job: Job, chart: Mapping[str, Any]) -> None:
        """Add a chart in the form of its JSON file, whose masks are encoded already."""
        image_id = self._images.count + 1
        facts = {
            key: chart[key]
            for key in ("width", "height", "modality", "model", "needs_review", "out_of_scope")
        }
        facts |= {key: chart[key] for key in ("not_assessed", "turned", "mirrored", "negative") if chart[key]}
        if chart["orientation"] != 1:
            facts.update(
                orientation=chart["orientation"], exif_applied=not (chart["turned"] or chart["mirrored"])
            )
        if job.root not in self._references:
            self._references[job.root] = job.root.reference(self._path.parent)
        if self._references[job.root] != self._shared_root():
            facts[ROOT_KEY] = self._references[job.root]
        if (file_name := job.source.relative_to(job.root.base).as_posix()) != job.name:
            facts["dental_name"] = job.name
        self._images.add(json.dumps({"id": image_id, "file_name": file_name, **facts}))
        for found in chart["teeth"] + chart["restorations"]:
            x0, y0, x1, y1 = found["box"]
            annotation = {
                "id": self._annotations.count + 1,
                "image_id": image_id,
                # Numbering may give a name that the model has no class for, such as a plain `tooth`.
                "category_id": self._category_ids.setdefault(found["name"], len(self._category_ids) + 1),
                "score": found["score"],
                "bbox": [x0, y0, round(x1 - x0, 2), round(y1 - y0, 2)],
                "area": int(coco_mask.area(found["mask"])),
                "iscrowd": 0,
                "segmentation": found["mask"],
                "outlined": found["outlined"],
            }
            self._annotations.add(json.dumps(annotation))

    def _shared_root(self) -> str | None:
        """The folder that a `file_name` starts from, unless its image says otherwise."""
        return next(iter(self._references.values()), None)

    def write(self) -> None:
        root = f'"{ROOT_KEY}": {json.dumps(self._shared_root())},\n' if self._references else ""
        info = json.dumps({"description": f"Model-labelled by {self._model}, for research use"})
        categories = json.dumps([{"id": index, "name": name} for name, index in self._category_ids.items()])
        write_pieces(
            self._path,
            [f'{{"info": {info},\n{root}"categories": {categories},\n"images": [\n'],
            self._images,
            ['\n],\n"annotations": [\n'],
            self._annotations,
            ["\n]}\n"],
        )
