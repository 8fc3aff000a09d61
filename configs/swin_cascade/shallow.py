"""narrow.py's heads on the first half of Swin-T, from ImageNet."""

from ..common.swin import swin_shallow
from .narrow import data, dataloader, lr_multiplier, model, optimizer, test, train

model.backbone.bottom_up = swin_shallow

optimizer.params.backbone_factor = 0.15

train.output_dir = "output/swin_cascade/shallow"
train.pretrained = True
train.max_iter = 300

del swin_shallow
