"""`tiny` at 256×256, with the augmentation and the optimiser that a few dozen real bitewings need."""

from ..common.augmentations import any_bitewing
from ..common.muon import optimizer
from .tiny import data, dataloader, lr_multiplier, model, test, train

data.size = (256, 256)
data.enhancement.beta = 128.0
data.augmentations = any_bitewing

model.backbone.stream.in_features = ["c3", "c4", "c5"]
model.proposal_generator.in_features = ["p4", "p5"]
model.proposal_generator.anchor_generator.update(
    sizes=[[56, 80], [110, 140]], aspect_ratios=[1.0, 1.7, 2.8], strides=[16, 32]
)
model.proposal_generator.head.num_anchors = 6
model.roi_heads.update(batch_size_per_image=32, box_in_features=["p4"], mask_in_features=["p3"])
model.roi_heads.box_pooler.scales = [1 / 16]
model.roi_heads.mask_pooler.scales = [1 / 8]

optimizer.largest = 200  # AdamW takes the last stage, which saves a fifth of each step.

train.output_dir = "output/co_mask_small"
train.epochs = 40
train.log_period = 20

del any_bitewing
