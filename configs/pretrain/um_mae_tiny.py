"""UM-MAE on Swin-T, for swin_cascade/tiny.py. It goes on from ImageNet unless train.pretrained=false."""

from ..common.swin import swin_t
from .um_mae import data, dataloader, lr_multiplier, model, optimizer, train

model.encoder = swin_t
# With the paper's settings, a short run on small pictures learns nothing: see docs/swin.md.
model.update(patch=8, decoder_width=64, decoder_window=4, normalise_targets=False)

data.size = (448, 192)
data.batch_size = 4

optimizer.lr = 8e-4
optimizer.params.backbone_factor = 0.25  # The full rate would undo ImageNet at so small a batch.
lr_multiplier.warmup = 0.1

train.output_dir = "output/pretrain/um_mae_tiny"
train.pretrained = True
train.epochs = 25  # About as long as simmim_tiny.py's 10.
train.accumulate = 1

del swin_t
