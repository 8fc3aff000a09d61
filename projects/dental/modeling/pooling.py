"""RoI pooling as two matrix products.

Bilinear sampling of an upright box separates into rows and columns. On a CPU that is several times
faster than RoIAlign, above all backwards, and it keeps to the precision of autocast.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from dental.modeling.transfers import constant


def _sampling(start: Tensor, end: Tensor, bins: int, length: int) -> Tensor:
    """(N, bins, length) weights: a tent at each bin's centre, as wide as the bin or one cell."""
    step = ((end - start) / bins)[:, None, None]
    centres = start[:, None, None] + step * (torch.arange(bins, device=start.device)[:, None] + 0.5)
    reach = step.clamp(min=1)
    distance = (centres - (torch.arange(length, device=start.device) + 0.5)).abs()
    return (1 - distance / reach).clamp(min=0) / reach


def pool(feature: Tensor, boxes: Tensor, stride: int, size: Sequence[int]) -> Tensor:
    """Sample (images, C, H, W) maps within (images, N, 4) boxes, giving (images × N, C, rows, columns)."""
    images, channels, height, width = (int(side) for side in feature.shape)
    rows, columns = size
    x0, y0, x1, y1 = (boxes.reshape(-1, 4) / stride).unbind(1)
    by_column = feature.permute(0, 3, 1, 2).reshape(images, width, channels * height)
    strips = _sampling(x0, x1, columns, width).reshape(images, -1, width) @ by_column
    cells = _sampling(y0, y1, rows, height) @ strips.view(-1, columns * channels, height).transpose(1, 2)
    return cells.view(-1, rows, columns, channels).permute(0, 3, 1, 2)


def pooled_rows(feature: Tensor, boxes: Tensor, stride: int, size: Sequence[int]) -> Tensor:
    """`pool`, as (images, N, rows × columns × C)."""
    length = size[0] * size[1] * int(feature.shape[1])
    return pool(feature, boxes, stride, size).permute(0, 2, 3, 1).reshape(int(feature.shape[0]), -1, length)


def grown(boxes: Tensor, down: float, across: float) -> Tensor:
    """Boxes scaled about their centres."""
    centres, halves = (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]) / 2
    halves = halves * constant([across, down], boxes)
    return torch.cat([centres - halves, centres + halves], -1)


def shaken(boxes: Tensor, share: float) -> Tensor:
    """Each edge moved at random, within this share of the box's side."""
    return boxes + (torch.rand_like(boxes) - 0.5) * share * (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)
