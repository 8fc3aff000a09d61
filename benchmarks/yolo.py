"""Train the peer, Ultralytics YOLO11n-seg, with settings chosen for numbering teeth.

    ./run pip install ultralytics        # AGPL, and for benchmarks only
    ./run python benchmarks/yolo.py ufba425_train --out output/yolo

It starts from scratch, not from its COCO weights, which handicaps it. The weights are OUT/weights/last.pt,
and OUT/seconds.txt holds the time that training took, and its threads.
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import matplotlib
import yaml

from dental.anatomy.notation import PERMANENT
from dental.imaging.masks import Patch
from dental.labels.dataset import Dataset
from dental.labels.load import load_dataset

SIZE = 512
RECIPE = dict(batch=4, nbs=4, optimizer="AdamW", lr0=0.002, cos_lr=True, mask_ratio=2)
AUGMENTATION = dict(fliplr=0, mosaic=0, scale=0.15, translate=0.05)  # Its flip would not swap numbers.


def load_yolo(weights: str | Path) -> Any:
    """Ultralytics' model, with its downloads and its telemetry off."""
    home = Path(tempfile.gettempdir(), f"dental-yolo-{os.getuid()}")
    (home / "Ultralytics").mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), home / "Ultralytics/Arial.ttf")
    os.environ.update(
        YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=str(home)
    )
    from ultralytics import YOLO, settings

    settings.update(sync=False)
    return YOLO(weights, task="segment")


def write_folder(dataset: Dataset, folder: Path) -> Path:
    """The dataset's permanent teeth in YOLO's layout."""
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True)
    for record in dataset.records:
        shutil.copy(record.image, folder / "images" / f"{record.id}{record.image.suffix}")
        lines = []
        for annotation in (a for a in record.annotations if a.name in PERMANENT):
            outline = max(Patch.from_rle(record.rle(annotation)).outlines(), key=len)
            points = (outline + 0.5) / (record.width, record.height)
            lines.append(
                " ".join([str(PERMANENT.index(annotation.name)), *(f"{c:.5f}" for c in points.flat)])
            )
        (folder / "labels" / f"{record.id}.txt").write_text("\n".join(lines))
    # It insists on a validation set at the end, which is not timed. A few training images serve.
    (folder / "few.txt").write_text("\n".join(map(str, sorted((folder / "images").iterdir())[:4])))
    (folder / "data.yaml").write_text(
        yaml.safe_dump(dict(path=str(folder), train="images", val="few.txt", names=list(PERMANENT)))
    )
    return folder / "data.yaml"


def train(labels: str, out: Path, epochs: int) -> float:
    """Returns the seconds from the first step to the last."""
    import torch

    threads, marks = torch.get_num_threads(), []
    model = load_yolo("yolo11n-seg.yaml")
    model.add_callback(
        "on_train_start", lambda _: torch.set_num_threads(threads)
    )  # It would leave a core idle.
    for event in ("on_train_start", "on_train_epoch_end"):
        model.add_callback(event, lambda _: marks.append(time.perf_counter()))
    with tempfile.TemporaryDirectory() as folder:
        data = write_folder(load_dataset(labels), Path(folder))
        where = dict(project=out.resolve().parent, name=out.name, exist_ok=True, device="cpu", workers=0)
        quiet = dict(val=False, plots=False, amp=False, pretrained=False, cache="ram")
        model.train(data=data, imgsz=SIZE, epochs=epochs, **RECIPE, **AUGMENTATION, **where, **quiet)
    (out / "seconds.txt").write_text(f"{marks[-1] - marks[0]:.0f} {threads}\n")
    return marks[-1] - marks[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labels", metavar="PATH")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--epochs", type=int, default=16)
    args = parser.parse_args()
    print(f"Trained in {train(args.labels, args.out, args.epochs):.0f} s")
