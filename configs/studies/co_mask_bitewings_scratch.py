"""The same from random weights, as the paper trains."""

from .co_mask_bitewings import study

study.overrides = ["train.pretrained=false", "optimizer.params.backbone_factor=1.0", "train.epochs=120"]
