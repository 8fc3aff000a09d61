"""Attention among the objects found in one radiograph: a tooth's number depends on its neighbours."""

import torch
from torch import Tensor, nn

from dental.modeling.targets import EXCLUDED


def pair_geometry(boxes: Tensor) -> Tensor:
    """(images, N, N, 8): where box j lies as seen from box i, in units free of magnification."""
    i, j = boxes[:, :, None], boxes[:, None]
    side_i, side_j = ((box[..., 2:] - box[..., :2]).clamp(min=1) for box in (i, j))
    offset = (j[..., :2] + j[..., 2:] - (i[..., :2] + i[..., 2:])) / (side_i + side_j)
    shared = (torch.minimum(i[..., 2:], j[..., 2:]) - torch.maximum(i[..., :2], j[..., :2])).clamp(min=0)
    distance = (offset.abs() + 1).log()
    return torch.cat([offset.sign() * distance, distance, (side_j / side_i).log(), shared / side_i], 3)


class RelationLayer(nn.Module):
    """A transformer layer in which each pair's geometry both steers the attention and is read by it."""

    def __init__(self, width: int, pair_width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.width, self.pair_width = heads, width, pair_width
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.steer = nn.Linear(pair_width, heads, bias=False)
        self.merge = nn.Linear(width + heads * pair_width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor, pairs: Tensor, real: Tensor | None) -> Tensor:
        """`tokens` is (images, N, width) and `pairs` (images, N, N, pair_width)."""
        images, depth = int(tokens.shape[0]), self.width // self.heads
        parts = self.qkv(self.norm(tokens)).view(images, -1, 3, self.heads, depth)
        query, key, value = parts.permute(2, 0, 3, 1, 4).unbind(0)
        logits = query @ key.transpose(2, 3) * depth**-0.5 + 4 * self.steer(pairs).permute(0, 3, 1, 2)
        attention = (logits if real is None else logits.where(real[:, None, None], EXCLUDED)).softmax(3)
        what = (attention @ value).transpose(1, 2).reshape(images, -1, self.width)
        where = (attention.transpose(1, 2) @ pairs).reshape(images, -1, self.heads * self.pair_width)
        tokens = tokens + self.dropout(self.merge(torch.cat([what, where], 2)))
        return tokens + self.dropout(self.mlp(tokens))


class Relations(nn.Module):
    def __init__(
        self, width: int, layers: int, heads: int = 6, pair_width: int = 32, dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.pairs = nn.Sequential(
            nn.Linear(8, pair_width), nn.ReLU(), nn.Linear(pair_width, pair_width), nn.ReLU()
        )
        self.layers = nn.ModuleList(RelationLayer(width, pair_width, heads, dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor, boxes: Tensor, real: Tensor | None = None) -> Tensor:
        """`real`, (images, N), is false for the tokens that only fill the batch up."""
        pairs = self.pairs(2 * pair_geometry(boxes))
        for layer in self.layers:
            tokens = layer(tokens, pairs, real)
        return self.norm(tokens)
