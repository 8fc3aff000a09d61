"""What SimMIM and UM-MAE share: a Swin encoder, a mask token, and random choices of cells."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dental.data.mapper import input_size
from dental.errors import DentalError
from dental.imaging.view import to_view
from dental.modeling.inputs import to_radiograph
from dental.modeling.swin import SwinBackbone
from dental.modeling.transfers import upload

TOKEN = 4  # The side of the patches that Swin embeds, in pixels.
PIXEL_MEAN, PIXEL_STD = 0.45, 0.23  # The detectors' own.


class Reconstruction(NamedTuple):
    loss: Tensor
    pixels: Tensor  # (N, 1, H, W), normalised as the input is.
    visible: Tensor  # (N, 1, H, W): the pixels that the encoder saw.
    scored: Tensor  # (N, 1, H, W): the pixels that the loss covers.


def check_size(size: Sequence[int], unit: int, method: str) -> None:
    if any(side % unit for side in size):
        nearest = ",".join(str(side + -side % unit) for side in size)
        raise DentalError(
            f"data.size is {list(size)}, but {method} can only mask sides that divide by {unit}. "
            f"Try data.size=[{nearest}]."
        )


def choose(images: int, cells: Sequence[int], count: int, generator: torch.Generator | None) -> Tensor:
    """(images, rows, columns): `count` random cells of each image."""
    places = torch.rand(images, cells[0] * cells[1], generator=generator).argsort(1)
    return (places < count).view(images, *cells)


def enlarged(cells: Tensor, factor: int) -> Tensor:
    return cells.repeat_interleave(factor, -2).repeat_interleave(factor, -1)


class MaskedModel(nn.Module):
    def __init__(self, encoder: SwinBackbone, size: Sequence[int]) -> None:
        super().__init__()
        self.encoder, self.size = encoder, input_size(size)
        self.mask_token = nn.Parameter(0.02 * torch.randn(encoder.net.embed_dim))

    def no_weight_decay(self) -> set[str]:
        return {"mask_token"}

    def prepare(self, batched_inputs: Sequence[dict[str, Any]]) -> Tensor:
        """A normalised batch from any mapper's pictures."""
        views = [
            x["image"] / 255
            if x.get("prepared")
            else torch.from_numpy(to_view(to_radiograph(x).pixels, self.size))[None]
            for x in batched_inputs
        ]
        return (upload(torch.stack(views), self.mask_token.device) - PIXEL_MEAN) / PIXEL_STD

    def encode(self, images: Tensor, hidden: Tensor) -> Tensor:
        """The last stage's (N, H/32, W/32, C) map, with the mask token in place of the `hidden` cells."""
        tokens = self.encoder.net.patch_embed(images)
        hidden = enlarged(hidden, tokens.shape[1] // hidden.shape[1])
        tokens = torch.where(hidden[..., None], self.mask_token.to(tokens.dtype), tokens)
        return self.encoder.stages(tokens)[-1]

    def reconstruct(self, images: Tensor, generator: torch.Generator | None = None) -> Reconstruction:
        """Hide random parts of a prepared batch, and predict them."""
        raise NotImplementedError

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        """The loss in training. Else each picture's `reconstruction`, under masks that follow from its id."""
        images = self.prepare(batched_inputs)
        if self.training:
            return {"loss_reconstruction": self.reconstruct(images).loss}
        generators = (torch.Generator().manual_seed(x.get("image_id", 0)) for x in batched_inputs)
        return [
            {"image": image, "reconstruction": self.reconstruct(image, generator)}
            for image, generator in zip(images.split(1), generators, strict=True)
        ]

    def convert_weights(self, weights: Mapping[str, Tensor], source: object) -> Mapping[str, Tensor] | None:
        """An earlier run of the same model gives its decoder too. Other weights are left to the encoder."""
        own = self.state_dict()
        same = weights.keys() == own.keys() and all(weights[name].shape == own[name].shape for name in own)
        return weights if same else None
