"""Augmentation wide enough that a model carries over to other clinics' machines."""

from detectron2.config import LazyCall as L

from dental.data.exposure import Exposure, Noise
from dental.data.extraction import Extraction
from dental.data.geometry import Mirror, Reframe

any_clinic = dict(
    extraction=L(Extraction)(probability=0.4, most=6, drift=0.6),
    mirror=L(Mirror)(probability=0.5),
    reframe=L(Reframe)(
        size="${data.size}",
        close_up=0.6,
        zoom=(0.68, 1.1),
        jitter=0.1,
        shift=0.06,
        rotation=4.0,
        bend=0.08,
        front=0.15,
    ),
    exposure=L(Exposure)(gamma=0.5, shading=0.12, contrast=1.0, sharpness=1.5),
    noise=L(Noise)(most=0.03),
)

# A film may be tilted, show one arch, and hold a child's three teeth a row or an adult's five.
any_bitewing = dict(
    mirror=L(Mirror)(probability=0.5),
    reframe=L(Reframe)(
        size="${data.size}", zoom=(0.72, 1.2), jitter=0.12, shift=0.12, rotation=22.0, bend=0.06
    ),
    exposure=L(Exposure)(gamma=0.5, shading=0.12, contrast=0.8, sharpness=1.5),
    noise=L(Noise)(most=0.03),
)
