"""The four initialisations with Swin-T, for a CPU. Both kinds of pre-training go on from ImageNet."""

from ..common.study import study

study.config = "swin_cascade/tiny"
# The two kinds of pre-training get about the same time.
study.variants = {
    "Supervised": dict(),
    "Random": dict(overrides=["train.pretrained=false"]),
    "UM-MAE": dict(pretrain=dict(config="pretrain/um_mae_tiny", overrides=["train.epochs=15"])),
    "SimMIM": dict(pretrain=dict(config="pretrain/simmim_tiny", overrides=["train.epochs=6"])),
}
