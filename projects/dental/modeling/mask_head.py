"""A narrow, class-agnostic mask head for tall objects."""

from collections.abc import Sequence

import torch
from detectron2.structures import Instances
from torch import Tensor, nn
from torch.nn import functional as F

from dental.modeling.pooling import grown, pool
from dental.modeling.transfers import flat_places, padded, upload


class ToothMaskHead(nn.Module):
    """Draws each object within its box and a margin, so that a tight box does not cut off a root."""

    def __init__(
        self,
        *,
        channels: int,
        width: int = 48,
        size: Sequence[int] = (20, 12),
        margin: float = 1.25,
        in_feature: str = "p2",
        stride: int = 4,
    ) -> None:
        """`size` is the pooled rows and columns; masks have twice as many of each."""
        super().__init__()
        self.size, self.margin, self.in_feature, self.stride = tuple(size), margin, in_feature, stride
        self.reduce = nn.Conv2d(channels, width, 1)
        self.position = nn.Parameter(torch.zeros(1, width, *size))
        self.convs = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(3))
        self.predictor = nn.Conv2d(width, 4, 3, padding=1)

    def no_weight_decay(self) -> set[str]:
        return {"position"}

    def forward(
        self, features: dict[str, Tensor], boxes: Tensor, real: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """For (images, N, 4) boxes, logits (images × N, rows, columns) and the frames that they fill.

        `real` picks some of the logits' rows, and spares the work on the others.
        """
        frames = grown(boxes, self.margin, self.margin)
        x = pool(self.reduce(features[self.in_feature]), frames, self.stride, self.size)
        x = x if real is None else x.permute(0, 2, 3, 1).index_select(0, real).permute(0, 3, 1, 2)
        x = x.contiguous(memory_format=torch.channels_last) + self.position.to(x.dtype)
        for convolution in self.convs:
            x = x + F.relu(convolution(x))
        return F.pixel_shuffle(self.predictor(x), 2)[:, 0].float(), frames

    def loss(self, features: dict[str, Tensor], boxes: list[Tensor], targets: list[Instances]) -> Tensor:
        """Cross-entropy plus Dice. `boxes` are on the host, and `targets` hold a row for each."""
        device = self.position.device
        if not any(map(len, boxes)):
            # Every parameter still takes part, as distributed training requires.
            return self(features, self.position.new_zeros(len(boxes), 1, 4))[0].sum() * 0
        real = flat_places([torch.arange(len(own)) for own in boxes], max(map(len, boxes)), device)
        logits, _ = self(features, padded(boxes, device), real)
        crops = [
            target.gt_masks.crop_and_resize(grown(own, self.margin, self.margin), logits.shape[1:])
            for target, own in zip(targets, boxes, strict=True)
        ]
        truth, masks = upload(torch.cat(crops), device), logits.sigmoid()
        dice = 1 - (2 * (masks * truth).sum((1, 2)) + 1) / ((masks + truth).sum((1, 2)) + 1)
        return 3 * F.binary_cross_entropy_with_logits(logits, truth) + dice.mean()
