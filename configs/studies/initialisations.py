"""The panoramic paper's four initialisations (Table 2), on `dental split --protocol five-fold`.

Its SimMIM and UM-MAE rows start from self-supervised ImageNet weights, so `study.published` must name that
file: SimMIM's Swin-B checkpoint, from github.com/microsoft/SimMIM.
"""

from ..common.study import study

study.published = "???"
study.variants = {
    "Random": dict(config="swin_cascade/random"),
    "Supervised": dict(config="swin_cascade/supervised"),
    "UM-MAE": dict(config="swin_cascade/um_mae", pretrain=dict(config="pretrain/um_mae")),
    "SimMIM": dict(config="swin_cascade/simmim", pretrain=dict(config="pretrain/simmim")),
}
