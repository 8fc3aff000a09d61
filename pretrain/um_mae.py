"""UM-MAE: encode one patch of every 2×2, packed into a quarter-size picture, and predict the other three."""

import math
from collections.abc import Sequence

import torch
from timm.layers import build_sincos2d_pos_embed
from timm.models.swin_transformer import SwinTransformerBlock
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional as F

from dental.errors import DentalError
from dental.modeling.backbone import BIAS_TABLE
from dental.modeling.swin import STRIDE, AnySizeBlock, SwinBackbone
from dental.modeling.transfers import upload

from .masked import TOKEN, MaskedModel, Reconstruction, check_size, choose, enlarged

HEAD_WIDTH = 32


def sample_uniformly(images: int, groups: Sequence[int], generator: torch.Generator | None) -> Tensor:
    """(images, 2 × rows, 2 × columns): one random patch of each 2×2 group."""
    corner = torch.randint(4, (images, 1, *groups), generator=generator)
    return F.pixel_shuffle(corner == torch.arange(4)[:, None, None], 2)[:, 0]


def compact(patches: Tensor, kept: Tensor) -> Tensor:
    """The kept ones of (N, patch², rows, columns) patches, as a picture of half the height and width."""
    groups = F.pixel_unshuffle(torch.where(kept[:, None], patches, 0), 2).unflatten(1, (-1, 4))
    return F.pixel_shuffle(groups.sum(2), math.isqrt(patches.shape[1]))


def decoder_block(width: int, window: int | None, shifted: bool) -> nn.Module:
    heads = width // HEAD_WIDTH
    if not window:
        return Block(width, heads, qkv_bias=True)
    block = SwinTransformerBlock(
        width,
        (window, window),
        heads,
        window_size=window,
        shift_size=shifted * window // 2,
        always_partition=True,
    )
    return AnySizeBlock(block)


class Decoder(nn.Module):
    """A small transformer over all the patches of the original picture, ending in a linear head."""

    position: Tensor

    def __init__(
        self, channels: int, width: int, depth: int, grid: Sequence[int], patch: int, window: int | None
    ) -> None:
        super().__init__()
        self.across, self.window = (
            STRIDE // patch,
            window,
        )  # Kept patches across one of the encoder's outputs.
        self.expand = nn.Linear(channels, self.across**2 * width)
        self.mask_token = nn.Parameter(0.02 * torch.randn(width))
        position = build_sincos2d_pos_embed(list(grid), width).view(*grid, width)
        self.register_buffer("position", position, persistent=False)
        self.blocks = nn.Sequential(*(decoder_block(width, window, n % 2 == 1) for n in range(depth)))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, patch**2)

    def no_weight_decay(self) -> set[str]:
        return {"mask_token", *(name for name, _ in self.named_parameters() if name.endswith(BIAS_TABLE))}

    def forward(self, encoded: Tensor, kept: Tensor) -> Tensor:
        """(N, patch², rows, columns): each kept patch's token goes back to where the patch came from."""
        tokens = F.pixel_shuffle(self.expand(encoded).permute(0, 3, 1, 2), self.across)
        tokens = enlarged(tokens, 2).permute(0, 2, 3, 1)
        tokens = torch.where(kept[..., None], tokens, self.mask_token.to(tokens.dtype)) + self.position
        tokens = self.blocks(tokens if self.window else tokens.flatten(1, 2)).view_as(tokens)
        return self.head(self.norm(tokens)).permute(0, 3, 1, 2)


class UMMAE(MaskedModel):
    def __init__(
        self,
        *,
        encoder: SwinBackbone,
        size: Sequence[int],
        patch: int = 16,
        mask_ratio: float = 0.25,
        decoder_width: int = 512,
        decoder_depth: int = 2,
        decoder_window: int | None = None,
        normalise_targets: bool = True,
    ) -> None:
        """`mask_ratio` of the kept patches are hidden too, and are left out of the loss.

        With `decoder_window`, the decoder attends within squares of so many patches.
        With `normalise_targets`, each patch is predicted relative to its own mean and deviation.
        """
        super().__init__(encoder, size)
        check_size(size, 2 * STRIDE, "UM-MAE")
        if patch not in (TOKEN, 2 * TOKEN, 4 * TOKEN):
            raise DentalError(f"model.patch is {patch}; it must be 4, 8 or 16.")
        self.patch, self.groups = patch, (size[1] // (2 * patch), size[0] // (2 * patch))
        self.count, self.normalise_targets = round(mask_ratio * math.prod(self.groups)), normalise_targets
        if not 0 <= self.count < math.prod(self.groups):
            raise DentalError(f"model.mask_ratio is {mask_ratio}; it must be 0 or more, and leave a patch.")
        if decoder_width <= 0 or decoder_width % HEAD_WIDTH or decoder_depth < 1:
            raise DentalError(
                f"model.decoder_width must be a multiple of {HEAD_WIDTH}, and model.decoder_depth at least 1."
            )
        grid = [2 * side for side in self.groups]
        self.decoder = Decoder(
            encoder.net.num_features, decoder_width, decoder_depth, grid, patch, decoder_window
        )

    def reconstruct(self, images: Tensor, generator: torch.Generator | None = None) -> Reconstruction:
        kept = upload(sample_uniformly(len(images), self.groups, generator), images.device)
        hidden = upload(choose(len(images), self.groups, self.count, generator), images.device)
        patches = F.pixel_unshuffle(images, self.patch)
        predicted = self.decoder(self.encode(compact(patches, kept), hidden), kept).float()
        if self.normalise_targets:
            variance, mean = torch.var_mean(patches, 1, keepdim=True)
            deviation = (variance + 1e-6).sqrt()
            errors, predicted = predicted - (patches - mean) / deviation, predicted * deviation + mean
        else:
            errors = predicted - patches
        loss = (errors.square().mean(1) * ~kept).sum() / (~kept).sum()
        visible, scored = (
            enlarged(cells, self.patch)[:, None] for cells in (kept & ~enlarged(hidden, 2), ~kept)
        )
        return Reconstruction(loss, F.pixel_shuffle(predicted, self.patch), visible, scored)
