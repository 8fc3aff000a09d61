"""File to full-size masks and chart, beside stock Detectron2 and YOLO11n-seg, in one run.

    ./run pip install ultralytics        # AGPL, and for benchmarks only
    ./run python benchmarks/speed.py --quick --check
    ./run python benchmarks/speed.py --images FOLDER --yolo output/yolo --labels VAL --train TRAIN

Each contender has its own process, and they take turns on the same files with the same threads. Without
--images the files are phantoms of 2900×1450. A peer without trained weights is made to return 30 objects.
--labels also scores this project and YOLO; --train also times training to YOLO's mask AP.
"""

import argparse
import os
import resource
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tabulate import tabulate
from yolo import SIZE, load_yolo

from dental.anatomy.chart import Finding
from dental.anatomy.notation import PERMANENT
from dental.data.phantoms import draw_phantom
from dental.imaging.masks import Patch
from dental.imaging.read import find_radiographs
from dental.labels.dataset import Dataset
from dental.labels.load import load_dataset
from dental.predict import Model
from dental.scoring import figures
from dental.scoring.truth import Truth

OBJECTS = 30
FIGURES = {"box AP": "box_ap", "mask AP": "mask_ap", "tooth F1": "tooth_f1", "exact charts": "exact_charts"}
OURS, QUICK, STOCK = "dental", "dental --quick", "Mask R-CNN R50-FPN"
YOLOS = {"YOLO11n-seg, PyTorch": "pt", "YOLO11n-seg, ONNX Runtime": "onnx"}
Predict = Callable[[Path], Any]


def stock_predictor() -> Predict:
    from detectron2 import model_zoo
    from detectron2.engine import DefaultPredictor
    from detectron2.utils.file_io import PathManager

    PathManager.set_logging(False)
    cfg = model_zoo.get_config("COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml")
    cfg.merge_from_list(["MODEL.DEVICE", "cpu", "MODEL.WEIGHTS", "", "MODEL.PIXEL_STD", [5000.0] * 3])
    cfg.merge_from_list(["MODEL.ROI_HEADS.NUM_CLASSES", 32, "MODEL.ROI_HEADS.SCORE_THRESH_TEST", 0.0])
    cfg.merge_from_list(["TEST.DETECTIONS_PER_IMAGE", OBJECTS, "INPUT.MIN_SIZE_TEST", SIZE])
    predictor = DefaultPredictor(cfg)
    return lambda path: predictor(cv2.imread(str(path)))


def yolo_predictor(run: Path | None, form: str, scratch: Path) -> Predict:
    """Returns its result and its masks at full size.

    Pictures are squeezed square, like its training set. Letterboxed, it finds almost no tooth in them.
    """
    import torch

    threads = torch.get_num_threads()
    model = load_yolo(run / "weights/last.pt" if run else "yolo11n-seg.yaml")
    options = dict(conf=0.25) if run else dict(conf=0.0, max_det=OBJECTS)
    if form == "onnx":
        os.chdir(scratch)
        model = load_yolo(Path(model.export(format="onnx", imgsz=SIZE, simplify=False)).resolve())

    def predict(path: Path) -> Any:
        torch.set_num_threads(threads)  # It would leave a core idle.
        picture: Any = cv2.imread(str(path))
        square = cv2.resize(picture, (SIZE, SIZE))
        result = model.predict(square, imgsz=SIZE, retina_masks=True, verbose=False, **options)[0]
        masks = result.masks.data.byte().numpy() if result.masks else ()
        return result, [cv2.resize(mask, picture.shape[1::-1]) for mask in masks]

    return predict


class Contender:
    """Lives in its own process."""

    predict: Predict

    @classmethod
    def start(cls, name: str, args: argparse.Namespace, scratch: Path) -> None:
        warnings.simplefilter("ignore")
        if name in YOLOS:
            cls.predict = yolo_predictor(args.yolo, YOLOS[name], scratch)
        elif name == STOCK:
            cls.predict = stock_predictor()
        else:
            cls.predict = Model(args.model, quick=name == QUICK).predict

    @classmethod
    def turn(cls, paths: list[Path]) -> tuple[list[float], float]:
        """Seconds for each file, and the process's peak memory in MB."""
        seconds = []
        for path in paths:
            start = time.perf_counter()
            cls.predict(path)
            seconds.append(time.perf_counter() - start)
        return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def race(args: argparse.Namespace, paths: list[Path], scratch: Path) -> dict[str, float]:
    """Median seconds by contender."""
    pools = {
        name: ProcessPoolExecutor(1, get_context("spawn"), Contender.start, (name, args, scratch))
        for name in (OURS, QUICK, *YOLOS, STOCK)
    }
    seconds: dict[str, list[float]] = {name: [] for name in pools}
    memory = {}
    for warm in [False] + [True] * (2 if args.quick else 4):
        for name, pool in pools.items():
            taken, memory[name] = pool.submit(Contender.turn, paths if warm else paths[:2]).result()
            seconds[name] += taken * warm
            time.sleep(0.3)  # Lets its threads stop spinning.
    for pool in pools.values():
        pool.shutdown()
    median = {name: statistics.median(taken) for name, taken in seconds.items()}
    rows = [(name, 1000 * t, t / median[OURS], t / median[QUICK], memory[name]) for name, t in median.items()]
    header = [f"{len(paths)} files", "median ms", f"× {OURS}", f"× {QUICK}", "peak MB"]
    print(tabulate(rows, header, "github", floatfmt=("", ".0f", ".1f", ".1f", ".0f")))
    return median


