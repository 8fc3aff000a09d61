"""Whether masked pre-training helps, from random weights and from ImageNet, with few labels and with many."""

from ..common.study import study


def starts(first: str, detector: str, swin: str, **shared: object) -> dict:
    """A start, and each kind of pre-training from it."""
    plain = dict(config=f"swin_cascade/{detector}", baseline=first, **shared)
    methods = {"SimMIM": "simmim", "UM-MAE": "um_mae"}
    return {first: plain} | {
        f"{first} + {name}": plain | dict(pretrain=dict(config=f"pretrain/{method}_{swin}"))
        for name, method in methods.items()
    }


study.seeds = [0, 1, 2]
study.label_counts = [16, 64, "all"]
study.pretrain_once = True
# Every class is charted, however seldom it is found.
study.overrides = ["train.after_evaluation=null", "test.weak=[]"]
study.variants = {
    **starts("Random", "narrow", "narrow"),
    **starts("ImageNet", "shallow", "shallow", label_counts=[16, "all"]),
    **starts("Plain cascade", "narrow_plain", "narrow", label_counts=[64]),
}
