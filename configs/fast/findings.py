"""Train only a model's finding head, which reads a close crop of each tooth. The detector stays as it is."""

from .panoramic import data, dataloader, lr_multiplier, model, optimizer, test, train

data.batch_size = 8  # Of 6 teeth each.
dataloader.train.mapper.cache_mb = 800
optimizer.lr = 1.5e-3

train.output_dir = "output/findings"
train.init_checkpoint = "shipped"
train.freeze_detector = True
train.epochs = 30
train.evaluations = 1
