"""Mask R-CNN's proposal network and heads at their usual sizes, for a pyramid from p2 to p6.

Boxes and masks are class-agnostic, so that a tooth has one outline whichever number it gets.
"""

from detectron2.config import LazyCall as L
from detectron2.layers import ShapeSpec
from detectron2.modeling.anchor_generator import DefaultAnchorGenerator
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.modeling.matcher import Matcher
from detectron2.modeling.poolers import ROIPooler
from detectron2.modeling.proposal_generator import StandardRPNHead
from detectron2.modeling.roi_heads import FastRCNNConvFCHead, FastRCNNOutputLayers, MaskRCNNConvUpsampleHead

from dental.modeling.rcnn_heads import ExportableRPN, MaskRCNNHeads


def mask_rcnn_parts(channels: str) -> dict:
    """A model's `proposal_generator` and `roi_heads`. `channels` refers to the pyramid's width."""
    strides = dict(p2=4, p3=8, p4=16, p5=32, p6=64)
    pooled = ["p2", "p3", "p4", "p5"]
    pooling = dict(
        scales=[1 / strides[level] for level in pooled], sampling_ratio=2, pooler_type="ROIAlignV2"
    )
    proposal_generator = L(ExportableRPN)(
        in_features=list(strides),
        head=L(StandardRPNHead)(in_channels=channels, num_anchors=3),
        anchor_generator=L(DefaultAnchorGenerator)(
            sizes=[[8 * stride] for stride in strides.values()],
            aspect_ratios=[0.5, 1.0, 2.0],
            strides=list(strides.values()),
            offset=0.0,
        ),
        anchor_matcher=L(Matcher)(thresholds=[0.3, 0.7], labels=[0, -1, 1], allow_low_quality_matches=True),
        box2box_transform=L(Box2BoxTransform)(weights=[1.0] * 4),
        batch_size_per_image=256,
        positive_fraction=0.5,
        pre_nms_topk=(2000, 1000),  # In training, and in prediction.
        post_nms_topk=(1000, 300),
        nms_thresh=0.7,
        smooth_l1_beta=1 / 9,  # Detectron2's 0 would make the loss plain L1.
    )
    roi_heads = L(MaskRCNNHeads)(
        num_classes="${data.num_classes}",
        num_teeth="${data.num_teeth}",
        batch_size_per_image=512,
        positive_fraction=0.25,
        proposal_matcher=L(Matcher)(thresholds=[0.5], labels=[0, 1], allow_low_quality_matches=False),
        box_in_features=pooled,
        box_pooler=L(ROIPooler)(output_size=7, **pooling),
        box_head=L(FastRCNNConvFCHead)(
            input_shape=L(ShapeSpec)(channels=channels, height=7, width=7), conv_dims=[], fc_dims=[1024] * 2
        ),
        box_predictor=L(FastRCNNOutputLayers)(
            input_shape=L(ShapeSpec)(channels="${...box_head.fc_dims[1]}"),
            num_classes="${data.num_classes}",
            box2box_transform=L(Box2BoxTransform)(weights=(10, 10, 5, 5)),
            cls_agnostic_bbox_reg=True,
            smooth_l1_beta=1.0,
            test_score_thresh=0.05,
        ),
        mask_in_features=pooled,
        mask_pooler=L(ROIPooler)(output_size=14, **pooling),
        mask_head=L(MaskRCNNConvUpsampleHead)(
            input_shape=L(ShapeSpec)(channels=channels, height=14, width=14),
            num_classes=1,
            conv_dims=[channels] * 5,
        ),
    )
    return dict(proposal_generator=proposal_generator, roi_heads=roi_heads)
