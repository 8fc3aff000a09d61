"""Detectron2's own RPN and RoI heads, exportable, and ending in one detection for each object.

Training is unchanged. Boxes and masks must be class-agnostic.
"""

from typing import Any

import torch
from detectron2.modeling import StandardROIHeads
from detectron2.modeling.proposal_generator import RPN
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor

from dental.modeling.proposals import nms_by_group
from dental.modeling.tooth_heads import worth_keeping


def select_objects(
    boxes: Tensor, scores: Tensor, found: Instances, num_teeth: int, predictor: Any
) -> Instances:
    """Suppress overlapping boxes among all teeth, whatever their numbers, and within each other class.

    `scores` is (N, classes + 1), background last. `predictor`, a `FastRCNNOutputLayers`, has the thresholds.
    """
    scores = scores[:, :-1].float()
    presence = scores.sum(1)
    keep = worth_keeping(presence, predictor.test_score_thresh)
    boxes, scores, presence = boxes[keep].float(), scores[keep], presence[keep]
    group = (scores.argmax(1) - num_teeth + 1).clamp(min=0)
    keep = nms_by_group(boxes, presence, group, predictor.test_nms_thresh)[: predictor.test_topk_per_image]
    # Every object reads the one class-agnostic mask.
    return Instances(
        found.image_size,
        pred_boxes=Boxes(boxes[keep]),
        class_scores=scores[keep],
        pred_classes=torch.zeros_like(keep),
    )


class ExportableRPN(RPN):
    """Outside training, `objectness_logits` holds probabilities, because ONNX's NMS drops negative scores."""

    def predict_proposals(
        self, anchors: list[Boxes], logits: list[Tensor], deltas: list[Tensor], image_sizes: Any
    ) -> list[Instances]:
        scores = logits if self.training else [level.float().sigmoid() for level in logits]
        return super().predict_proposals(anchors, scores, deltas, image_sizes)


class MaskRCNNHeads(StandardROIHeads):
    def __init__(self, *, num_teeth: int, **parts: Any) -> None:
        super().__init__(**parts)
        self.num_teeth = num_teeth

    def forward(
        self,
        images: ImageList,
        features: dict[str, Tensor],
        proposals: list[Instances],
        targets: list[Instances] | None = None,
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        if self.training:
            return super().forward(images, features, proposals, targets)
        return [
            self.detect({name: maps[image : image + 1] for name, maps in features.items()}, found)
            for image, found in enumerate(proposals)
        ], {}

    def detect(self, features: dict[str, Tensor], found: Instances) -> Instances:
        """One image at a time: splitting a batch would fix the number of boxes in an export."""
        predictor = self.box_predictor
        pooled = self.box_pooler([features[name] for name in self.box_in_features], [found.proposal_boxes])
        logits, deltas = predictor(self.box_head(pooled))
        boxes = Boxes(predictor.box2box_transform.apply_deltas(deltas, found.proposal_boxes.tensor))
        boxes.clip(found.image_size)
        result = select_objects(boxes.tensor, logits.float().softmax(1), found, self.num_teeth, predictor)
        pooled = self.mask_pooler([features[name] for name in self.mask_in_features], [result.pred_boxes])
        result.pred_masks = self.mask_head.layers(pooled).float().sigmoid()
        return result
