"""What a finished pre-training run leaves: the backbone's weights, and a figure of its reconstructions."""

import io
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dental.data.dicts import picture_dict
from dental.data.mapper import EvaluationMapper
from dental.data.sampler import spread
from dental.files import write_bytes
from dental.imaging.view import working_size
from dental.reporting.style import COLUMN, plotting

from .masked import PIXEL_MEAN, PIXEL_STD, MaskedModel, Reconstruction
from .sources import Pictures

FORMAT_VERSION = 1  # Of backbone.pth.
MOST_DRAWN = 4
IN_DETECTOR = "backbone.bottom_up."
COLUMNS = ("Original", "Masked", "Reconstructed")
GREY = 0.5
logger = logging.getLogger(__name__)


def write_backbone(model: MaskedModel, path: Path) -> None:
    """The encoder under a detector's names, so that any `DetectionCheckpointer` loads it."""
    weights = {IN_DETECTOR + name: tensor.cpu() for name, tensor in model.encoder.state_dict().items()}
    content = io.BytesIO()
    torch.save({"format_version": FORMAT_VERSION, "method": type(model).__name__, "model": weights}, content)
    write_bytes(path, content.getvalue())


def panels(image: Tensor, result: Reconstruction) -> list[np.ndarray]:
    """One picture's `COLUMNS` in 0..1. The reconstruction is shown wherever the loss judges it."""
    original, predicted = (x * PIXEL_STD + PIXEL_MEAN for x in (image, result.pixels))
    masked = torch.where(result.visible, original, GREY)
    return [
        x[0, 0].cpu().numpy() for x in (original, masked, torch.where(result.scored, predicted, original))
    ]


def write_figure(rows: Sequence[Sequence[np.ndarray]], path: Path) -> None:
    height, width = rows[0][0].shape
    with plotting(path, COLUMN / len(COLUMNS) * height / width * len(rows) + 0.22) as figure:
        grid = figure.subplots(len(rows), len(COLUMNS), squeeze=False, gridspec_kw=dict(wspace=0, hspace=0))
        figure.set_layout_engine("constrained", w_pad=0.01, h_pad=0.01)
        for (row, column), axes in np.ndenumerate(grid):
            axes.imshow(rows[row][column], cmap="gray", vmin=0, vmax=1, interpolation="none")
            axes.set_title("" if row else COLUMNS[column])
            axes.set_axis_off()


class Outputs:
    """Pre-training's `train.after_evaluation`."""

    def __init__(self, pictures: Pictures) -> None:
        self.pictures = pictures

    @torch.no_grad()
    def __call__(self, model: MaskedModel, figures: dict[str, Any], folder: Path | None) -> None:
        if not folder:
            return
        write_backbone(model, folder / "backbone.pth")
        records = spread(self.pictures.validation() or self.pictures.training(), MOST_DRAWN)
        outputs = model(
            [EvaluationMapper(working_size(model.size))(picture_dict(record)) for record in records]
        )
        write_figure(
            [panels(x["image"], x["reconstruction"]) for x in outputs], folder / "reconstructions.png"
        )
        logger.info(
            f"Reconstructions are in {folder / 'reconstructions.png'}. "
            f"Start a detector with train.init_checkpoint={folder / 'backbone.pth'}"
        )
