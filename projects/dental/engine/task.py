"""What differs between training a detector and pre-training a backbone. One loop serves both."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from omegaconf import DictConfig
from torch import nn

from dental.data.loader import Batches


class Task(Protocol):
    """Named by `train.task`. It is built once, before any process starts, and is sent to each by pickle."""

    train_size: int  # Radiographs in an epoch.
    classes: Sequence[str]
    about: dict[str, Any]  # Plain data to store in every checkpoint.
    notes: list[str]  # Warnings about the data, for the log.

    def __init__(self, cfg: DictConfig, trained: dict[str, Any] | None) -> None:
        """Load and check the data. `trained` is the checkpoint when only evaluating."""

    def configure(self, cfg: DictConfig) -> None:
        """Fill in the settings that come from the data."""

    def batches(self, cfg: DictConfig, size: int) -> Batches: ...

    def evaluate(self, cfg: DictConfig, model: nn.Module, folder: Path | None) -> dict[str, dict[str, float]]:
        """Called in every process; only the main one returns figures. `folder` is given for the last time."""
