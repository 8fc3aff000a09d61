"""A Mask R-CNN sized for teeth: a 64-channel pyramid, a proposal a tooth, and attention among them."""

from detectron2.config import LazyCall as L
from detectron2.modeling import FPN

from dental.modeling.backbone import TimmBackbone
from dental.modeling.detector import ToothRCNN
from dental.modeling.mask_head import ToothMaskHead
from dental.modeling.proposals import CentreProposals
from dental.modeling.tooth_heads import ToothHeads

channels = "${model.backbone.out_channels}"
classes = dict(num_classes="${data.num_classes}", num_teeth="${data.num_teeth}")

model = L(ToothRCNN)(
    backbone=L(FPN)(
        bottom_up=L(TimmBackbone)(name="convnext_atto.d2_in1k", pretrained="${train.pretrained}"),
        in_features=["c2", "c3", "c4", "c5"],
        out_channels=64,
    ),
    proposal_generator=L(CentreProposals)(**classes, channels=channels, counts=(48, 24)),
    roi_heads=L(ToothHeads)(
        **classes,
        channels=channels,
        pools=[
            dict(feature="p3", stride=8, size=(8, 4), grow=(1.2, 1.3)),  # The tooth.
            dict(feature="p4", stride=16, size=(3, 6), grow=(1.5, 4.0)),  # Its neighbours.
            dict(feature="p5", stride=32, size=(2, 2), grow=(2.0, 4.0)),  # The jaw around it.
        ],
        mask_head=L(ToothMaskHead)(channels=channels, width=48, size=(20, 12)),
        width=192,
        layers=3,
    ),
    spec="${data.spec}",
    thing_classes="${data.thing_classes}",
    pretrained="${train.pretrained}",
    freeze_detector="${train.freeze_detector}",
    pixel_mean=[0.45],
    pixel_std=[0.23],
)

del classes
