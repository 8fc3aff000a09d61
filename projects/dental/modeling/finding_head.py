"""A small network of its own that looks at each tooth closely, for findings too fine for the detector."""

from collections.abc import Sequence
from typing import Any

import torch
from timm.layers import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional as F

from dental.charting.tooth_crops import CROP_SIZE
from dental.modeling.backbone import create_timm_model
from dental.modeling.depthwise import speed_up_depthwise
from dental.modeling.transfers import upload

NETWORK = "convnext_atto.d2_in1k"  # Without its last stage.
STRIDES = 4, 8, 16
ABSENT_WEIGHT = 0.25  # Of the empty mask of a finding that a tooth lacks.


class FindingHead(nn.Module):
    """From (N, 1, rows, columns) tooth crops in 0..1, which findings each tooth has, and their masks."""

    def __init__(self, count: int, pretrained: bool = False, width: int = 128, mask_width: int = 32) -> None:
        super().__init__()
        self.count, self.mask_width = count, mask_width
        self.net: Any = create_timm_model(
            NETWORK, pretrained, features_only=True, out_indices=(0, 1, 2), drop_path_rate=0.1
        )
        speed_up_depthwise(self.net)
        channels = self.net.feature_info.channels()
        self.laterals = nn.ModuleList(
            nn.Sequential(LayerNorm2d(given), nn.Conv2d(given, out, 1))
            for given, out in zip(channels, (mask_width, mask_width, width), strict=True)
        )
        # It tells the tooth in the middle from its neighbours, and the crown from the root.
        self.position = nn.Parameter(torch.zeros(1, width, *(side // STRIDES[2] for side in CROP_SIZE[::-1])))
        self.context = nn.Conv2d(width, width, 3, padding=1)
        self.norm = nn.LayerNorm(2 * width)
        self.cls_score = nn.Linear(2 * width, count)
        nn.init.constant_(self.cls_score.bias, -2.0)
        self.upward = nn.Conv2d(width, 4 * mask_width, 1)
        self.refine = nn.ModuleList(nn.Conv2d(mask_width, mask_width, 3, padding=1) for _ in range(2))
        # A row for each kind, so that fine-tuning can carry it over by name.
        self.mask_weight = nn.Parameter(torch.randn(count, STRIDES[0] ** 2, mask_width) * 0.02)
        self.mask_bias = nn.Parameter(torch.full((count,), -3.0))

    def no_weight_decay(self) -> set[str]:
        return {"position"}

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Logits: (N, kinds), and (N, kinds, rows, columns)."""
        maps = self.net(((crops - 0.5) / 0.25).contiguous(memory_format=torch.channels_last))
        fine, middle, coarse = (lateral(x) for lateral, x in zip(self.laterals, maps, strict=True))
        coarse = coarse + self.position.to(coarse.dtype)
        coarse = coarse + F.relu(self.context(F.relu(coarse)))
        logits = self.cls_score(self.norm(torch.cat([coarse.amax((2, 3)), coarse.mean((2, 3))], 1)))
        x = F.relu(self.refine[0](middle + F.pixel_shuffle(self.upward(coarse), 2)))
        x = F.relu(self.refine[1](fine + F.interpolate(x, scale_factor=2.0)))
        masks = F.pixel_shuffle(F.conv2d(x, self.mask_weight.view(-1, self.mask_width, 1, 1)), STRIDES[0])
        return logits.float(), masks.float() + self.mask_bias[:, None, None]

    def losses(self, given: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
        """From each picture's `tooth_crops`. A NaN in their `has` or `masks` is unknown."""
        if not given:
            # Every parameter still takes part, as distributed training requires.
            logits, masks = self(self.position.new_zeros(1, 1, *CROP_SIZE[::-1]))
            return {"loss_findings": logits.sum() * 0, "loss_finding_masks": masks.sum() * 0}
        crops, has, truth = (
            torch.cat([upload(each[key], self.position.device) for each in given])
            for key in ("crops", "has", "masks")
        )
        logits, masks = self(crops)
        kinds = F.binary_cross_entropy_with_logits(logits, has.nan_to_num(), has.isfinite().float())
        drawn, truth = truth[:, :, 0, 0].isfinite(), truth.nan_to_num()
        present = drawn & (has > 0.5)
        pixels = F.binary_cross_entropy_with_logits(masks, truth, reduction="none").mean((2, 3))
        shared, total = (masks.sigmoid() * truth).sum((2, 3)), (masks.sigmoid() + truth).sum((2, 3))
        dice = 1 - (2 * shared + 1) / (total + 1)
        outlines = (5 * pixels + dice) * present + 5 * ABSENT_WEIGHT * pixels * (drawn & ~present)
        return {"loss_findings": kinds * self.count, "loss_finding_masks": outlines.sum() / len(crops)}
