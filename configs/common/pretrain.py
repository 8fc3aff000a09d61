"""What every pre-training config shares. No label is used."""

from detectron2.config import LazyCall as L

from dental.data.geometry import Mirror, Reframe

from .train import lr_multiplier, optimizer, train

data = dict(
    train="",  # A folder of radiographs, or a dataset's training split.
    extra=[],  # More of either, as in [FOLDER,FOLDER].
    val="",  # Never learned from: a copy among the others is refused, and its loss is reported.
    notation=None,  # fdi or universal, for a dataset whose labels could be either.
    size=(800, 608),  # Width and height.
    batch_size=4,  # Over all GPUs and machines.
    workers="auto",
    augmentations=dict(
        mirror=L(Mirror)(probability=0.5),
        # Whole frames and close views of the teeth, as detectors see both.
        reframe=L(Reframe)(size="${data.size}", zoom=(1.0, 1.5), jitter=0.1, shift=0.05),
    ),
    declines=False,  # For detectors only.
)

optimizer.weight_decay = 0.05

train.task = "dental.pretrain.task.Pretraining"
train.clip = 5.0
train.best_metric = None
