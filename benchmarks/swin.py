"""Time of swin_cascade/tiny.py beside Swin-T in Detectron2's stock Cascade Mask R-CNN, on a CPU.

./run python benchmarks/swin.py [--rounds 3] [--size 448 224]

Both take the same phantoms at the same size, in turns, with random weights. Loading pictures and
pasting masks are not timed.
"""

import argparse
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from detectron2 import model_zoo
from detectron2.config import LazyCall as L
from detectron2.config import instantiate
from detectron2.utils.events import EventStorage
from omegaconf import DictConfig
from stock import with_stock_masks
from tabulate import tabulate
from torch import nn

from dental.data.phantoms import write_phantoms
from dental.engine.config import load_config
from dental.engine.launch import keep_freed_memory
from dental.engine.loop import build_model, build_optimizer
from dental.engine.trainer import choose_precision
from dental.modeling.backbone import TimmBackbone
from dental.modeling.detector import ToothRCNN

Batch = list[dict[str, Any]]
TEETH = 32


def stock_model(cfg: DictConfig) -> nn.Module:
    """The model zoo's Cascade Mask R-CNN on timm's unchanged Swin."""
    model = model_zoo.get_config("common/models/cascade_rcnn.py").model
    swin = cfg.model.backbone.bottom_up
    model.backbone.bottom_up = L(TimmBackbone)(
        name=swin.name, img_size=list(cfg.data.size)[::-1], drop_path_rate=swin.drop_path_rate
    )
    model.backbone.in_features = list(cfg.model.backbone.in_features)
    model.update({key: [255 * cfg.model[key][0]] for key in ("pixel_mean", "pixel_std")})
    model.roi_heads.num_classes = instantiate(cfg.data.num_classes)
    for predictor in model.roi_heads.box_predictors:  # As many masks as a trained model would draw.
        predictor.update(test_score_thresh=0.0, test_topk_per_image=TEETH)
    return instantiate(model)


def train(model: nn.Module, optimizer: torch.optim.Optimizer, precision: torch.dtype, batch: Batch) -> None:
    optimizer.zero_grad()
    with EventStorage(), torch.autocast("cpu", precision, enabled=precision != torch.float32):
        losses = model.train()(batch)
    torch.stack([loss.float() for loss in losses.values()]).sum().backward()
    optimizer.step()


@torch.no_grad()
def predict(model: Any, looks: int, batch: Batch) -> None:
    for sample in batch * looks:
        if isinstance(model.eval(), ToothRCNN):
            model.detect(sample["image"][None] / 255)
        else:
            model.inference([{"image": sample["image"]}], do_postprocess=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3, help="after one that warms up")
    parser.add_argument("--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as folder:
        settings = [f"data.train={write_phantoms(Path(folder, 'train'), 4, 0)}", "optimizer.lr=1e-5"]
        cfg = load_config("swin_cascade/tiny", settings + [f"data.size={args.size}"] * bool(args.size))
        batch = next(iter(instantiate(cfg.dataloader.train)))
        tiny, stock = build_model(cfg), stock_model(cfg)
    contestants = {"stock": (stock, list(map(with_stock_masks, batch))), "tiny": (tiny, batch)}

    optimizers = {
        "stock": torch.optim.AdamW(stock.parameters(), 1e-5, fused=True),
        "tiny": build_optimizer(cfg, tiny),
    }

    jobs: dict[tuple[str, str], Callable[[], None]] = {}
    for name, (model, inputs) in contestants.items():
        optimizer = optimizers[name]
        for precision in dict.fromkeys([torch.float32, choose_precision("auto", "cpu")]):
            row = f"training, {str(precision).removeprefix('torch.')}"
            jobs[row, name] = partial(train, model, optimizer, precision, inputs)
        jobs["prediction, float32", name] = partial(predict, model, 1, inputs)
    jobs["prediction, float32, tiny looks twice", "tiny"] = partial(predict, tiny, 2, batch)

    times: dict[tuple[str, str], list[float]] = {key: [] for key in jobs}
    for _ in range(args.rounds + 1):
        for key, job in jobs.items():
            start = time.perf_counter()
            job()
            times[key].append((time.perf_counter() - start) / len(batch))
    seconds = {key: statistics.median(spent[1:]) for key, spent in times.items()}
    rows = []
    for row in dict.fromkeys(row for row, _ in seconds):
        theirs = seconds.get((row, "stock"), seconds["prediction, float32", "stock"])
        rows.append([row, theirs, seconds[row, "tiny"], f"{theirs / seconds[row, 'tiny']:.1f}×"])
    print("Seconds per image at {}×{}, on {} threads".format(*cfg.data.size, torch.get_num_threads()))
    print(tabulate(rows, ["", "Stock", "tiny.py", "Speed"], "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