def yolo_teeth(result: Any, masks: list[np.ndarray]) -> list[Finding]:
    """Its best detection of each number, if that scores 0.25 or more."""
    best: dict[str, Finding] = {}
    for (*box, chance, number), mask in zip(result.boxes.data.tolist(), masks, strict=True):
        x0, y0, x1, y1 = np.multiply(box, mask.shape[::-1] * 2) / SIZE
        name = result.names[int(number)]
        best.setdefault(name, Finding(name, chance, (x0, y0, x1, y1), Patch.tight(mask > 0)))
    return list(best.values())


def teeth_figures(labels: Dataset, charted: Sequence[Sequence[Finding]]) -> dict[str, float]:
    truth, pairs = Truth(labels, PERMANENT), zip(labels.records, charted, strict=True)
    results = [result for record, teeth in pairs for result in truth.results(record, teeth, charted=True)]
    teeth = figures.score(truth, results)["teeth"]
    return {name: float(teeth[key][0]) for name, key in FIGURES.items() if key in teeth}


def score(args: argparse.Namespace, source: str, scratch: Path) -> dict[str, dict[str, float]]:
    labels, peer = load_dataset(source), yolo_predictor(args.yolo, "pt", scratch)
    models = {OURS: Model(args.model), QUICK: Model(args.model, quick=True)}
    charts = {name: [model.predict(r.image).teeth for r in labels.records] for name, model in models.items()}
    charts["YOLO11n-seg"] = [yolo_teeth(*peer(record.image)) for record in labels.records]
    scored = {name: teeth_figures(labels, teeth) for name, teeth in charts.items()}
    print(tabulate([{source: name} | row for name, row in scored.items()], "keys", "github", floatfmt=".1f"))
    return scored


def train_to(target: float, args: argparse.Namespace, scratch: Path) -> None:
    """Train for more and more epochs, each time from the start, until the mask AP reaches the target."""
    import torch

    from dental.engine.job import Job, run_job
    from dental.export.onnx_file import exported_run

    peer, threads = map(int, (args.yolo / "seconds.txt").read_text().split())
    labels = load_dataset(args.labels[0])
    torch.set_num_threads(threads)  # As many as YOLO had.
    for epochs in (2, 3, 4, 6, 8, 16):
        settings = [
            f"data.train={args.train}",
            f"train.epochs={epochs}",
            f"train.output_dir={scratch / str(epochs)}",
        ]
        start = time.perf_counter()
        run = run_job(Job("fast/panoramic", settings))
        taken = time.perf_counter() - start
        model = Model(exported_run(run))
        reached = teeth_figures(labels, [model.predict(r.image).teeth for r in labels.records])["mask AP"]
        print(
            f"{epochs} epochs: mask AP {reached:.1f} in {taken:.0f} s; "
            f"YOLO {target:.1f} in {peer:.0f} s, {peer / taken:.1f}×"
        )
        if reached >= target:
            return


def phantom_files(folder: Path) -> list[Path]:
    for n in range(6):
        rng = np.random.default_rng(n)
        picture = cv2.resize(draw_phantom(rng)[0], (2900, 1450)) + rng.normal(0, 2, (1450, 2900))
        cv2.imwrite(str(folder / f"{n}.jpg"), np.clip(picture, 0, 255).astype(np.uint8))
    return find_radiographs(folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--images", type=Path, metavar="FOLDER", help="full-size panoramics")
    parser.add_argument("--model", type=Path, metavar="MODEL.onnx")
    parser.add_argument(
        "--yolo", type=lambda text: Path(text).resolve(), metavar="DIR", help="from benchmarks/yolo.py"
    )
    parser.add_argument("--labels", nargs="+", default=[], metavar="PATH")
    parser.add_argument("--train", metavar="PATH", help="what YOLO was trained on")
    parser.add_argument("--quick", action="store_true", help="fewer files and rounds")
    parser.add_argument("--check", action="store_true", help="exit 1 if a prediction target is missed")
    args = parser.parse_args()
    if (args.labels and not args.yolo) or (args.train and not args.labels):
        parser.error("--labels needs --yolo, and --train needs --labels")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        paths = find_radiographs(args.images.resolve()) if args.images else phantom_files(scratch)
        median = race(args, paths[: 8 if args.quick else None], scratch)
        scores = [score(args, source, scratch) for source in args.labels]
        if args.train:
            train_to(scores[0]["YOLO11n-seg"]["mask AP"], args, scratch)
    targets = {
        "150 ms or less": median[OURS] <= 0.15,
        "2× as fast as YOLO, with --quick": min(median[name] for name in YOLOS) >= 2 * median[QUICK],
        "15× as fast as Mask R-CNN, with --quick": median[STOCK] >= 15 * median[QUICK],
    }
    for figure in ("mask AP", "tooth F1") if scores else ():
        targets[f"higher {figure} than YOLO, with --quick"] = all(
            s[QUICK][figure] > s["YOLO11n-seg"][figure] for s in scores
        )
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return int(args.check and not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main())
