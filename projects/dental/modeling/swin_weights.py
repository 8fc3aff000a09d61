"""Swin weights in this project's, timm's or Microsoft's layout, fitted to one model."""

import math
import re
from collections.abc import Mapping

from timm.layers import resize_rel_pos_bias_table
from torch import Tensor

from dental.modeling.fit import check_fit

STEM = "patch_embed.proj.weight"
# Classifiers, pre-training's token, and buffers that are computed from the window size.
UNWANTED = re.compile(r"^head\.|^mask_token$|relative_position_index$|attn_mask$")


def timm_names(weights: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors under `prefix`, as timm names them."""
    own = {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}
    own = {name: tensor for name, tensor in own.items() if not UNWANTED.search(name)}
    if not any(name.startswith("layers.0.downsample.") for name in own):
        return own
    # Microsoft merges patches at the end of a stage, and timm at the start of the next.
    merging = re.compile(r"\d+(?=\.downsample\.)")
    return {merging.sub(lambda stage: str(int(stage[0]) + 1), name): tensor for name, tensor in own.items()}


def window_side(table: Tensor) -> int | None:
    """The side of the square window that a table of relative positions is for."""
    span = math.isqrt(len(table))
    return (span + 1) // 2 if table.ndim == 2 and span % 2 and span**2 == len(table) else None


def fitted(name: str, tensor: Tensor, wanted: Tensor) -> Tensor:
    """Colour filters summed for grey pictures, and position biases resized for another window."""
    if name == STEM and tensor.ndim == 4 and tensor.shape[1] == 3:
        return tensor.float().sum(1, keepdim=True)
    if name.endswith("relative_position_bias_table") and tensor.shape[1:] == wanted.shape[1:]:
        side = window_side(wanted)
        if side and window_side(tensor):
            return resize_rel_pos_bias_table(tensor.float(), (side, side), wanted.shape)
    return tensor


def convert(
    weights: Mapping[str, Tensor], wanted: Mapping[str, Tensor], source: object
) -> dict[str, Tensor] | None:
    """All of `wanted` from a Swin, alone or inside a pre-training model, or else a DentalError.

    None if the weights hold no Swin, or are a whole detector's, whose heads must not be dropped unnoticed.
    """
    stem = next((name for name in weights if name.endswith(STEM)), None)
    if stem is None or any(name.startswith("roi_heads.") for name in weights):
        return None
    own = timm_names(weights, stem.removesuffix(STEM))
    own = {name: fitted(name, tensor, wanted.get(name, tensor)) for name, tensor in own.items()}
    check_fit(own, wanted, source)
    return own
