"""UM-MAE from random weights, for swin_cascade/narrow.py."""

from .simmim_narrow import data, dataloader, lr_multiplier, optimizer, train
from .simmim_narrow import model as simmim
from .um_mae import model

model.encoder = simmim.encoder
# With the paper's settings, a short run on small pictures learns nothing: see docs/swin.md.
model.update(patch=8, decoder_width=64, decoder_window=4, normalise_targets=False)

train.output_dir = "output/pretrain/um_mae_narrow"
train.epochs = 60

del simmim
