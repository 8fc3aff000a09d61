"""Proposals from one pyramid level, without anchors: about one for each tooth."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_convert, nms

from dental.modeling.targets import Targets, class_loss, labelled_share
from dental.modeling.transfers import flat_places, upload


def _shared_and_union(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    shared = _area(torch.maximum(a[:, :2], b[:, :2]), torch.minimum(a[:, 2:], b[:, 2:]))
    return shared, _area(a[:, :2], a[:, 2:]) + _area(b[:, :2], b[:, 2:]) - shared


def _area(start: Tensor, end: Tensor) -> Tensor:
    width, height = (end - start).clamp(min=0).unbind(1)
    return width * height


def paired_iou(a: Tensor, b: Tensor) -> Tensor:
    return torch.div(*_shared_and_union(a, b))


def giou_loss(a: Tensor, b: Tensor) -> Tensor:
    """Summed over pairs. fvcore's and torchvision's index by masks, which makes a GPU wait."""
    shared, union = _shared_and_union(a, b)
    hull = _area(torch.minimum(a[:, :2], b[:, :2]), torch.maximum(a[:, 2:], b[:, 2:]))
    return (1 - shared / (union + 1e-7) + (hull - union) / (hull + 1e-7)).sum()


def nms_by_group(boxes: Tensor, scores: Tensor, groups: Tensor, threshold: float) -> Tensor:
    """NMS within each group, in a form that exports: the groups are moved apart."""
    return nms(boxes + groups[:, None] * (boxes.max() - boxes.min() + 1), scores, threshold)


class Assignment(NamedTuple):
    """What each cell should predict."""

    quality: Tensor  # (images, groups, cells): the IoU of its box with its object.
    counted: Tensor  # Likewise: its weight in the loss.
    cells: Sequence[Tensor]  # Those that have an object, for each image and group in turn.
    boxes: Tensor  # Of those objects.
    classes: Tensor


class CentreProposals(nn.Module):
    """Each cell near an object's centre predicts its box, and how well that box fits.

    Teeth are group 0 and all other classes group 1. The groups have separate outputs, because a
    restoration may share its centre with its tooth. Proposals carry `proposal_boxes`,
    `objectness_logits` and `groups`; in training they are on the host, and also have their
    `labelled_share`.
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
        self, images: ImageList, features: dict[str, Tensor], targets: list[Targets] | None = None
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        x = self.tower(features[self.in_feature])
        centres = self.centres(x.shape[2:], x.device)
        cells = x.flatten(2).transpose(1, 2)
        output = self.predictor(cells).float().view(-1, int(centres.shape[0]), 2, 5).transpose(1, 2)
        logits = output[..., 0]  # (images, groups, cells)
        middles, sides = (
            centres + output[..., 1:3] * self.stride,
            output[..., 3:].clamp(-2, 5).exp() * self.stride,
        )
        boxes = box_convert(torch.cat([middles, sides], -1), "cxcywh", "xyxy")
        if not targets:
            return [self.select(logits[n], boxes[n], size) for n, size in enumerate(images.image_sizes)], {}
        # Not under `no_grad`, where autocast would cache weights that have no gradient.
        guesses, zeros = self.cls_score(cells).detach(), torch.zeros_like(logits[:, 0])
        shares = torch.stack([labelled_share(guesses, zeros + group, targets) for group in range(2)], 1)
        seen = torch.cat([logits[..., None], shares[..., None], boxes], 3).detach().cpu()
        proposals = [
            self.select(own[..., 0], own[..., 2:], size, own[..., 1])
            for own, size in zip(seen, images.image_sizes, strict=True)
        ]
        grid = self.centres(x.shape[2:], seen.device)
        return proposals, self.losses(
            cells, logits, boxes, self.assign(grid, seen[..., 2:], seen[..., 1], targets), targets
        )

    def centres(self, shape: Sequence[int], device: torch.device) -> Tensor:
        """Of a map's cells, as (cells, 2) positions in the picture."""
        rows, columns = (torch.arange(int(side), device=device) for side in shape)
        return (torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).view(-1, 2) + 0.5) * self.stride

    @torch.no_grad()
    def select(
        self, logits: Tensor, boxes: Tensor, size: tuple[int, int], shares: Tensor | None = None
    ) -> Instances:
        kept = []
        for group in self.groups:
            scores, best = logits[group].topk(min(12 * self.counts[group], int(logits.shape[1])))
            # Probabilities, because ONNX's NMS drops negative scores.
            keep = nms(boxes[group][best], scores.sigmoid(), self.nms_threshold)[: self.counts[group]]
            kept.append((boxes[group][best[keep]], scores[keep], torch.full_like(keep, group), best[keep]))
        found, scores, groups, cells = (torch.cat(parts) for parts in zip(*kept, strict=True))
        proposals = Instances(size, proposal_boxes=Boxes(found), objectness_logits=scores, groups=groups)
        if shares is not None:
            proposals.labelled_share = shares[groups, cells]
        return proposals

    def owners(self, centres: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """The cells that lie near the centre of a box, and the nearest box for each."""
        middles, sides = box_convert(boxes, "xyxy", "cxcywh").split(2, 1)
        reach = (sides * boxes.new_tensor([0.3, 0.22])).clamp(min=0.9 * self.stride)
        distance, owner = ((centres[:, None] - middles) / reach).square().sum(2).min(1)
        near = (distance < 1).nonzero()[:, 0]
        return near, owner[near]

    def assign(self, centres: Tensor, boxes: Tensor, shares: Tensor, targets: list[Targets]) -> Assignment:
        """A cell without an object counts as background by its entry in `shares`."""
        quality, counted, parts = torch.zeros_like(shares), shares.clone(), []
        for image, target in enumerate(targets):
            labels = torch.cat([target.objects.gt_classes, target.ignored.gt_classes])
            places = torch.cat([target.objects.gt_boxes.tensor, target.ignored.gt_boxes.tensor])
            for group in range(2):
                near = owner = chosen = (target.groups[labels] == group).nonzero()[:, 0]
                if len(chosen):
                    near, owner = self.owners(centres, places[chosen])
                real = chosen[owner] < len(target.objects)
                counted[image, group, near] = real.float()
                near, owner = near[real], chosen[owner][real]
                quality[image, group, near] = paired_iou(boxes[image, group, near], places[owner])
                parts.append((near, places[owner], labels[owner]))
        cells, truth, classes = zip(*parts, strict=True)
        return Assignment(quality, counted, cells, torch.cat(truth), torch.cat(classes))

    def losses(
        self, cells: Tensor, logits: Tensor, boxes: Tensor, assigned: Assignment, targets: list[Targets]
    ) -> dict[str, Tensor]:
        device, length = logits.device, logits.shape[2]
        quality, counted, truth = (
            upload(x, device) for x in (assigned.quality, assigned.counted, assigned.boxes)
        )
        places = flat_places(assigned.cells, length, device)
        positive = cells.flatten(0, 1)[places // (2 * length) * length + places % length]
        count = max(len(truth), 20 * len(targets))
        focal = F.binary_cross_entropy_with_logits(logits, quality, reduction="none")
        focal = focal * (logits.sigmoid() - quality).square() * counted
        naming = class_loss(self.cls_score(positive), assigned.classes, targets[0].satisfies)
        return {
            "loss_centre": focal.sum() / count,
            "loss_centre_box": 2 * giou_loss(boxes.flatten(0, 2)[places], truth) / count,
            "loss_centre_cls": 0.5 * naming / count,
        }
