"""SimMIM: hide random cells behind a mask token, and predict their pixels with one linear layer."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dental.errors import DentalError
from dental.modeling.swin import STRIDE, SwinBackbone
from dental.modeling.transfers import upload

from .masked import TOKEN, MaskedModel, Reconstruction, check_size, choose, enlarged


class SimMIM(MaskedModel):
    def __init__(
        self, *, encoder: SwinBackbone, size: Sequence[int], cell: int = 16, mask_ratio: float = 0.2
    ) -> None:
        """`size` is the pictures' width and height. `mask_ratio` of their cells are hidden, rounded up."""
        super().__init__(encoder, size)
        if not isinstance(cell, int) or cell <= 0 or cell % TOKEN:
            raise DentalError(f"model.cell is {cell}; it must be a multiple of Swin's {TOKEN}-pixel patch.")
        check_size(size, math.lcm(cell, STRIDE), f"SimMIM with {cell}-pixel cells")
        self.cell, self.cells = cell, (size[1] // cell, size[0] // cell)
        self.count = math.ceil(round(mask_ratio * math.prod(self.cells), 6))
        if not 0 < self.count < math.prod(self.cells):
            raise DentalError(f"model.mask_ratio is {mask_ratio}; it must hide some cells, but not all.")
        self.head = nn.Linear(encoder.net.num_features, STRIDE**2)
        nn.init.zeros_(self.head.bias)
        nn.init.normal_(self.head.weight, std=1e-3)  # Noise would otherwise be the first thing to unlearn.

    def reconstruct(self, images: Tensor, generator: torch.Generator | None = None) -> Reconstruction:
        hidden = upload(choose(len(images), self.cells, self.count, generator), images.device)
        pixels = F.pixel_shuffle(self.head(self.encode(images, hidden)).permute(0, 3, 1, 2), STRIDE).float()
        scored = enlarged(hidden, self.cell)[:, None]
        loss = ((pixels - images).abs() * scored).sum() / scored.sum()
        return Reconstruction(loss, pixels, ~scored, scored)
