"""Train the small network that tells how a picture lies, and what kind of radiograph it is.

    python tools/train_layout.py --panoramics DIR... --outlined LABELS... --bitewings DIR... --out FILE.onnx

It needs no labels but tooth outlines for some panoramics, from which toothless mouths are painted, and
adults' bitewings and periapicals are cut.
"""

import argparse
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import torch
from films import as_film, bitewings_of, periapical
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import trange

from dental.charting.layout import KINDS, SIDE
from dental.data.exposure import Equalise, Exposure, Noise
from dental.data.extraction import remove_teeth
from dental.data.phantoms import phantom_set
from dental.data.sample import Sample, load_sample
from dental.engine.trainer import choose_precision
from dental.imaging.margins import content_box
from dental.imaging.read import find_radiographs, read_radiograph
from dental.imaging.view import stretch, to_view
from dental.labels.load import load_dataset

SOURCE_SIZE = 208, 160
OTHER, PANORAMIC, BITEWING, PERIAPICAL = range(len(KINDS))
TOOTHLESS = 0.4  # The share of the outlined panoramics that also serve without their teeth.
GREYS = Equalise(0.15), Exposure(gamma=0.7, shading=0.18), Noise(0.04)
Example = tuple[np.ndarray, int, np.ndarray]  # A picture, its kind, and its box in the whole radiograph.


class LocalContrast(nn.Module):
    """Adds a channel without the overall brightness, in which machines differ most."""

    def forward(self, x: Tensor) -> Tensor:
        def smooth(y: Tensor) -> Tensor:
            return F.interpolate(F.avg_pool2d(y, 8), scale_factor=8.0, mode="bilinear")

        detail = x - smooth(x)
        both = torch.cat([x - 0.5, 0.3 * detail / (smooth(detail.abs()) + 0.02)], 1)
        return both.contiguous(memory_format=torch.channels_last)


@dataclass
class Pools:
    panoramics: list[np.ndarray]
    bitewings: list[np.ndarray]
    adults: list[np.ndarray] = field(default_factory=list)  # Bitewings cut from panoramics.
    periapicals: list[np.ndarray] = field(default_factory=list)  # Likewise.


def network() -> nn.Module:
    widths, layers = (2, 16, 32, 32, 48, 48, 80, 80, 96), []
    for given, out in itertools.pairwise(widths):
        convolution = nn.Conv2d(given, out, 3, 1 if given == out else 2, 1, bias=False)
        layers += [convolution, nn.BatchNorm2d(out), nn.ReLU()]
    cells = (SIDE // 32) ** 2
    return nn.Sequential(
        LocalContrast(),
        *layers,
        nn.Flatten(),
        nn.Linear(cells * widths[-1], 96),
        nn.ReLU(),
        nn.Linear(96, len(KINDS) + 4),
    )


def pictures_in(folders: Sequence[Path], leave_out: Sequence[str]) -> list[np.ndarray]:
    paths = [path for folder in folders for path in find_radiographs(folder) if path.stem not in leave_out]
    pictures = (read_radiograph(path, SOURCE_SIZE).pixels for path in paths)
    return [to_view(p[y0:y1, x0:x1], SOURCE_SIZE) for p in pictures for x0, y0, x1, y1 in [content_box(p)]]


def add_painted(pools: Pools, source: str, rng: np.random.Generator) -> None:
    """Each radiograph with both jaws painted empty, or only one; and intraoral films cut from it."""
    for record in load_dataset(source).records:
        sample, jaws = load_sample(record, (640, 320)), str(rng.choice(["1234", "1234", "12", "34"]))
        if not sample.teeth:
            continue
        if rng.random() < TOOTHLESS:
            gone = [tooth for tooth in sample.teeth if tooth.name[0] in jaws]
            pools.panoramics.append(to_view(remove_teeth(sample, gone, rng).image, SOURCE_SIZE))
        pools.periapicals += [to_view(periapical(sample, rng), SOURCE_SIZE) for _ in range(2)]
        pools.adults += [to_view(film, SOURCE_SIZE) for film in bitewings_of(record, sample)]


def window(rng: np.random.Generator) -> np.ndarray:
    """What a panoramic is cut to, as shares: mostly nothing, else one side, one jaw, or the teeth alone."""
    box, how = np.array([0.0, 0, 1, 1]) + rng.uniform(-0.1, 0.1, 4) * (1, 1, -1, -1), rng.random()
    if how < 0.2 or how > 0.96:
        box[rng.choice([0, 2])] = rng.uniform(0.4, 0.6)
    if 0.2 < how < 0.4 or how > 0.96:
        box[rng.choice([1, 3])] = rng.uniform(0.47, 0.68)
    elif 0.4 < how < 0.55:
        box += rng.uniform(0, (0.18, 0.24, 0.18, 0.1)) * (1, 1, -1, -1)
    return box


def shown(picture: np.ndarray, box: np.ndarray, tilt: float, rng: np.random.Generator) -> np.ndarray:
    centre, step = (box[:2] + box[2:]) / 2 * SOURCE_SIZE, (box[2:] - box[:2]) * SOURCE_SIZE / SIDE
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-tilt, tilt), 1)[:, :2] * step
    matrix = np.column_stack([turn, centre - turn.sum(1) * SIDE / 2])
    border = cv2.BORDER_CONSTANT if rng.random() < 0.4 else cv2.BORDER_REPLICATE
    soft = cv2.blur(picture, (2, 2)) if step.max() > 1.5 else picture
    return cv2.warpAffine(soft, matrix, (SIDE, SIDE), flags=cv2.WARP_INVERSE_MAP | 1, borderMode=border)


