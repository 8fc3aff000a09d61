"""Predictions drawn beside the labels."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from dental.anatomy.classes import fills_a_gap
from dental.anatomy.draw import Mark, encode_jpeg, overlay
from dental.files import write_bytes
from dental.imaging.masks import Patch
from dental.labels.dataset import Record
from dental.scoring.charts import Comparison
from dental.scoring.truth import Result

MOST = 16


def captioned(picture: np.ndarray, text: str) -> np.ndarray:
    bar = np.zeros((28, *picture.shape[1:]), np.uint8)
    cv2.putText(bar, text, (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1, cv2.LINE_AA)
    return np.vstack([bar, picture])


def write_overlays(
    cases: Sequence[tuple[Record, Sequence[Result], Comparison]], folder: Path, name: str = "prediction"
) -> None:
    """Number the files in this order. The caption of each chart lists its wrong teeth."""
    for earlier in folder.glob("[0-9][0-9]-*.jpg"):
        earlier.unlink()
    for rank, (record, chart, comparison) in enumerate(cases, 1):
        errors = ", ".join(comparison.errors) if record.complete else ""
        sides = {
            "labels": [
                Mark(a.name, Patch.from_rle(record.rle(a)), box=None if a.outlined else a.box)
                for a in record.annotations
            ],
            f"{name}: {errors}" if errors else f"{name} ": [
                Mark(
                    r["name"],
                    Patch.from_rle(r["segmentation"]),
                    box=None if r.get("outlined", True) else r["box"],
                    gaps=r.get("teeth", ()) if fills_a_gap(r["name"]) else (),
                )
                for r in chart
            ],
        }
        pixels, size = record.read((1000, 500)).pixels, (record.width, record.height)
        pair = np.hstack([captioned(overlay(pixels, shapes, size), side) for side, shapes in sides.items()])
        write_bytes(folder / f"{rank:02d}-{Path(record.name).stem}.jpg", encode_jpeg(pair))
