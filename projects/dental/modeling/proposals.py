"""Proposals from one pyramid level, without anchors: about one for each tooth."""

import torch
from detectron2.structures import Boxes, ImageList, Instances
from fvcore.nn import giou_loss
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_convert, nms


def paired_iou(a: Tensor, b: Tensor) -> Tensor:
    shared = (torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])).clamp(min=0).prod(1)
    return shared / ((a[:, 2:] - a[:, :2]).prod(1) + (b[:, 2:] - b[:, :2]).prod(1) - shared)


def nms_by_group(boxes: Tensor, scores: Tensor, groups: Tensor, threshold: float) -> Tensor:
    """NMS within each group, in a form that exports: the groups are moved apart."""
    return nms(boxes + groups[:, None] * (boxes.max() - boxes.min() + 1), scores, threshold)


class CentreProposals(nn.Module):
    """Each cell near an object's centre predicts its box, and how well that box fits.

    Teeth are group 0 and all other classes group 1. The groups have separate outputs, because a
    restoration may share its centre with its tooth. Proposals carry `proposal_boxes`,
    `objectness_logits` and `groups`.
    """

    def __init__(
        self,
        *,
        num_classes: int,
        num_teeth: int,
        channels: int,
        in_feature: str = "p3",
        stride: int = 8,
        counts: tuple[int, int] = (48, 24),
        nms_threshold: float = 0.6,
    ) -> None:
        """`counts` is the most proposals in an image for each group."""
        super().__init__()
        self.num_teeth, self.in_feature, self.stride = num_teeth, in_feature, stride
        self.counts, self.nms_threshold = tuple(counts), nms_threshold
        self.groups = [group for group, used in enumerate((num_teeth, num_classes - num_teeth)) if used]
        self.tower = nn.Sequential(
            *(layer for _ in range(2) for layer in (nn.Conv2d(channels, channels, 3, padding=1), nn.ReLU()))
        )
        self.predictor = nn.Linear(channels, 2 * 5)
        nn.init.normal_(self.predictor.weight, std=0.01)
        # Start unsure, from a tall tooth and a small square restoration.
        self.predictor.bias.data = torch.tensor([-4.0, 0, 0, 1.0, 2.0, -4.0, 0, 0, 0.7, 0.7])
        # Used in training only: asking each cell for its class teaches the backbone to number.
        self.cls_score = nn.Linear(channels, num_classes)

    def forward(
        self, images: ImageList, features: dict[str, Tensor], targets: list[Instances] | None = None
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        x = self.tower(features[self.in_feature])
        rows, columns = (torch.arange(int(side), device=x.device) for side in x.shape[2:])
        centres = (
            torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).view(-1, 2) + 0.5
        ) * self.stride
        cells = x.flatten(2).transpose(1, 2)
        output = self.predictor(cells).float().view(-1, int(centres.shape[0]), 2, 5).transpose(1, 2)
        logits = output[..., 0]  # (images, groups, cells)
        middles, sides = (
            centres + output[..., 1:3] * self.stride,
            output[..., 3:].clamp(-2, 5).exp() * self.stride,
        )
        boxes = box_convert(torch.cat([middles, sides], -1), "cxcywh", "xyxy")
        proposals = [self.select(logits[n], boxes[n], size) for n, size in enumerate(images.image_sizes)]
        return proposals, self.losses(cells, centres, logits, boxes, targets) if targets else {}

    @torch.no_grad()
    def select(self, logits: Tensor, boxes: Tensor, size: tuple[int, int]) -> Instances:
        kept = []
        for group in self.groups:
            scores, best = logits[group].topk(min(12 * self.counts[group], int(logits.shape[1])))
            # Probabilities, because ONNX's NMS drops negative scores.
            keep = nms(boxes[group][best], scores.sigmoid(), self.nms_threshold)[: self.counts[group]]
            kept.append((boxes[group][best[keep]], scores[keep], torch.full_like(keep, group)))
        found, scores, groups = (torch.cat(parts) for parts in zip(*kept, strict=True))
        return Instances(size, proposal_boxes=Boxes(found), objectness_logits=scores, groups=groups)

    def owners(self, centres: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """The cells that lie near the centre of a box, and the nearest box for each."""
        middles, sides = box_convert(boxes, "xyxy", "cxcywh").split(2, 1)
        reach = (sides * boxes.new_tensor([0.3, 0.22])).clamp(min=0.9 * self.stride)
        distance, owner = ((centres[:, None] - middles) / reach).square().sum(2).min(1)
        near = (distance < 1).nonzero()[:, 0]
        return near, owner[near]

    def losses(
        self, cells: Tensor, centres: Tensor, logits: Tensor, boxes: Tensor, targets: list[Instances]
    ) -> dict[str, Tensor]:
        quality, counted = torch.zeros_like(logits), torch.ones_like(logits)
        parts = [(cells[0, :0], boxes[0, 0, :0], boxes[0, 0, :0], targets[0].gt_classes[:0])]
        for image, target in enumerate(targets):
            for group in self.groups:
                chosen = (target.gt_classes >= self.num_teeth) == group
                if not chosen.any():
                    continue
                truth = target.gt_boxes.tensor[chosen]
                near, owner = self.owners(centres, truth)
                crowd = target.gt_crowd[chosen][owner]
                counted[image, group, near[crowd]] = 0
                near, owner = near[~crowd], owner[~crowd]
                found = boxes[image, group, near]
                quality[image, group, near] = paired_iou(found.detach(), truth[owner])
                parts.append((cells[image, near], found, truth[owner], target.gt_classes[chosen][owner]))
        positive, found, truth, classes = (torch.cat(part) for part in zip(*parts, strict=True))
        count = max(len(classes), 20 * len(targets))
        focal = F.binary_cross_entropy_with_logits(logits, quality, reduction="none")
        focal = focal * (logits.sigmoid() - quality).square() * counted
        return {
            "loss_centre": focal.sum() / count,
            "loss_centre_box": 2 * giou_loss(found, truth, reduction="sum") / count,
            "loss_centre_cls": 0.5
            * F.cross_entropy(self.cls_score(positive), classes, reduction="sum")
            / count,
        }
