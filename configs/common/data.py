"""Where the labels are, and how pictures reach the network. Augmentation here is the panoramic paper's."""

from detectron2.config import LazyCall as L

from dental.data.exposure import Noise
from dental.data.geometry import Mirror, Reframe

data = dict(
    train="",  # A COCO file, a LabelMe or YOLO folder, or a registered name.
    val="",
    notation=None,  # fdi or universal, where the labels could be either.
    rename={},  # Such as {Filling: direct restoration, Implant: null}; null drops a class.
    out_of_scope="",  # A folder, or a glob, of unlabelled pictures that the model should learn to decline.
    out_of_scope_period=12,  # One of them is shown for about this many labelled ones.
    modality="panoramic",
    size=(800, 600),  # Width and height; every picture is squeezed to this.
    enhancement=None,
    batch_size=2,  # Over all GPUs and machines.
    workers="auto",
    # Applied in order; set one to null to leave it out.
    augmentations=dict(
        mirror=L(Mirror)(probability=0.5), reframe=L(Reframe)(size="${data.size}"), noise=L(Noise)(most=0.03)
    ),
    # Filled in from the data.
    num_classes=None,
    num_teeth=None,
    declines=False,
)

# How detections become a chart. Checkpoints and exported models carry these.
test = dict(second_look=False, threshold=0.5, review_below=0.9, decline_above=0.5)
