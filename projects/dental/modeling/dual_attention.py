"""Co-Mask R-CNN's fusion of one pyramid level: position and channel attention (its Eq. 2 to 5).

Both attend within the enhanced stream's map, and add the result to the original stream's through a gate λ.
All maps are (images, C, H, W).
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def to_tokens(maps: Tensor) -> Tensor:
    """(images, N, C), with N = H × W. Costs nothing for channels-last maps."""
    return maps.flatten(2).transpose(1, 2)


def averaging_conv(channels: int, inputs: int = 1) -> nn.Conv2d:
    """A 1×1 convolution over `inputs` concatenated maps that starts as their mean."""
    convolution = nn.Conv2d(inputs * channels, channels, 1)
    with torch.no_grad():
        convolution.weight.copy_(torch.eye(channels).repeat(1, inputs)[..., None, None] / inputs)
    assert convolution.bias is not None
    nn.init.zeros_(convolution.bias)
    return convolution


class GatedAttention(nn.Module):
    """Q = λ · attended(enhanced) + original, the form that Eq. 3 and Eq. 5 share."""

    def __init__(self, initial_gate: float) -> None:
        super().__init__()
        self.gate = nn.Parameter(torch.full((1,), float(initial_gate)))

    def watched(self) -> dict[str, Tensor]:
        return {"gate": self.gate}

    def attention(self, enhanced: Tensor) -> Tensor:
        """(images, receivers, sources) weights; each row sums to one."""
        raise NotImplementedError

    def attended(self, enhanced: Tensor) -> Tensor:
        """The weighted sums, as (images, N, C)."""
        raise NotImplementedError

    def forward(self, original: Tensor, enhanced: Tensor) -> Tensor:
        attended = self.attended(enhanced).unflatten(1, [int(side) for side in original.shape[2:]])
        return original + self.gate.to(attended.dtype) * attended.permute(0, 3, 1, 2)


class PositionAttention(GatedAttention):
    """Eq. 2 and 3. `query`, `key` and `value` are the 1×1 convolutions that give the paper's F, G and O.

    Keys and values are averaged down to at most `grid` × `grid` cells. With None it equals the equations.
    """

    def __init__(self, channels: int, grid: int | None = 16, initial_gate: float = 0.0) -> None:
        super().__init__(initial_gate)
        self.grid = grid
        self.query, self.value = nn.Linear(channels, channels), nn.Linear(channels, channels)
        self.key = nn.Linear(channels, channels, bias=False)  # The softmax would cancel a bias.
        # Eq. 2 has no 1/√C. Starting the weights smaller keeps its softmax from saturating.
        for projection in (self.query, self.key):
            nn.init.normal_(projection.weight, std=channels**-0.75)

    def sources(self, enhanced: Tensor) -> Tensor:
        """The map that is attended to."""
        cell = [math.ceil(int(side) / self.grid) if self.grid else 1 for side in enhanced.shape[2:]]
        if cell == [1, 1]:
            return enhanced
        return F.avg_pool2d(enhanced, cell, cell, ceil_mode=True, count_include_pad=False)

    def attention(self, enhanced: Tensor) -> Tensor:
        """The paper's M, for inspection: `forward` never holds it."""
        keys = self.key(to_tokens(self.sources(enhanced)))
        return (self.query(to_tokens(enhanced)) @ keys.transpose(1, 2)).softmax(2)

    def attended(self, enhanced: Tensor) -> Tensor:
        tokens, sources = to_tokens(enhanced)[:, None], to_tokens(self.sources(enhanced))[:, None]
        return F.scaled_dot_product_attention(
            self.query(tokens), self.key(sources), self.value(sources), scale=1.0
        )[:, 0]


class ChannelAttention(GatedAttention):
    """Eq. 4 and 5. With `rescaled`, the energies are scaled so that a channel's own averages ln C.

    As printed they grow with N, and the softmax picks one channel. At ln C, a channel that resembles no
    other keeps about half of its weight, whatever the map's size and level.
    """

    def __init__(self, channels: int, initial_gate: float = 0.0, rescaled: bool = True) -> None:
        super().__init__(initial_gate)
        self.own_energy = math.log(channels) if rescaled else None

    def attention(self, enhanced: Tensor) -> Tensor:
        """The paper's T."""
        tokens = to_tokens(enhanced)
        if self.own_energy is None:
            with torch.autocast(tokens.device.type, enabled=False):  # Half precision would overflow.
                return (tokens.float().transpose(1, 2) @ tokens.float()).softmax(2).to(tokens.dtype)
        mean_energy = tokens.float().square().sum(1, keepdim=True).mean(2, keepdim=True)
        scaled = tokens * (self.own_energy / (mean_energy + 1e-6)).sqrt().to(tokens.dtype)
        return (scaled.transpose(1, 2) @ scaled).float().softmax(2).to(tokens.dtype)

    def attended(self, enhanced: Tensor) -> Tensor:
        return to_tokens(enhanced) @ self.attention(enhanced).transpose(1, 2)


class DualAttention(nn.Module):
    """A convolution on each attention's output, then their learned weighted sum.

    The convolutions start as the identity, so with closed gates the fusion starts as the original map.
    """

    def __init__(
        self, channels: int, grid: int | None = 16, initial_gate: float = 0.0, rescaled: bool = True
    ) -> None:
        super().__init__()
        self.position = PositionAttention(channels, grid, initial_gate)
        self.channel = ChannelAttention(channels, initial_gate, rescaled)
        self.position_conv, self.channel_conv = averaging_conv(channels), averaging_conv(channels)
        self.weights = nn.Parameter(torch.full((2,), 0.5))  # Of the position and the channel branch.

    def forward(self, original: Tensor, enhanced: Tensor) -> Tensor:
        by_position = self.position_conv(self.position(original, enhanced))
        by_channel = self.channel_conv(self.channel(original, enhanced))
        weights = self.weights.to(by_position.dtype)
        return weights[0] * by_position + weights[1] * by_channel
