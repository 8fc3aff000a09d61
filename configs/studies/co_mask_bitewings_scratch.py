"""The paper's four variants on the same folds, from random weights, as the paper trains."""

from .co_mask_ablation import study

study.config = "co_mask_rcnn/small"
study.overrides = ["train.pretrained=false", "optimizer.params.backbone_factor=1.0", "train.epochs=120"]
