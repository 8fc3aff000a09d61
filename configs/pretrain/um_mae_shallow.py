"""UM-MAE from ImageNet, for swin_cascade/shallow.py."""

from ..common.swin import swin_shallow
from .um_mae_narrow import data, dataloader, lr_multiplier, model, optimizer, train

model.encoder = swin_shallow

optimizer.params.backbone_factor = 0.5  # At a quarter, and in 20 epochs, it reconstructs no teeth.

train.output_dir = "output/pretrain/um_mae_shallow"
train.pretrained = True
train.epochs = 60

del swin_shallow
