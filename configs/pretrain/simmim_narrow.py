"""SimMIM from random weights, for swin_cascade/narrow.py."""

from ..common.muon import optimizer
from ..common.swin import swin_narrow
from .simmim import data, dataloader, lr_multiplier, model, train

model.encoder = swin_narrow
model.mask_ratio = 0.4  # Twice the paper's, for twice as much to learn from in each step.

data.size = (384, 192)
data.batch_size = 8
dataloader.train.mapper.cache_mb = 1600

optimizer.lr = 2e-3
optimizer.params.backbone_factor = 1.0
lr_multiplier.warmup = 0.03

train.output_dir = "output/pretrain/simmim_narrow"
train.epochs = 45
train.accumulate = 1
train.evaluations = 10

del swin_narrow
