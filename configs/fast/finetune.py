"""Go on from the shipped model that suits your pictures. It keeps the classes that your labels lack."""

from .panoramic import data, dataloader, lr_multiplier, model, optimizer, test, train

optimizer.lr = 8e-4

train.output_dir = "output/finetune"
train.init_checkpoint = "shipped"
train.for_bitewings = "fast/finetune_bitewing"
train.pretrained = False
train.epochs = 10
