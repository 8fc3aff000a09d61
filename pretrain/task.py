"""The task of pre-training a backbone, for the loop that also trains detectors."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from detectron2.config import instantiate
from detectron2.utils import comm
from omegaconf import DictConfig
from torch import nn

from dental.data.loader import Batches, Stream
from dental.engine.detection import input_size
from dental.errors import DentalError
from dental.imaging.view import to_view, working_size

from .masked import MaskedModel
from .outputs import panels, write_backbone, write_figure
from .sources import check_pictures, read_source, training_records

MOST_SCORED = 32  # Validation radiographs.
MOST_DRAWN = 4
logger = logging.getLogger(__name__)


class Pretraining:
    def __init__(self, cfg: DictConfig, trained: dict[str, Any] | None) -> None:
        data = cfg.data
        if not (data.train or (trained and data.val)):
            raise DentalError("name the radiographs with data.train=PATH: a folder, or a training split.")
        self.size = input_size(cfg)
        sources = [str(instantiate(source)) for source in (data.train, *data.extra) if source]
        self.train = training_records(sources, data.notation)
        self.val = read_source(str(instantiate(data.val)), data.notation) if data.val else []
        self.notes, self.train_size = check_pictures(self.train, self.val), len(self.train)
        self.classes: Sequence[str] = ()
        self.about: dict[str, Any] = {}

    def configure(self, cfg: DictConfig) -> None:
        """No setting comes from the data."""

    def batches(self, cfg: DictConfig, size: int) -> Batches:
        steps = [instantiate(step) for step in cfg.data.augmentations.values() if step]
        return Batches(Stream(self.train, self.size, steps, cfg.train.seed), size)

    @torch.no_grad()
    def evaluate(self, cfg: DictConfig, model: nn.Module, folder: Path | None) -> dict[str, dict[str, float]]:
        """The loss on `data.val`, under the same masks each time. The last call also writes the outputs."""
        assert isinstance(model, MaskedModel)
        if not (comm.is_main_process() and (self.val or folder)):
            return {}
        if folder:
            write_backbone(model, folder / "backbone.pth")
        records, most = (self.val, MOST_SCORED) if self.val else (self.train, MOST_DRAWN)
        generator, losses = torch.Generator().manual_seed(0), []
        rows: list[Any] = []
        for record in records[:: max(1, len(records) // most)][:most]:
            view = to_view(record.read(working_size(self.size)).pixels, self.size)
            image = model.prepare([torch.from_numpy(view)[None]])
            result = model.reconstruct(image, generator)
            losses.append(float(result.loss))
            if len(rows) < MOST_DRAWN:
                rows.append(panels(image, result))
        loss = sum(losses) / len(losses)
        if self.val:
            logger.info(f"reconstruction loss on data.val {loss:.4f}")
        if folder:
            write_figure(rows, folder / "reconstructions.png")
            logger.info(
                f"Reconstructions are in {folder / 'reconstructions.png'}. "
                f"Start a detector with train.init_checkpoint={folder / 'backbone.pth'}"
            )
        return {"val": {"loss": loss}} if self.val else {}
