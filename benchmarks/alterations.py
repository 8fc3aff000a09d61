"""How findings fare on shrunken and altered pictures, and how many of those charts say so.

python benchmarks/alterations.py findings_val
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from dental.charting import doubts
from dental.imaging.read import Radiograph
from dental.labels.load import load_dataset
from dental.predict import Model
from dental.scoring.findings import finding_figures
from dental.scoring.truth import Truth

Change = Callable[[np.ndarray], np.ndarray]
WIDTH = 1500  # Every picture is first brought to this.


def narrowed(width: int) -> Change:
    return lambda x: cv2.resize(x, (width, width * len(x) // x.shape[1]), interpolation=cv2.INTER_AREA)


def enlarged_from(width: int) -> Change:
    return lambda x: cv2.resize(narrowed(width)(x), x.shape[::-1], interpolation=cv2.INTER_CUBIC)


def brightened(gain: float) -> Change:
    return lambda x: cv2.convertScaleAbs(x, alpha=gain)


def grainy(deviation: float) -> Change:
    return lambda x: np.random.default_rng(0).normal(x, deviation).clip(0, 255).astype(np.uint8)


def compressed(quality: int) -> Change:
    return lambda x: np.asarray(
        cv2.imdecode(cv2.imencode(".jpg", x, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)
    )


CHANGES: dict[str, Change] = {
    "unchanged": lambda x: x,
    **{f"{width} pixels wide": narrowed(width) for width in (600, 450, 300)},
    **{f"enlarged from {width}": enlarged_from(width) for width in (450, 300)},
    **{f"{gain} times as bright": brightened(gain) for gain in (1.3, 1.7)},
    **{f"noise of {deviation}": grainy(deviation) for deviation in (10, 25)},
    "8 greys": lambda x: x // 32 * 32,
    "JPEG quality 15": compressed(15),
    **{f"CLAHE, limit {limit}": cv2.createCLAHE(limit, (8, 8)).apply for limit in (10, 40)},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labels", help="with findings by tooth")
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    model = Model(args.model)
    truth = Truth(load_dataset(args.labels), model.classes)
    pictures = [narrowed(WIDTH)(record.read().pixels) for record in truth.records]
    for name, change in CHANGES.items():
        results, flagged = [], 0
        for record, pixels in zip(truth.records, map(change, pictures), strict=True):
            chart = model.chart(Radiograph(pixels, pixels.shape[1], len(pixels)))
            flagged += bool(chart.out_of_scope or {doubts.SMALL, doubts.ALTERED}.intersection(chart.review))
            scale = np.divide((record.width, record.height) * 2, (chart.width, chart.height) * 2)
            found = [replace(f, box=tuple(np.multiply(f.box, scale).tolist())) for f in chart.findings]
            results += truth.results(record, found, charted=True)
        figures = finding_figures(truth, truth.charts(results), np.ones((1, len(pictures))))
        kinds = "  ".join(f"{kind} {figures[f'F1-{kind}'][0]:.0f}" for kind in model.spec.by_tooth)
        print(f"{name:22}{kinds}  flagged {flagged} of {len(pictures)}")
