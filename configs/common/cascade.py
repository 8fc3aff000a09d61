"""The panoramic paper's detector: Swin-B, a 256-channel FPN and Cascade Mask R-CNN at its usual size."""

from detectron2.config import LazyCall as L
from detectron2.layers import ShapeSpec
from detectron2.modeling import FPN
from detectron2.modeling.backbone.fpn import LastLevelMaxPool
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.modeling.matcher import Matcher
from detectron2.modeling.roi_heads import FastRCNNOutputLayers

from dental.modeling.cascade import CascadeHeads
from dental.modeling.detector import ToothRCNN

from .mask_rcnn import mask_rcnn_parts
from .swin import swin_b

model = L(ToothRCNN)(
    backbone=L(FPN)(
        bottom_up=swin_b,
        in_features=["c2", "c3", "c4", "c5"],
        out_channels=256,
        top_block=L(LastLevelMaxPool)(),
    ),
    **mask_rcnn_parts(channels="${model.backbone.out_channels}"),
    spec="${data.spec}",
    thing_classes="${data.thing_classes}",
    pretrained="${train.pretrained}",
    freeze_detector="${train.freeze_detector}",
    pixel_mean=[0.45],
    pixel_std=[0.23],
)
model.backbone.bottom_up.drop_path_rate = 0.3

# Three stages take the place of Mask R-CNN's one.
del model.roi_heads.box_predictor, model.roi_heads.proposal_matcher
model.roi_heads.update(
    _target_=CascadeHeads,
    box_heads=[model.roi_heads.pop("box_head")] * 3,
    box_predictors=[
        L(FastRCNNOutputLayers)(
            input_shape=L(ShapeSpec)(channels=f"${{model.roi_heads.box_heads[{stage}].fc_dims[1]}}"),
            num_classes="${data.num_classes}",
            box2box_transform=L(Box2BoxTransform)(weights=(weight, weight, weight / 2, weight / 2)),
            cls_agnostic_bbox_reg=True,
            smooth_l1_beta=1.0,  # As in MMDetection. Detectron2's 0 would make the loss plain L1.
            test_score_thresh=0.05,
        )
        for stage, weight in enumerate((10, 20, 30))
    ],
    proposal_matchers=[
        L(Matcher)(thresholds=[iou], labels=[0, 1], allow_low_quality_matches=False)
        for iou in (0.5, 0.6, 0.7)
    ],
)
