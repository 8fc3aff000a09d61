"""SimMIM's mask ratio and length of pre-training (the panoramic paper's Table 3), on teeth alone."""

from .initialisations_teeth_only import study

study.config = "swin_cascade/simmim"
study.variants = {
    f"{percent}%, {epochs} epochs": dict(
        pretrain=dict(
            config="pretrain/simmim",
            overrides=[
                f"model.mask_ratio={percent / 100}",
                f"train.epochs={epochs}",
                f"lr_multiplier.warmup={10 / epochs}",
            ],
        )
    )
    for percent, epochs in ((60, 100), (50, 100), (50, 800), (40, 100), (30, 100), (20, 100), (10, 100))
}
