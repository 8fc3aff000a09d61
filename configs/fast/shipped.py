"""The detector of the shipped model. docs/model-card.md has the commands that rebuild it."""

from detectron2.config import LazyCall as L

from dental.data.closed_gaps import ClosedGap
from dental.data.exposure import Equalise
from dental.data.extraction import Toothless
from dental.data.parts import PartOfMouth
from dental.data.replacements import PaintedReplacements

from .panoramic import data, dataloader, lr_multiplier, model, optimizer, test, train

# From datasets/outline_panoramics.py. The other findings are the finding head's.
data.train = [
    dict(path=f"outlined_{name}", weight=weight, labels=["teeth", "implant", "pontic"])
    for name, weight in dict(ufba=1.5, gaps=1.2, others=0.6).items()
]
data.val = "ufba425_val"
data.out_of_scope = "${oc.env:DETECTRON2_DATASETS,datasets}/outlined/children"
data.out_of_scope_period = 20
usual = data.augmentations
usual.extraction.update(probability=0.3, drift=0.3)
data.augmentations = dict(
    toothless=L(Toothless)(probability=0.02),
    closed_gap=L(ClosedGap)(probability=0.18),
    replacements=L(PaintedReplacements)(probability=0.15),
    **{name: usual[name] for name in ("extraction", "mirror", "reframe")},
    equalise=L(Equalise)(probability=0.1),
    **{name: usual[name] for name in ("exposure", "noise")},
    part=L(PartOfMouth)(probability=0.1),
)
dataloader.train.mapper.cache_mb = 1600

# A long run on few radiographs needs more restraint than a short one.
model.backbone.bottom_up.drop_path_rate = 0.1
optimizer.lr = 2e-3
optimizer.weight_decay = 0.1

test.review_below = 0.95  # A long run makes numbers look surer than they are.

train.output_dir = "output/shipped"
train.epochs = 48
train.evaluations = 4
train.snapshots = [5250, 8469]  # tools/average_weights.py averages them with the last weights.

del usual
