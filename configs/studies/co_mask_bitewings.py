"""The Co-Mask R-CNN paper's ablation for a CPU, from ImageNet, and two variants that it lacks.

Its folds are `dental split isbi2015_teeth --protocol cross-validation`.
"""

from .co_mask_ablation import study

study.config = "co_mask_rcnn/small"
study.variants["Co-Mask, Eq. 4 as printed"] = dict(overrides=["model.backbone.rescaled=false"])
study.variants["Stacked channels"] = dict(overrides=["model.backbone.variant=stacked"])
