"""Go on from the shipped model with your own panoramics. Classes that it knows keep what it learned."""

from .panoramic import data, lr_multiplier, model, optimizer, test, train

optimizer.lr = 8e-4

train.output_dir = "output/finetune"
train.init_checkpoint = "shipped"
train.epochs = 10
