"""RoI heads that number all the teeth of a radiograph together."""

from collections.abc import Sequence
from typing import Any

import torch
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.structures import Boxes, ImageList, Instances, pairwise_iou
from torch import Tensor, nn
from torch.nn import functional as F

from dental.modeling.mask_head import ToothMaskHead
from dental.modeling.pooling import grown, pooled_rows, shaken
from dental.modeling.proposals import giou_loss
from dental.modeling.relations import Relations
from dental.modeling.targets import Targets, class_loss, labelled_share
from dental.modeling.transfers import constant, flat_places, padded, upload

MATCH_IOU = 0.45


def worth_keeping(presence: Tensor, threshold: float) -> Tensor:
    """Indices at or above the threshold. Never none, because ONNX graphs mishandle empty batches."""
    return (presence >= presence.max().clamp(max=threshold)).nonzero()[:, 0]


def of_image(features: dict[str, Tensor], image: int) -> dict[str, Tensor]:
    return {name: maps[image : image + 1] for name, maps in features.items()}


def on_device(proposals: list[Instances], device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Their boxes, objectness logits and groups, each as (images, N, ...)."""
    fields = ((found.proposal_boxes.tensor, found.objectness_logits, found.groups) for found in proposals)
    boxes, logits, groups = (padded(rows, device) for rows in zip(*fields, strict=True))
    return boxes, logits, groups


def moved(transform: Box2BoxTransform, deltas: Tensor, boxes: Tensor) -> Tensor:
    """`apply_deltas` for (images, N, 4)."""
    return transform.apply_deltas(deltas.reshape(-1, 4), boxes.reshape(-1, 4)).view(
        int(boxes.shape[0]), -1, 4
    )


class ToothHeads(nn.Module):
    """Takes `CentreProposals`. Each becomes a token; the tokens attend to each other, and then each says
    whether it is the one proposal for its object, which class that is, and where its box lies.
    """

    def __init__(
        self,
        *,
        num_classes: int,
        num_teeth: int,
        channels: int,
        pools: Sequence[Any],
        mask_head: ToothMaskHead,
        width: int = 192,
        layers: int = 3,
        score_threshold: float = 0.05,
    ) -> None:
        """A pool has a `feature`, its `stride`, a `size` and how far to `grow` the box, rows first."""
        super().__init__()
        self.num_teeth, self.score_threshold = num_teeth, score_threshold
        self.pools = [(p["feature"], p["stride"], tuple(p["size"]), tuple(p["grow"])) for p in pools]
        cells = sum(rows * columns for _, _, (rows, columns), _ in self.pools)
        self.appearance = nn.Sequential(nn.Linear(cells * channels, width), nn.LayerNorm(width), nn.ReLU())
        self.place = nn.Sequential(nn.Linear(6, width), nn.ReLU(), nn.Linear(width, width))
        self.relations = Relations(width, layers)
        self.presence = nn.Linear(width, 1)
        self.cls_score = nn.Linear(width, num_classes)
        self.bbox_pred = nn.Linear(width, 4)
        nn.init.zeros_(self.bbox_pred.weight)
        nn.init.zeros_(self.bbox_pred.bias)
        self.box_transform = Box2BoxTransform(weights=(10, 10, 5, 5))
        self.mask_head = mask_head

    def forward(
        self,
        images: ImageList,
        features: dict[str, Tensor],
        proposals: list[Instances],
        targets: list[Targets] | None = None,
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        if targets:
            return [], self.losses(features, proposals, targets)
        return [self.detect(of_image(features, n), found) for n, found in enumerate(proposals)], {}

    def detect(self, features: dict[str, Tensor], found: Instances) -> Instances:
        """One image at a time: splitting a batch would fix the number of boxes in an export."""
        given = found.proposal_boxes.tensor, found.objectness_logits, found.groups
        presence, logits, boxes = (
            x[0] for x in self.classify(features, found.image_size, *(x[None] for x in given))
        )
        presence = presence.sigmoid()
        keep = worth_keeping(presence, self.score_threshold)
        scores = presence[keep, None] * logits[keep].softmax(1)
        masks, frames = self.mask_head(features, boxes[keep][None])
        result = Instances(found.image_size, pred_boxes=Boxes(boxes[keep]), class_scores=scores)
        result.pred_masks, result.mask_frames = masks.sigmoid()[:, None], frames[0]
        return result

    def classify(
        self,
        features: dict[str, Tensor],
        image_size: Sequence[int],
        boxes: Tensor,
        objectness: Tensor,
        groups: Tensor,
        real: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For (images, N) proposals: presence logits, class logits (images, N, classes) and better boxes."""
        pooled = [
            pooled_rows(features[name], grown(boxes, *grow), stride, size)
            for name, stride, size, grow in self.pools
        ]
        height, width = (int(side) for side in image_size)
        position = boxes / constant([width, height] * 2, boxes) * 4 - 2
        hints = torch.stack([objectness.sigmoid() * 4 - 2, groups.float()], 2)
        tokens = self.appearance(torch.cat(pooled, 2)) + self.place(torch.cat([position, hints], 2))
        tokens = self.relations(tokens.float(), boxes, real)
        refined = moved(self.box_transform, self.bbox_pred(tokens), boxes)
        return self.presence(tokens)[..., 0].float(), self.cls_score(tokens).float(), refined

    def overlaps(self, target: Instances, found: Instances) -> Tensor:
        """(objects, proposals) IoU, zero across groups."""
        same_group = (target.gt_classes >= self.num_teeth)[:, None] == found.groups
        return pairwise_iou(target.gt_boxes, found.proposal_boxes) * same_group

    def with_missed(self, found: Instances, target: Instances) -> Instances:
        """Add a weak, shaken proposal for each object that has none."""
        missed = target[self.overlaps(target, found).amax(1) < MATCH_IOU]
        boxes = shaken(missed.gt_boxes.tensor, 0.25)
        extra = Instances(found.image_size, proposal_boxes=Boxes(boxes))
        extra.objectness_logits = boxes.new_full((len(boxes),), -1.5)
        extra.groups = (missed.gt_classes >= self.num_teeth).long()
        extra.labelled_share = boxes.new_ones(len(boxes))
        return Instances.cat([found, extra])

    @torch.no_grad()
    def match(self, found: Instances, target: Instances) -> tuple[Tensor, Tensor, Tensor]:
        """The proposals that lie on an object, that object, and whether each is the best one for it."""
        overlap, owner = F.pad(self.overlaps(target, found), (0, 0, 0, 1)).max(0)
        hits = (overlap >= MATCH_IOU).nonzero()[:, 0]
        owner, merit = owner[hits], (overlap * found.objectness_logits.sigmoid())[hits]
        top = merit.new_zeros(len(target)).scatter_reduce(0, owner, merit, "amax")
        return hits, owner, merit == top[owner]

    def losses(
        self, features: dict[str, Tensor], proposals: list[Instances], targets: list[Targets]
    ) -> dict[str, Tensor]:
        device = self.presence.weight.device
        proposals = [self.with_missed(found, t.objects) for found, t in zip(proposals, targets, strict=True)]
        given = on_device(proposals, device)
        real = padded([torch.ones(len(found), dtype=torch.bool) for found in proposals], device)
        presence, logits, boxes = self.classify(features, proposals[0].image_size, *given, real)
        matches, wanted, mask_rows, mask_targets = [], [], [], []
        for found, labels in zip(proposals, targets, strict=True):
            target, nothing = labels.objects, torch.zeros(len(found))
            hits, owner, best = self.match(found, target)
            matches.append((hits, target.gt_classes[owner], target.gt_boxes.tensor[owner], best))
            ignored = labels.in_ignored(found.proposal_boxes).gather(1, found.groups[:, None])[:, 0]
            wanted.append(
                torch.stack(
                    [
                        nothing.index_fill(0, hits[best], 1),
                        nothing.index_fill(0, hits, 1),
                        1 - ignored.float(),
                    ],
                    1,
                )
            )
            drawn = best & target.gt_outlined[owner]
            mask_rows.append(hits[drawn])
            mask_targets.append(target[owner[drawn]])
        rows, *parts = zip(*matches, strict=True)
        (classes, truth, firsts), places = map(torch.cat, parts), flat_places(rows, real.shape[1], device)
        present, hit, judged = padded(wanted, device).unbind(2)
        counted = torch.maximum(hit, judged * labelled_share(logits, given[2], targets))
        sums = {
            "loss_presence": F.binary_cross_entropy_with_logits(presence, present, counted, reduction="sum"),
            "loss_cls": class_loss(logits.flatten(0, 1)[places], classes, targets[0].satisfies),
            "loss_box_reg": 2 * giou_loss(boxes.flatten(0, 1)[places], upload(truth, device)),
        }
        count = max(int(firsts.sum()), 5 * len(targets))
        mask_boxes = [own[chosen] for own, chosen in zip(boxes.detach().cpu(), mask_rows, strict=True)]
        losses = {name: total / count for name, total in sums.items()}
        return losses | {"loss_mask": self.mask_head.loss(features, mask_boxes, mask_targets)}
