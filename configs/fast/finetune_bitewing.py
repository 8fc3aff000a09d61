"""Go on from the shipped bitewing model. `fast/finetune` turns to this if the pictures are bitewings."""

from .bitewing import data, dataloader, lr_multiplier, model, optimizer, test, train

data.train = ""

optimizer.lr = 8e-4

train.output_dir = "output/finetune"
train.init_checkpoint = "shipped-bitewing"
train.pretrained = False
train.epochs = 10
