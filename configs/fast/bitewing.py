"""A bitewing model in minutes on two CPU cores. With its own `data.train`, it is the shipped one."""

from dental.anatomy.classes import DIRECT, INDIRECT, ROOT_CANAL

from ..common.augmentations import any_bitewing
from .panoramic import data, dataloader, lr_multiplier, model, optimizer, test, train

# Crops of panoramics lend adults' teeth, crowns and root fillings. datasets/README.md makes both sets.
labels = ["teeth", DIRECT, INDIRECT, ROOT_CANAL]
data.train = [dict(path="isbi2015_all", labels=labels), dict(path="crops_gaps", weight=0.04, labels=labels)]
data.modality = "bitewing"
data.size = (256, 224)
data.by_tooth = "auto"
data.augmentations = any_bitewing
dataloader.train.mapper.tooth_crops.update(count=5, jitter=0.12, rotation=25.0, gamma=0.6, coarse=0.15)

optimizer.lr = 2e-3

train.output_dir = "output/bitewing"
train.init_checkpoint = "shipped"  # The panoramic model.
train.epochs = 80
train.evaluations = 1

del any_bitewing, labels
