"""Parameter groups and learning-rate schedules."""

from typing import Any

from fvcore.common.param_scheduler import (
    CompositeParamScheduler,
    CosineParamScheduler,
    LinearParamScheduler,
    ParamScheduler,
)
from torch import nn

UNDECAYED = ("position", "mask_token", "relative_position_bias_table")


def parameter_groups(model: nn.Module, lr: float, backbone_factor: float = 1.0) -> list[dict[str, Any]]:
    """Spare norms, biases and embeddings from weight decay, and scale the rate of timm's part."""
    groups: dict[tuple[bool, bool], list[nn.Parameter]] = {}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            decayed = parameter.ndim > 1 and not name.endswith(UNDECAYED)
            groups.setdefault((".net." in name, decayed), []).append(parameter)
    return [
        {"params": parameters, "lr": lr * (backbone_factor if in_backbone else 1)}
        | ({} if decayed else {"weight_decay": 0.0})
        for (in_backbone, decayed), parameters in groups.items()
    ]


def warmup_cosine(warmup: float, end: float = 0.01) -> ParamScheduler:
    """A multiplier that rises for the first `warmup` share of training, however long that is, then falls."""
    cosine = CosineParamScheduler(1.0, end)
    if not warmup:
        return cosine
    return CompositeParamScheduler(
        [LinearParamScheduler(0.01, 1.0), cosine], [warmup, 1 - warmup], ["rescaled"] * 2
    )
