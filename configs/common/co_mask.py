"""Co-Mask R-CNN as published: two ResNet-50 pyramids, dual attention, and Mask R-CNN's heads."""

from detectron2.config import LazyCall as L
from detectron2.modeling import FPN
from detectron2.modeling.backbone.fpn import LastLevelMaxPool

from dental.modeling.backbone import TimmBackbone
from dental.modeling.co_mask import CoMaskBackbone, CoMaskRCNN

from .data import data
from .mask_rcnn import mask_rcnn_parts

data.modality = "bitewing"
data.size = (512, 512)
data.enhancement = dict(
    eta=4.0, theta=-4.0, beta=128.0, delta=1 / 30
)  # Eq. 1; delta is a share of the width.

model = L(CoMaskRCNN)(
    backbone=L(CoMaskBackbone)(
        stream=L(FPN)(
            bottom_up=L(TimmBackbone)(name="resnet50", pretrained="${train.pretrained}"),
            in_features=["c2", "c3", "c4", "c5"],
            out_channels=256,
            top_block=L(LastLevelMaxPool)(),
        ),
        variant="co_mask",  # Or the ablations: ms1, ms2, ms3; or stacked, one stream for both pictures.
        grid=16,  # Position attention looks at no more rows and columns than this; null for all.
        initial_gate=0.0,
        centred=False,  # Not in the paper: attend within the enhanced maps less their means.
        rescaled=True,  # Not in the paper: scale channel attention's energies. False is Eq. 4 as printed.
    ),
    **mask_rcnn_parts("${model.backbone.stream.out_channels}"),
    spec="${data.spec}",
    thing_classes="${data.thing_classes}",
    pretrained="${train.pretrained}",
    freeze_detector="${train.freeze_detector}",
    pixel_mean=[0.45],  # For the radiograph and its enhancement alike.
    pixel_std=[0.23],
)
