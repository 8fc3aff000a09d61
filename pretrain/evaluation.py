"""The reconstruction loss on `data.val`, under the same masks each time."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detectron2.evaluation import DatasetEvaluator
from detectron2.utils import comm
from torch.utils.data import DataLoader

from dental.data.loader import picture_loader
from dental.data.mapper import input_size
from dental.data.sampler import spread
from dental.imaging.view import working_size

from .sources import Pictures

MOST_SCORED = 32
logger = logging.getLogger(__name__)


def build_test_loader(pictures: Pictures, size: Sequence[int]) -> DataLoader:
    return picture_loader([spread(pictures.validation(), MOST_SCORED)], working_size(input_size(size)))


class ReconstructionEvaluator(DatasetEvaluator):
    def reset(self) -> None:
        self.losses: list[float] = []

    def process(self, inputs: Sequence[dict[str, Any]], outputs: Sequence[dict[str, Any]]) -> None:
        self.losses += [float(output["reconstruction"].loss) for output in outputs]

    def evaluate(self) -> dict[str, dict[str, float]]:
        self.losses = [loss for part in comm.gather(self.losses) for loss in part]
        return {"val": {"loss": sum(self.losses) / len(self.losses)}} if self.losses else {}

    def report(self, folder: Path | None) -> None:
        logger.info(f"reconstruction loss on data.val {sum(self.losses) / len(self.losses):.4f}")
