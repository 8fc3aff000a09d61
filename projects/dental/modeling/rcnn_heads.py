"""Detectron2's own RoI heads, ending in one detection for each object instead of one for each class.

Training is unchanged. Boxes and masks must be class-agnostic.
"""

from typing import Any

import torch
from detectron2.modeling import StandardROIHeads
from detectron2.structures import Boxes, Instances
from torch import Tensor
from torchvision.ops import nms

from dental.modeling.tooth_heads import worth_keeping


def select_objects(
    boxes: Tensor, scores: Tensor, found: Instances, num_teeth: int, predictor: Any
) -> Instances:
    """Suppress overlapping boxes among all teeth, whatever their numbers, and within each other class.

    `scores` is (N, classes + 1), background last. `predictor` is a `FastRCNNOutputLayers`, for its thresholds.
    """
    scores = scores[:, :-1].float()
    presence = scores.sum(1)
    keep = worth_keeping(presence, predictor.test_score_thresh)
    boxes, scores, presence = boxes[keep].float(), scores[keep], presence[keep]
    group = (scores.argmax(1) - num_teeth + 1).clamp(min=0)
    apart = boxes + group[:, None] * (boxes.max() - boxes.min() + 1)
    keep = nms(apart, presence, predictor.test_nms_thresh)[: predictor.test_topk_per_image]
    # Every object reads the one class-agnostic mask.
    return Instances(
        found.image_size,
        pred_boxes=Boxes(boxes[keep]),
        class_scores=scores[keep],
        pred_classes=torch.zeros_like(keep),
    )


class MaskRCNNHeads(StandardROIHeads):
    def __init__(self, *, num_teeth: int, **parts: Any) -> None:
        super().__init__(**parts)
        self.num_teeth = num_teeth

    def _forward_box(self, features: dict[str, Tensor], proposals: list[Instances]) -> Any:
        if self.training:
            return super()._forward_box(features, proposals)
        pooled = self.box_pooler(
            [features[name] for name in self.box_in_features], [p.proposal_boxes for p in proposals]
        )
        predictor = self.box_predictor
        predictions = predictor(self.box_head(pooled))
        outputs = (
            predictor.predict_boxes(predictions, proposals),
            predictor.predict_probs(predictions, proposals),
        )
        return [
            select_objects(*one, self.num_teeth, predictor) for one in zip(*outputs, proposals, strict=True)
        ]
