"""Where the labels are, and how pictures reach the network. Augmentation here is the panoramic paper's."""

from detectron2.config import LazyCall as L

from dental.data.exposure import Noise
from dental.data.geometry import Mirror, Reframe
from dental.data.sources import parse_sources
from dental.modeling.describe import count_classes, count_teeth, dataset_classes, model_spec

data = dict(
    # Each is a label file or folder, a registered name, or a list of them. An entry may also be a dictionary
    # with `path`, `weight`, `labels`, and its own `notation`, `rename` and `unlabelled`.
    train="",
    val="",
    notation=None,  # fdi or universal, where the labels could be either.
    rename={},  # Such as {Filling: direct restoration, Implant: null}; null drops a class.
    unlabelled=None,  # Whether an object without a label is absent or unknown; by default, judged by the set.
    # Outlined findings to read from a close crop of each tooth, instead of detecting them. `auto` takes
    # whichever of the three kinds of restoration the labels hold.
    by_tooth=[],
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
    # The rest follows from the above, and from train.init_checkpoint, when it is instantiated.
    sources={
        part: L(parse_sources)(
            entries=f"${{data.{part}}}",
            part=part,
            notation="${data.notation}",
            rename="${data.rename}",
            unlabelled="${data.unlabelled}",
        )
        for part in ("train", "val")
    },
    spec=L(model_spec)(
        sources="${data.sources.train}",
        size="${data.size}",
        modality="${data.modality}",
        enhancement="${data.enhancement}",
        test="${test}",
        out_of_scope="${data.out_of_scope}",
        init_checkpoint="${train.init_checkpoint}",
        keep_classes="${train.keep_classes}",
        keep_declining="${train.keep_declining}",
        by_tooth="${data.by_tooth}",
        freeze_detector="${train.freeze_detector}",
        checkpoint=None,  # A trained model, to take the classes from instead.
    ),
    num_classes=L(count_classes)(spec="${data.spec}"),
    num_teeth=L(count_teeth)(spec="${data.spec}"),
    thing_classes=L(dataset_classes)(
        train="${data.sources.train}", val="${data.sources.val}", spec="${data.spec}"
    ),
)

# How detections become a chart. Checkpoints and exported models carry these.
test = dict(
    second_look=False,  # Test-time augmentation: a second, mirrored pass on a window around the teeth.
    threshold=0.5,
    spacing=0.0,  # The weight of a prior on the spacing of teeth, for adults' panoramics.
    review_below=0.9,
    decline_above=None,  # By default the starting model's, or else 0.5.
    numbers=None,  # The only tooth numbers that a bitewing's chart gives; by default all that it learned.
    weak=None,  # The classes to chart as "not assessed"; by default those that it finds too seldom.
)
