"""timm's Swin Transformer as a Detectron2 backbone, for pictures of any size.

timm shifts its windows before it pads, which at some sizes lets opposite edges attend to each other.
The blocks here keep timm's weights, but pad first, and mask the padding too.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from detectron2.modeling import Backbone
from timm.models.swin_transformer import SwinTransformerBlock
from torch import Tensor, nn
from torch.nn import functional as F

from dental.errors import DentalError
from dental.modeling.backbone import STRIDES, create_timm_model
from dental.modeling.swin_weights import convert

Pair = tuple[int, int]
BARRED = -1e4  # Added to the attention logit of two tokens that must not meet.
STRIDE = STRIDES["c5"]


class Windows(NamedTuple):
    order: Tensor  # The padded map's tokens, window by window.
    inverse: Tensor
    mask: Tensor | None  # (windows, 1, area, area)


@functools.lru_cache(maxsize=32)
def plan_windows(size: Pair, window: Pair, shift: Pair, device: torch.device) -> Windows:
    """Shifting and partitioning as one permutation. A side that fits in one window is not shifted."""
    counts = [-(-side // step) for side, step in zip(size, window, strict=True)]
    down, across = (by * (count > 1) for by, count in zip(shift, counts, strict=True))
    y, x = np.indices((counts[0] * window[0], counts[1] * window[1]))
    order = np.roll(y * y.shape[1] + x, (-down, -across), (0, 1))
    order = order.reshape(counts[0], window[0], counts[1], window[1]).swapaxes(1, 2).ravel()
    # Tokens meet only within a region: the padding, each strip that wraps around, or the rest.
    regions = np.where((y >= size[0]) | (x >= size[1]), 4, 2 * (y < down) + (x < across))
    regions = regions.ravel()[order].reshape(-1, 1, 1, window[0] * window[1])
    apart = regions != regions.swapaxes(2, 3)
    return Windows(
        torch.from_numpy(order).to(device),
        torch.from_numpy(order.argsort()).to(device),
        torch.from_numpy(apart * np.float32(BARRED)).to(device) if apart.any() else None,
    )


class _Permute(torch.autograd.Function):
    """The gradient of a permutation is its inverse, which is far cheaper than a scattered sum."""

    @staticmethod
    def forward(ctx: Any, tokens: Tensor, order: Tensor, inverse: Tensor) -> Tensor:
        ctx.inverse = inverse
        return tokens.index_select(1, order)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return grad.index_select(1, ctx.inverse), None, None


def permute(tokens: Tensor, order: Tensor, inverse: Tensor) -> Tensor:
    return _Permute.apply(tokens, order, inverse) if tokens.requires_grad else tokens.index_select(1, order)


class AnySizeBlock(nn.Module):
    """Takes the place of one of timm's blocks, with that block's layers under their own names."""

    attn: Any

    def __init__(self, block: SwinTransformerBlock) -> None:
        super().__init__()
        self.window_size, self.shift_size = block.window_size, block.shift_size
        self.norm1, self.attn, self.drop_path1 = block.norm1, block.attn, block.drop_path1
        self.norm2, self.mlp, self.drop_path2 = block.norm2, block.mlp, block.drop_path2

    def forward(self, x: Tensor) -> Tensor:
        """From (N, H, W, C) to the same."""
        x = x + self.drop_path1(self.attend_in_windows(self.norm1(x)))
        return x + self.drop_path2(self.mlp(self.norm2(x)))

    def attend_in_windows(self, x: Tensor) -> Tensor:
        count, height, width, channels = (int(side) for side in x.shape)
        windows = plan_windows((height, width), self.window_size, self.shift_size, x.device)
        below, beside = -height % self.window_size[0], -width % self.window_size[1]
        if below or beside:
            x = F.pad(x, (0, 0, 0, beside, 0, below))
        x = permute(x.reshape(count, -1, channels), windows.order, windows.inverse)
        x = self.attend(x.view(count, -1, self.attn.window_area, channels), windows.mask)
        x = permute(x.reshape(count, -1, channels), windows.inverse, windows.order)
        x = x.view(count, height + below, width + beside, channels)
        return self.attn.proj(x[:, :height, :width] if below or beside else x)

    def attend(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """From (images, windows, area, channels) to (images, windows, area, heads, depth)."""
        count, windows, area, _ = (int(side) for side in x.shape)
        attention, heads = self.attn, self.attn.num_heads
        parts = attention.qkv(x).view(count, windows, area, 3, heads, -1).unbind(3)
        query, key, value = (part.transpose(2, 3).reshape(count, windows * heads, area, -1) for part in parts)
        table = attention.relative_position_bias_table.t()
        bias = table.index_select(1, attention.relative_position_index.view(-1)).view(1, heads, area, area)
        bias = bias.to(query.dtype)
        bias = bias.expand(windows, -1, -1, -1) if mask is None else bias + mask.to(bias.dtype)
        bias = bias.reshape(1, windows * heads, area, area)
        if x.is_cpu and bias.requires_grad:
            # The CPU's fused kernel has no gradient for a bias, and its fallback works in float32.
            x = torch.add(bias, query @ key.transpose(2, 3), alpha=attention.scale).softmax(3) @ value
        else:
            x = F.scaled_dot_product_attention(query, key, value, bias)
        return x.reshape(count, windows, heads, area, -1).transpose(2, 3)


class SwinBackbone(Backbone):
    """Returns maps c2 to c5, each normalised over its channels. All of its weights are timm's."""

    def __init__(
        self,
        name: str,
        pretrained: bool = False,
        checkpointing: bool = False,
        first_blocks: int | None = None,
        **options: Any,
    ) -> None:
        """`checkpointing` saves memory by running each block twice. `options` go to timm.

        With `first_blocks`, the later ones are dropped, so that a shallow Swin has ImageNet weights too.
        """
        super().__init__()
        if not name.startswith("swin_"):
            raise DentalError(f"{name} is not one of timm's first-version Swins, whose names start swin_.")
        self.net: Any = create_timm_model(
            name, pretrained, num_classes=0, strict_img_size=False, always_partition=True, **options
        )
        self.net.set_grad_checkpointing(checkpointing)
        kept = [block for stage in self.net.layers for block in stage.blocks][:first_blocks]
        for stage in self.net.layers:
            stage.blocks = nn.Sequential(*(AnySizeBlock(block) for block in stage.blocks if block in kept))
        channels = [stage["num_chs"] for stage in self.net.feature_info]
        self._out_features = list(STRIDES)
        self._out_feature_strides = STRIDES
        self._out_feature_channels = dict(zip(STRIDES, channels, strict=True))

    def stages(self, tokens: Tensor) -> list[Tensor]:
        """Each stage's (N, H, W, C) map of embedded patches. Only the last is normalised."""
        maps = []
        for stage in self.net.layers:
            tokens = stage(tokens)
            maps.append(tokens)
        return [*maps[:-1], self.net.norm(tokens)]

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        *early, last = self.stages(self.net.patch_embed(images))
        # These norms need no weights, because the FPN's 1×1 convolutions follow.
        maps = [*(F.layer_norm(x, [int(x.shape[3])]) for x in early), last]
        return {name: x.permute(0, 3, 1, 2) for name, x in zip(STRIDES, maps, strict=True)}

    def no_weight_decay(self) -> set[str]:
        return {f"net.{name}" for name in self.net.no_weight_decay()}

    def convert_weights(self, weights: Mapping[str, Tensor], source: object) -> dict[str, Tensor] | None:
        """Another program's Swin under this module's names, or None if the weights are not a backbone's."""
        own = convert(weights, self.net.state_dict(), source)
        return None if own is None else {f"net.{name}": tensor for name, tensor in own.items()}
