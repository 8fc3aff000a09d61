"""The same ablation for a CPU, on crops of panoramics from datasets/prepare_bitewing_crops.py."""

from .co_mask_ablation import study

study.config = "co_mask_rcnn/tiny"
study.variants["Co-Mask, open gates"] = dict(
    overrides=["model.backbone.initial_gate=1", "model.backbone.centred=true"]
)
study.overrides = ["train.epochs=5"]
study.seeds = [0, 1]
study.patient_pattern = "^(.+)__"  # Both sides of one panoramic.
