"""Attention among the objects found in one radiograph: a tooth's number depends on its neighbours."""

import torch
from torch import Tensor, nn


def pair_geometry(boxes: Tensor) -> Tensor:
    """(N, N, 8): where box j lies as seen from box i, in units that do not depend on magnification."""
    centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).clamp(min=1)
    offset = (centres[None] - centres[:, None]) / (sides[None] + sides[:, None]) * 2
    shared = torch.minimum(boxes[None, :, 2:], boxes[:, None, 2:])
    shared = (shared - torch.maximum(boxes[None, :, :2], boxes[:, None, :2])).clamp(min=0) / sides[:, None]
    distance = (offset.abs() + 1).log()
    return torch.cat([offset.sign() * distance, distance, (sides[None] / sides[:, None]).log(), shared], 2)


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

    def forward(self, tokens: Tensor, pairs: Tensor) -> Tensor:
        """`tokens` is (N, width) and `pairs` (N, N, pair_width)."""
        depth = self.width // self.heads
        query, key, value = (
            self.qkv(self.norm(tokens)).view(-1, 3, self.heads, depth).permute(1, 2, 0, 3).unbind(0)
        )
        attention = (
            query @ key.transpose(1, 2) * depth**-0.5 + 4 * self.steer(pairs).permute(2, 0, 1)
        ).softmax(2)
        what = (attention @ value).transpose(0, 1).reshape(-1, self.width)
        where = (attention.transpose(0, 1) @ pairs).reshape(-1, self.heads * self.pair_width)
        tokens = tokens + self.dropout(self.merge(torch.cat([what, where], 1)))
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

    def forward(self, tokens: Tensor, boxes: Tensor) -> Tensor:
        pairs = self.pairs(2 * pair_geometry(boxes))
        for layer in self.layers:
            tokens = layer(tokens, pairs)
        return self.norm(tokens)
