"""UM-MAE from ImageNet, for swin_cascade/shallow.py."""

from ..common.swin import swin_shallow
from .um_mae_narrow import data, dataloader, lr_multiplier, model, optimizer, train

model.encoder = swin_shallow

optimizer.params.backbone_factor = 0.25  # The full rate would undo ImageNet.

train.output_dir = "output/pretrain/um_mae_shallow"
train.pretrained = True
train.epochs = 20

del swin_shallow
