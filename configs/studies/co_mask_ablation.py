"""The Co-Mask R-CNN paper's ablation. Its folds are `dental split --protocol nine-to-one`."""

from ..common.study import study

study.config = "co_mask_rcnn/co_mask_rcnn"
study.variants = {
    "Ms1": dict(overrides=["model.backbone.variant=ms1"]),
    "Ms2": dict(overrides=["model.backbone.variant=ms2"]),
    "Ms3": dict(overrides=["model.backbone.variant=ms3"]),
    "Co-Mask": dict(),
}
