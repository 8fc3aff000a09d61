"""A short run that goes on from `fast/shipped`. The shipped detector is the mean of several seeds."""

from .shipped import data, dataloader, lr_multiplier, model, optimizer, test, train

optimizer.lr = 1.5e-3

train.output_dir = "output/branch-${train.seed}"
train.init_checkpoint = "output/shipped/model_average.pth"
train.keep_classes = train.keep_declining = False  # The data has everything that the first run learned.
train.epochs = 9
train.evaluations = 1
train.snapshots = []
