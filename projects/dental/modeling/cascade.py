"""Cascade R-CNN heads: Detectron2's own, as in the paper, and a narrow cascade sized for teeth."""

from collections.abc import Sequence
from typing import Any

import torch
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.modeling.roi_heads import CascadeROIHeads
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import get_event_storage
from torch import Tensor, nn
from torch.nn import functional as F

from dental.modeling.pooling import grown, pooled_rows
from dental.modeling.proposals import giou_loss, nms_by_group
from dental.modeling.rcnn_heads import MaskRCNNHeads, open_logits, select_objects
from dental.modeling.targets import Targets
from dental.modeling.tooth_heads import ToothHeads, moved, on_device
from dental.modeling.transfers import flat_places, padded, upload


class CascadeHeads(MaskRCNNHeads, CascadeROIHeads):
    """Trains as Detectron2's cascade does, and ends in one detection for each object, not each class."""

    def box_losses(
        self, features: dict[str, Tensor], proposals: list[Instances], targets: list[Targets]
    ) -> dict[str, Tensor]:
        maps, losses = [features[name] for name in self.box_in_features], dict[str, Tensor]()
        for stage, predictor in enumerate(self.box_predictor):
            if stage:
                proposals = self._match_and_label_boxes(proposals, stage, [t.objects for t in targets])
            logits, deltas = self._run_stage(maps, proposals, stage)
            with get_event_storage().name_scope(f"stage{stage}"):
                own = predictor.losses((open_logits(logits, proposals, targets), deltas), proposals)
            losses |= {f"{name}_stage{stage}": loss for name, loss in own.items()}
            boxes = predictor.predict_boxes((logits, deltas), proposals)
            proposals = self._create_proposals_from_boxes(boxes, [found.image_size for found in proposals])
        return losses

    def detect(self, features: dict[str, Tensor], found: Instances) -> Instances:
        """One image's objects, with the last stage's boxes and the mean of all stages' scores."""
        boxes, scores = found.proposal_boxes, []
        for head, predictor in zip(self.box_head, self.box_predictor, strict=True):
            pooled = self.box_pooler([features[name] for name in self.box_in_features], [boxes])
            logits, deltas = predictor(head(pooled))
            scores.append(logits.float().softmax(1))
            boxes = Boxes(predictor.box2box_transform.apply_deltas(deltas, boxes.tensor))
            boxes.clip(found.image_size)
        result = select_objects(boxes.tensor, torch.stack(scores).mean(0), found, self.num_teeth, predictor)
        pooled = self.mask_pooler([features[name] for name in self.mask_in_features], [result.pred_boxes])
        result.pred_masks = self.mask_head.layers(pooled).float().sigmoid()
        return result


class NarrowStage(nn.Module):
    """Moves each box nearer to its object, and revises the belief that it overlaps one by `iou`."""

    def __init__(
        self,
        *,
        channels: int,
        iou: float,
        weights: Sequence[float],
        in_feature: str = "p3",
        stride: int = 8,
        size: Sequence[int] = (8, 4),
        margin: float = 1.4,
        width: int = 96,
    ) -> None:
        """`weights` are those of `Box2BoxTransform`; `size` is the pooled rows and columns."""
        super().__init__()
        self.iou, self.in_feature, self.stride = iou, in_feature, stride
        self.size, self.margin = tuple(size), margin
        self.hidden = nn.Sequential(
            nn.Linear(size[0] * size[1] * channels, width), nn.LayerNorm(width), nn.ReLU()
        )
        self.predictor = nn.Linear(width, 5)
        nn.init.zeros_(self.predictor.weight)
        nn.init.zeros_(self.predictor.bias)
        self.box_transform = Box2BoxTransform(weights=tuple(weights))

    def forward(self, features: dict[str, Tensor], boxes: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        """New (images, N, 4) boxes and (images, N) objectness logits."""
        frames = grown(boxes, self.margin, self.margin)
        pooled = pooled_rows(features[self.in_feature], frames, self.stride, self.size)
        output = self.predictor(self.hidden(pooled)).float()
        return moved(self.box_transform, output[..., :4], boxes), logits + output[..., 4]

    def losses(
        self,
        boxes: Tensor,
        logits: Tensor,
        proposals: list[Instances],
        overlaps: list[Tensor],
        targets: list[Targets],
    ) -> tuple[Tensor, Tensor]:
        """Summed objectness and box losses. `overlaps` are (objects, proposals), before the move."""
        wanted, rows, truth, device = [], [], [], boxes.device
        for found, own, labels in zip(proposals, overlaps, targets, strict=True):
            overlap, owner = F.pad(own, (0, 0, 0, 1)).max(0)
            hits = overlap >= self.iou
            ignored = labels.in_ignored(found.proposal_boxes).gather(1, found.groups[:, None])[:, 0]
            wanted.append(
                torch.stack([hits.float(), torch.where(hits, 1, found.labelled_share * ~ignored)], 1)
            )
            rows.append(hits.nonzero()[:, 0])
            truth.append(labels.objects.gt_boxes.tensor[owner[hits]])
        positive, counted = padded(wanted, device).unbind(2)
        objectness = F.binary_cross_entropy_with_logits(logits, positive, counted, reduction="sum")
        matched = boxes.flatten(0, 1)[flat_places(rows, boxes.shape[1], device)]
        return 0.25 * objectness, giou_loss(matched, upload(torch.cat(truth), device))


def _at(found: Instances, boxes: Tensor, logits: Tensor) -> Instances:
    fields = dict(proposal_boxes=Boxes(boxes), objectness_logits=logits)
    return Instances(found.image_size, **found.get_fields() | fields)


class ToothCascade(ToothHeads):
    """Narrow stages refine the proposals in turn. `ToothHeads` is the last stage, and numbers the teeth."""

    def __init__(self, *, stages: Sequence[NarrowStage], nms_threshold: float = 0.7, **last: Any) -> None:
        super().__init__(**last)
        self.stages: Any = nn.ModuleList(stages)
        self.nms_threshold = nms_threshold

    def detect(self, features: dict[str, Tensor], found: Instances) -> Instances:
        boxes, logits = found.proposal_boxes.tensor[None], found.objectness_logits[None]
        for stage in self.stages:
            boxes, logits = stage(features, boxes, logits)
        return super().detect(features, self.without_repeats(_at(found, boxes[0], logits[0])))

    def losses(
        self, features: dict[str, Tensor], proposals: list[Instances], targets: list[Targets]
    ) -> dict[str, Tensor]:
        losses, count = {}, max(sum(len(t.objects) for t in targets), 5 * len(targets))
        for number, stage in enumerate(self.stages):
            boxes, logits = stage(features, *on_device(proposals, self.presence.weight.device)[:2])
            overlaps = [self.overlaps(t.objects, found) for t, found in zip(targets, proposals, strict=True)]
            sums = stage.losses(boxes, logits, proposals, overlaps, targets)
            losses[f"loss_objectness_stage{number}"], losses[f"loss_box_reg_stage{number}"] = (
                s / count for s in sums
            )
            seen = torch.cat([boxes, logits[..., None]], 2).detach().cpu()
            proposals = [
                _at(found, own[: len(found), :4], own[: len(found), 4])
                for found, own in zip(proposals, seen, strict=True)
            ]
        return losses | super().losses(features, list(map(self.without_repeats, proposals)), targets)

    def without_repeats(self, found: Instances) -> Instances:
        """Drop the proposals that have moved onto a better one of their group."""
        boxes, scores = found.proposal_boxes.tensor, found.objectness_logits.sigmoid()
        return found[nms_by_group(boxes, scores, found.groups, self.nms_threshold)]
