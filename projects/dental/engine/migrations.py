"""Bringing what earlier releases stored up to date."""

from typing import Any

from omegaconf import DictConfig
from torch import nn

# Version 1 filled these in while it ran.
FILLED_IN = {
    "data": ("num_classes", "num_teeth", "declines"),
    "model": ("declines", "enhancement"),
    "train": ("task",),
}


def config_from_version_1(cfg: DictConfig, common: DictConfig) -> None:
    """It had no `dataloader`. `common` is today's config of its kind, which gives all that it lacks."""
    for section, keys in FILLED_IN.items():
        for key in keys:
            if key in cfg[section].keys():  # noqa: SIM118  `in` would resolve the value.
                del cfg[section][key]
    cfg.dataloader = common.dataloader
    for section in {"data", "train", "test"}.intersection(cfg, common):
        for key, value in common[section].items_ex(resolve=False):
            if key not in cfg[section].keys():  # noqa: SIM118
                cfg[section][key] = value
    if "variant" in cfg.model.get("backbone", ()):
        cfg.model.backbone.rescaled = True
    if "spec" in common.data:
        for key in ("spec", "thing_classes", "pretrained", "freeze_detector"):
            cfg.model[key] = dict(common.model.items_ex(resolve=False))[key]


def trainer_state_from_version_1(state: dict[str, Any], model: nn.Module) -> dict[str, Any]:
    """It numbered the optimiser's weights, group after group, where version 2 names them."""
    groups: dict[tuple[bool, bool], list[str]] = {}
    for name, weight in model.named_parameters():
        spared = weight.ndim <= 1 or name.endswith(("position", "mask_token", "relative_position_bias_table"))
        groups.setdefault((".net." in name, spared), []).append(name)
    names = [name for group in groups.values() for name in group]
    return state | {"optimizer": {names[number]: own for number, own in state["optimizer"]["state"].items()}}
