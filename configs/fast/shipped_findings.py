"""The finding head of the shipped model. It does not depend on the detector beside it."""

from dental.anatomy.classes import DIRECT, INDIRECT, ROOT_CANAL

from .findings import data, dataloader, lr_multiplier, model, optimizer, test, train

data.train = [
    dict(path=f"outlined_{name}", weight=weight, labels=["teeth", DIRECT, INDIRECT, ROOT_CANAL])
    for name, weight in dict(ufba=0.7, gaps=1, others=1).items()
]

train.output_dir = "output/shipped-findings"
train.epochs = 70
