"""Fine-tuning that keeps what the starting model knew."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from detectron2.structures import Instances
from torch import Tensor, nn

from dental.anatomy.chart import Finding
from dental.anatomy.classes import describe, fits, is_tooth
from dental.charting.charts import chart_detections
from dental.charting.detections import detect_in_window
from dental.data.sample import Sample, Shape
from dental.data.targets import PatchMasks, to_instances
from dental.imaging.boxes import best_pairs, box_iou
from dental.imaging.masks import Patch
from dental.imaging.read import Radiograph
from dental.modeling.detector import ToothRCNN
from dental.modeling.inputs import prepared
from dental.modeling.targets import is_labelled

SAME_PLACE = 0.5  # The box overlap at which a label and the teacher's object are one.
SAME_FINDING = 0.3  # Enough for a label to take the place of the teacher's finding.


class Distillation(nn.Module):
    """Trains `student`, with `teacher`'s chart of each augmented picture wherever the labels are silent."""

    def __init__(self, student: ToothRCNN, teacher: ToothRCNN) -> None:
        super().__init__()
        self.student, self.teacher = student, teacher.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.teacher.eval()
        return self

    def forward(self, batched_inputs: list[dict[str, Any]]) -> dict[str, Tensor]:
        student, inputs = self.student, batched_inputs
        if student.learns(student.roi_heads):
            inputs = [prepared(given, student.spec, student.thing_classes) for given in inputs]
            inputs = [given if given.get("out_of_scope") else self.completed(given) for given in inputs]
        if self.teacher.spec.by_tooth and student.learns(student.finding_head):
            inputs = [self.with_findings(given) if "tooth_crops" in given else given for given in inputs]
        return student(inputs)

    def completed(self, given: dict[str, Any]) -> dict[str, Any]:
        """The input with the teacher's objects, numbers and outlines where it has none."""
        known, spec, objects = self.teacher.spec, self.student.spec, given["instances"]
        names = [spec.classes[index] for index in objects.gt_classes.tolist()]
        stated = given["labelled_classes"]
        silent = [name for name in known.classes if not is_labelled(name, stated)]
        vague = not objects.gt_outlined.all() or any(describe(name).covers for name in names)
        if not (silent or vague):
            return given
        view = given["image"][0].cpu().numpy()
        picture = Radiograph(view, *spec.size)
        detections = detect_in_window(self.teacher.run, known, picture)
        chart = chart_detections(detections, known, picture).chart
        objects = self.refined(objects, names, chart.findings)
        taken = [(name, box) for name, box in zip(names, objects.gt_boxes.tensor.tolist(), strict=True)]
        shapes = [
            Shape(found.name, _coverage(found), outlined=found.outlined)
            for found in chart.findings
            if found.name in silent and not _has_label(found, taken)
        ]
        added = to_instances(Sample(view, shapes), spec)
        return given | {"instances": Instances.cat([objects, added]), "labelled_classes": [*stated, *silent]}

    def refined(self, labels: Instances, names: list[str], charted: list[Finding]) -> Instances:
        """A copy in which a box takes the teacher's outline, and a plain `tooth` its number."""
        classes, masks, outlined = (
            labels.gt_classes.clone(),
            list(labels.gt_masks.patches),
            labels.gt_outlined.clone(),
        )
        overlaps = box_iou(labels.gt_boxes.tensor.numpy(), [found.box for found in charted])
        alike = np.array(
            [[_alike(name, found.name) or fits(found.name, name) for found in charted] for name in names]
        )
        for label, index in best_pairs(overlaps * (overlaps >= SAME_PLACE) * alike.reshape(overlaps.shape)):
            found = charted[index]
            if fits(found.name, names[label]):
                classes[label] = self.student.spec.classes.index(found.name)
            if found.outlined and not outlined[label]:
                masks[label], outlined[label] = _coverage(found), True
        changed = dict(gt_classes=classes, gt_masks=PatchMasks(masks), gt_outlined=outlined)
        return Instances(labels.image_size, **labels.get_fields() | changed)

    @torch.no_grad()
    def with_findings(self, given: dict[str, Any]) -> dict[str, Any]:
        """The input with the teacher's reading of each tooth crop, wherever its labels are unknown."""
        crops, known = given["tooth_crops"], self.teacher.spec
        if crops["has"].isfinite().all() and crops["masks"].isfinite().all():
            return given
        columns = [self.student.spec.by_tooth.index(name) for name in known.by_tooth]
        has, masks = (x.cpu() for x in self.teacher.read_teeth(crops["crops"].to(self.teacher.device)))
        masks[:, [name in known.boxed for name in known.by_tooth]] = torch.nan
        completed = {}
        for key, taught in (("has", has), ("masks", masks)):
            completed[key], labels = crops[key].clone(), crops[key][:, columns]
            completed[key][:, columns] = torch.where(labels.isnan(), taught, labels)
        return given | {"tooth_crops": crops | completed}


def _coverage(found: Finding) -> Patch:
    return replace(found.mask, pixels=found.mask.pixels.astype(np.float32))


def _alike(label: str, found: str) -> bool:
    return fits(label, found) or (is_tooth(label) and is_tooth(found))


def _has_label(found: Finding, labels: list[tuple[str, Any]]) -> bool:
    """Whether a label of the same sort lies there already, under this name or another."""
    overlap = box_iou(found.box, [box for name, box in labels if _alike(name, found.name)]).max(initial=0)
    return bool(overlap >= (SAME_PLACE if is_tooth(found.name) else SAME_FINDING))