def clutter(rng: np.random.Generator) -> np.ndarray:
    """Clouds, shapes and arcs, often symmetric, as bodies are."""
    cells = int(2 ** rng.uniform(1, 6))
    picture = cv2.resize(rng.random((cells, cells), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    picture = picture * rng.random()
    for _ in range(rng.integers(14)):
        centre, axes = rng.integers(SIDE, size=2).tolist(), rng.integers(2, SIDE // 2, 2).tolist()
        thickness = int(rng.choice([-1, 1, 3, 8]))
        cv2.ellipse(
            picture, centre, axes, rng.uniform(0, 180), 0, rng.uniform(90, 400), rng.random(), thickness
        )
    picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.3, 2.5))
    return np.maximum(picture, picture[:, ::-1]) if rng.random() < 0.5 else picture


def another_machine(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The spine's shadow brighter or darker, uneven exposure, and a steeper curve of greys."""
    x, y = np.linspace(-1, 1, picture.shape[1]), np.linspace(0, 1, len(picture))[:, None]
    spine = np.exp(-((x / rng.uniform(0.08, 0.3)) ** 2)) * y ** rng.uniform(0, 3) * rng.uniform(-0.25, 0.6)
    uneven = cv2.resize(rng.normal(0, 0.12, (3, 4)), picture.shape[::-1], interpolation=cv2.INTER_CUBIC)
    changed = picture + spine + uneven * rng.random() + rng.normal(0, 0.15) * (x**2 + y * rng.normal())
    return np.tanh((changed - np.median(changed)) * rng.uniform(0.3, 3.5)).astype(np.float32) / 2 + 0.5


def example(pools: Pools, rng: np.random.Generator) -> Example:
    def one_of(pool: list[np.ndarray]) -> np.ndarray:
        picture = pool[rng.integers(len(pool))]
        return another_machine(picture, rng) if rng.random() < 0.5 else picture

    how, box, kind = rng.random(), window(rng), OTHER
    inner = np.array([0.0, 0, 1, 1]) + rng.uniform(-0.03, 0.15, 4) * (1, 1, -1, -1)
    if how < 0.6:
        picture, kind = shown(one_of(pools.panoramics), box, 5, rng), PANORAMIC
    elif how < 0.75:
        picture, kind = shown(one_of(pools.bitewings), inner, 25, rng), BITEWING
    elif how < 0.85:
        picture, kind = as_film(shown(one_of(pools.adults), inner, 20, rng), rng), BITEWING
    elif how < 0.92:
        picture, kind = as_film(shown(one_of(pools.periapicals), inner, 12, rng), rng), PERIAPICAL
    else:
        picture = clutter(rng)
    if rng.random() < 0.5:
        picture, box = picture[:, ::-1], np.array([1 - box[2], box[1], 1 - box[0], box[3]])
    sample = Sample(stretch(np.ascontiguousarray(picture)))
    for change in GREYS:
        sample = change(sample, rng)
    picture = sample.image
    for _ in range(rng.integers(3)):  # Lettering, rulers and logos.
        x, y = rng.integers(SIDE, size=2)
        picture[y : y + rng.integers(2, 9), x : x + rng.integers(2, 20)] = rng.integers(2)
    if rng.random() < 0.5:
        turns, negative = divmod(int(rng.choice([1, 1, 2, 3, 4, 4, 4, 5, 5, 5, 6, 7])), 2)
        picture = np.rot90(1 - picture if negative else picture, turns)
        kind = kind if kind == PERIAPICAL and not negative else OTHER
    return picture, kind, box


def loss_of(output: Tensor, kinds: Tensor, boxes: Tensor) -> Tensor:
    distance = F.smooth_l1_loss(output[:, len(KINDS) :], boxes, reduction="none", beta=0.02).sum(1)
    return F.cross_entropy(output[:, : len(KINDS)], kinds) + 2 * (distance * (kinds == PANORAMIC)).mean()


def train(pools: Pools, steps: int) -> nn.Module:
    torch.manual_seed(0)
    model, rng = network(), np.random.default_rng(0)
    model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=steps, pct_start=0.1)
    half = choose_precision("auto", "cpu") == torch.bfloat16
    for _ in (progress := trange(steps, mininterval=10)):
        pictures, kinds, boxes = map(np.stack, zip(*(example(pools, rng) for _ in range(48)), strict=True))
        with torch.autocast("cpu", enabled=half):
            output = model(torch.from_numpy(pictures[:, None]))
        loss = loss_of(output.float(), torch.from_numpy(kinds), torch.from_numpy(boxes).float())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        progress.set_postfix(loss=loss.item(), refresh=False)
    return model.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--panoramics", type=Path, nargs="+", required=True, metavar="DIR")
    parser.add_argument(
        "--outlined", nargs="+", required=True, metavar="LABELS", help="panoramics with tooth outlines"
    )
    parser.add_argument("--bitewings", type=Path, nargs="+", required=True, metavar="DIR")
    parser.add_argument("--leave-out", nargs="+", default=[], metavar="STEM", help="pictures to test it on")
    parser.add_argument("--steps", type=int, default=16000)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.onnx")
    args = parser.parse_args()
    pools = Pools(*(pictures_in(folders, args.leave_out) for folders in (args.panoramics, args.bitewings)))
    rng = np.random.default_rng(0)
    for source in args.outlined:
        add_painted(pools, source, rng)
    phantoms = load_dataset(str(phantom_set(count=60, seed=7))).records
    pools.panoramics += [to_view(record.read().pixels, SOURCE_SIZE) for record in phantoms]
    model = train(pools, args.steps)
    torch.onnx.export(
        model,
        (torch.zeros(2, 1, SIDE, SIDE),),
        args.out,
        input_names=["image"],
        output_names=["layout"],
        dynamic_axes={"image": {0: "views"}, "layout": {0: "views"}},
        dynamo=False,
    )


if __name__ == "__main__":
    main()
