"""Evaluating and saving in the course of a run."""

import logging
import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

from detectron2.config import instantiate
from detectron2.engine import HookBase, hooks
from detectron2.evaluation import inference_on_dataset
from detectron2.utils import comm
from omegaconf import DictConfig
from torch import nn

from dental.engine.checkpoints import BEST, Checkpointer
from dental.engine.launch import peak_memory_mb
from dental.errors import DentalError
from dental.modeling.weights import read_weights

logger = logging.getLogger(__name__)


class Validation:
    """`dataloader.test` and `dataloader.evaluator`, built once."""

    def __init__(self, cfg: DictConfig) -> None:
        self.loader, self.evaluator = instantiate(cfg.dataloader.test), instantiate(cfg.dataloader.evaluator)

    def __call__(self, model: nn.Module, folder: Path | None) -> dict[str, Any]:
        """The figures, in the main process only. With a folder, the project's evaluators also write them."""
        figures = inference_on_dataset(model, self.loader, self.evaluator)
        if comm.is_main_process():
            getattr(self.evaluator, "report", lambda _: logger.info(figures))(folder)
        return figures


def scalars(figures: dict[str, Any], prefix: str = "") -> dict[str, float]:
    """Nested figures under names such as `segm/AP`, without those by class."""
    flat: dict[str, float] = {}
    for name, value in figures.items():
        if isinstance(value, dict):
            flat |= scalars(value, f"{prefix}{name}/")
        elif not name.startswith(("AP", "AR", "precision", "recall", "labelled")) or "-" not in name:
            flat[prefix + name] = value
    return flat


class Evaluation(hooks.EvalHook):
    """Evaluates now and then, keeps the best weights so far, and ends the run with its final checkpoint."""

    def __init__(self, cfg: DictConfig, checkpointer: Checkpointer, period: int) -> None:
        super().__init__(period, self.evaluate)
        self.checkpointer, self.metric, self.folder = (
            checkpointer,
            cfg.train.best_metric,
            Path(cfg.train.output_dir),
        )
        self.validate = Validation(cfg) if cfg.data.val else None
        self.after_evaluation = instantiate(cfg.train.after_evaluation)
        self.best = read_weights(self.folder / BEST)["score"] if (self.folder / BEST).exists() else -math.inf

    def after_train(self) -> None:
        if self.trainer.iter >= self.trainer.max_iter:  # Not when the last step failed.
            last = self.trainer.max_iter - 1
            self.checkpointer.save(f"model_{last:07d}", iteration=last)
            super().after_train()
            self.checkpointer.save("model_final", iteration=last)

    def score(self, figures: dict[str, float]) -> float:
        if not (figures and self.metric):
            return -math.inf
        if self.metric in figures:
            return figures[self.metric]
        if self.metric == "segm/AP":  # Labels without outlines are scored by their boxes.
            return figures.get("bbox/AP", -math.inf)
        raise DentalError(f"train.best_metric is {self.metric}; it must be one of {', '.join(figures)}.")

    def evaluate(self) -> dict[str, float]:
        folder = self.folder if self.trainer.iter >= self.trainer.max_iter else None
        model = self.checkpointer.model.eval()
        figures = self.validate(model, folder) if self.validate else {}
        flat = scalars(figures)
        score = self.score(flat)
        if comm.is_main_process() and self.after_evaluation and (folder or score > self.best):
            self.after_evaluation(model, figures, folder)
        if score > self.best:
            self.best = score
            self.checkpointer.save_weights("model_best", score=score, iteration=self.trainer.iter)
        self.trainer.model.train()
        return {name: value for name, value in flat.items() if math.isfinite(value)}


class PeriodicCheckpointer(hooks.PeriodicCheckpointer):
    def before_train(self) -> None:
        """Without `max_iter`, it leaves the final checkpoint to `Evaluation`."""


class Snapshots(HookBase):
    """Keeps the weights after some steps, for averaging."""

    def __init__(self, checkpointer: Checkpointer, steps: Collection[int]) -> None:
        self.checkpointer, self.steps = checkpointer, set(steps)

    def after_step(self) -> None:
        if (step := self.trainer.iter + 1) in self.steps:
            self.checkpointer.save_weights(f"snapshot_{step}")


class Watch(HookBase):
    """Logs `peak_memory_mb`, and as `NAME/PATH` each weight that a module names in `watched()`."""

    def __init__(self, model: nn.Module, period: int, device: str) -> None:
        self.period, self.device = period, device
        self.weights = {
            f"{name}/{path}": weight
            for path, module in model.named_modules()
            for name, weight in getattr(module, "watched", dict)().items()
        }

    def after_step(self) -> None:
        if (step := self.trainer.iter + 1) % self.period == 0 or step == self.trainer.max_iter:
            values = {name: weight.item() for name, weight in self.weights.items()}
            self.trainer.storage.put_scalars(
                **values, peak_memory_mb=peak_memory_mb(self.device), smoothing_hint=False
            )
