"""Co-Mask R-CNN and its three ablations: an R-CNN whose backbone reads a radiograph and its enhancement."""

import copy
from typing import Any

import torch
from detectron2.layers import ShapeSpec
from detectron2.modeling import Backbone
from torch import Tensor, nn

from dental.errors import DentalError
from dental.modeling.detector import ToothRCNN
from dental.modeling.dual_attention import DualAttention, averaging_conv

# The input channels that each stream of a variant reads: 0 is the radiograph and 1 its enhancement.
VARIANTS = {"co_mask": [[0], [1]], "ms1": [[0]], "ms2": [[1]], "ms3": [[0], [1]], "stacked": [[0, 1]]}
CONSTANTS = ("eta", "theta", "beta", "delta")


def without_means(maps: Tensor) -> Tensor:
    return maps - maps.mean((2, 3), keepdim=True)


def add_input_channel(network: nn.Module) -> None:
    """Widen its first convolution. The new channel's weights start at zero, so the output is unchanged."""
    stem = next(module for module in network.modules() if isinstance(module, nn.Conv2d))
    stem.weight = nn.Parameter(torch.cat([stem.weight, torch.zeros_like(stem.weight)], 1))
    stem.in_channels += 1


class Concatenation(nn.Module):
    """Ms3's fusion: both maps' channels, brought back to the heads' width."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = averaging_conv(channels, inputs=2)

    def forward(self, original: Tensor, enhanced: Tensor) -> Tensor:
        return self.conv(torch.cat([original, enhanced], 1))


class CoMaskBackbone(Backbone):
    """One feature pyramid for each input that the variant reads and, where there are two, their fusion.

    Args:
        stream: a pyramid for one grey channel. A second stream starts as its copy, and shares no weights.
        variant: one of `VARIANTS`. `stacked` is not the paper's: one stream reads both channels.
        grid: the most rows and columns that position attention attends to; None for all of them.
        initial_gate: where each λ starts. At the paper's 0, the enhanced stream is unused until λ moves.
        centred: take each channel's mean off the enhanced maps before attention. The paper does not, and
            those means can then outweigh the picture, so that every position attends alike.
        rescaled: scale channel attention's energies. False gives Eq. 4 as printed.
    """

    def __init__(
        self,
        stream: Backbone,
        variant: str = "co_mask",
        grid: int | None = 16,
        initial_gate: float = 0.0,
        centred: bool = False,
        rescaled: bool = True,
    ) -> None:
        super().__init__()
        if variant not in VARIANTS:
            raise DentalError(
                f"model.backbone.variant is {variant}; it must be one of {', '.join(VARIANTS)}."
            )
        if grid is not None and not (isinstance(grid, int) and grid > 0):
            raise DentalError(f"model.backbone.grid is {grid}; it must be a positive whole number, or null.")
        self.variant, self.inputs = variant, VARIANTS[variant]
        self.centred = centred and variant == "co_mask"
        self._shapes, self._divisibility = stream.output_shape(), stream.size_divisibility
        if variant == "stacked":
            add_input_channel(stream.bottom_up)
        self.streams = nn.ModuleList([stream, *(copy.deepcopy(stream) for _ in self.inputs[1:])])
        self.fusions = nn.ModuleDict()
        with torch.random.fork_rng(devices=[]):  # So that one seed gives every variant the same heads.
            for level, shape in self._shapes.items():
                if variant == "co_mask":
                    self.fusions[level] = DualAttention(shape.channels, grid, initial_gate, rescaled)
                elif variant == "ms3":
                    self.fusions[level] = Concatenation(shape.channels)

    @property
    def size_divisibility(self) -> int:
        return self._divisibility

    def output_shape(self) -> dict[str, ShapeSpec]:
        return self._shapes

    def pyramids(self, images: Tensor) -> list[dict[str, Tensor]]:
        """Each stream's maps, as the fusion takes them."""
        maps = [
            stream(images[:, n[0] : n[-1] + 1]) for stream, n in zip(self.streams, self.inputs, strict=True)
        ]
        if self.centred:
            maps[1] = {level: without_means(x) for level, x in maps[1].items()}
        return maps

    def fuse(self, pyramids: list[dict[str, Tensor]]) -> dict[str, Tensor]:
        if not self.fusions:
            return pyramids[0]
        return {level: fuse(*(maps[level] for maps in pyramids)) for level, fuse in self.fusions.items()}

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return self.fuse(self.pyramids(images))


class CoMaskRCNN(ToothRCNN):
    """Takes a `CoMaskBackbone`, and checks that the spec has the enhancement that it reads."""

    def __init__(self, **parts: Any) -> None:
        super().__init__(**parts)
        if not (enhancement := self.spec.enhancement):
            if any(1 in channels for channels in self.backbone.inputs):
                raise DentalError(
                    f"{self.backbone.variant} reads the enhanced picture, so data.enhancement cannot be null."
                )
        elif not (
            set(enhancement) == set(CONSTANTS)
            and all(isinstance(value, int | float) for value in enhancement.values())
            and 0 < enhancement["delta"] <= 1
        ):
            raise DentalError(
                f"data.enhancement is {enhancement}; it needs the numbers {', '.join(CONSTANTS)}, "
                "with delta a fraction of the width, above 0 and at most 1."
            )
