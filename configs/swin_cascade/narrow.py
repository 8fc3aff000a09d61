"""Slimmer heads of tiny.py's kind, on a narrow Swin from random weights, for studies on a CPU."""

from ..common.swin import swin_narrow
from .tiny import data, dataloader, lr_multiplier, model, optimizer, test, train

model.backbone.update(bottom_up=swin_narrow, out_channels=48)
model.roi_heads.width = 144
model.roi_heads.mask_head.width = 32

data.size = (384, 192)

optimizer.params.backbone_factor = 0.5

train.output_dir = "output/swin_cascade/narrow"
train.pretrained = False
train.max_iter = 400

del swin_narrow
