"""Detectron2's own RPN and RoI heads, exportable, and ending in one detection for each object.

They train as Detectron2's do, but on `Targets`: what the labels leave open is not background.
Boxes and masks must be class-agnostic.
"""

from typing import Any

import torch
from detectron2.modeling import StandardROIHeads
from detectron2.modeling.proposal_generator import RPN
from detectron2.structures import Boxes, ImageList, Instances, pairwise_ioa
from torch import Tensor
from torch.nn import functional as F

from dental.modeling.proposals import nms_by_group
from dental.modeling.targets import EXCLUDED, Targets
from dental.modeling.tooth_heads import of_image, worth_keeping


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


def open_logits(logits: Tensor, proposals: list[Instances], targets: list[Targets]) -> Tensor:
    """(N, classes + 1) logits whose plain cross-entropy asks for no more than the labels say.

    A background proposal is not compared with the classes that may be there unlabelled. The classes that
    satisfy a label, as all numbers do `tooth`, are pooled into the label's own.
    """
    unknown = torch.cat(
        [
            ~target.labelled | target.in_ignored(found.proposal_boxes)[:, target.groups]
            for found, target in zip(proposals, targets, strict=True)
        ]
    )
    classes, count = torch.cat([found.gt_classes for found in proposals]), logits.shape[1]
    background = (classes == count - 1)[:, None]
    own = F.one_hot(classes, count).bool()
    right = F.pad(targets[0].satisfies, (0, 1, 0, 1))[classes] | own
    pooled = logits.float().masked_fill(~right, EXCLUDED).logsumexp(1, keepdim=True)
    rivals = logits.float().masked_fill(right | (background & F.pad(unknown, (0, 1))), EXCLUDED)
    return torch.where(own, pooled, rivals)


class ExportableRPN(RPN):
    """Outside training, `objectness_logits` holds probabilities, because ONNX's NMS drops negative scores."""

    @torch.no_grad()
    def label_and_sample_anchors(
        self, anchors: list[Boxes], targets: list[Targets]
    ) -> tuple[list[Tensor], ...]:
        """Drops the negatives that may lie on an unlabelled object: any, if teeth are not labelled, and else
        those within a tooth, if some finding is not.
        """
        targets = [target.to(anchors[0].device) for target in targets]
        labels, boxes = super().label_and_sample_anchors(anchors, [target.objects for target in targets])
        everywhere = Boxes.cat(anchors)
        for label, target in zip(labels, targets, strict=True):
            negatives = (label == 0).nonzero()[:, 0]
            teeth = target.objects.gt_boxes[target.groups[target.objects.gt_classes] == 0]
            in_tooth = (pairwise_ioa(teeth, everywhere[negatives]) > 0.5).any(0)
            open_teeth, open_findings = ((~target.labelled & (target.groups == n)).any() for n in range(2))
            unknown = (
                target.in_ignored(everywhere[negatives]).any(1) | open_teeth | (open_findings & in_tooth)
            )
            label[negatives[unknown]] = -1
        return labels, boxes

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
        targets: list[Targets] | None = None,
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        if targets:
            targets = [target.to(images.device) for target in targets]
            proposals = self.label_and_sample_proposals(proposals, [target.objects for target in targets])
            drawn = [found[found.gt_outlined] if found.has("gt_outlined") else found for found in proposals]
            return [], self.box_losses(features, proposals, targets) | self._forward_mask(features, drawn)
        return [self.detect(of_image(features, n), found) for n, found in enumerate(proposals)], {}

    def box_losses(
        self, features: dict[str, Tensor], proposals: list[Instances], targets: list[Targets]
    ) -> dict[str, Tensor]:
        maps, boxes = [features[name] for name in self.box_in_features], [p.proposal_boxes for p in proposals]
        logits, deltas = self.box_predictor(self.box_head(self.box_pooler(maps, boxes)))
        return self.box_predictor.losses((open_logits(logits, proposals, targets), deltas), proposals)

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
