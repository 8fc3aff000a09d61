"""Train, resume, evaluate and export each family of models in mixed precision, on one GPU and on all.

    ./run python benchmarks/gpu.py [--only swin_cascade/random ...] [--steps 40]

Without a GPU it does the same on one and on two CPU processes. The pictures are phantoms and the weights
random, so nothing is downloaded. Beside each detector, stock Detectron2's Mask R-CNN R50-FPN trains on one
device at the same size, batch and precision. Memory is one process's peak. It exits with 1 if a stage fails.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
from stock import time_training
from tabulate import tabulate

from dental.data.phantoms import write_phantoms
from dental.engine.config import load_config
from dental.engine.launch import choose_device
from dental.engine.trainer import choose_precision

FAMILIES = (
    *("fast/panoramic", "fast/bitewing", "swin_cascade/tiny", "co_mask_rcnn/co_mask_rcnn"),
    *("swin_cascade/random", "pretrain/simmim", "pretrain/um_mae"),
)


def dental(*arguments: object) -> None:
    command = [sys.executable, "-m", "dental", *map(str, arguments)]
    subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def run_stages(
    config: str, settings: list[str], processes: int, steps: int, run: Path
) -> tuple[float, float]:
    """Seconds a step and peak MB, from the resumed part."""
    train = (
        "train",
        f"--config-file={config}",
        f"--num-gpus={processes}",
        *settings,
        f"train.output_dir={run}",
    )
    dental(*train, "train.max_iter=1", "data.val=")
    dental(*train, f"train.max_iter={1 + steps}", "data.val=", "--resume")
    last = [
        row for line in (run / "metrics.json").read_text().splitlines() if "time" in (row := json.loads(line))
    ][-1]
    dental(*(word for word in train if not str(word).startswith("train.init_checkpoint")), "--eval-only")
    if not config.startswith("pretrain/"):
        dental("export", run, "--out", run / "model.onnx")
    return last["time"], last["peak_memory_mb"]


def measure(
    config: str, labels: list[Path], device: str, steps: int, folder: Path
) -> tuple[list[list[object]], bool]:
    """A row for each number of processes, and whether all went well."""
    most = torch.cuda.device_count() if device == "cuda" else 2
    precision = "fp16" if choose_precision("auto", device) == torch.float16 else "bf16"
    settings = [f"data.train={labels[0]}", f"data.val={labels[1]}", f"train.precision={precision}"]
    settings += [
        "train.pretrained=false",
        "train.init_checkpoint=",
        "train.accumulate=1",
        "train.evaluations=1",
    ]
    each, rows, passed = load_config(config).data.batch_size, [], True
    for processes in dict.fromkeys((1, most)):
        batch = each * processes if device == "cuda" else each
        row: list[object] = [config, f"{processes} × {device}", precision, batch]
        try:
            run = folder / f"{config.replace('/', '-')}-{processes}"
            seconds, memory = run_stages(
                config, [*settings, f"data.batch_size={batch}"], processes, steps, run
            )
            row += [batch / seconds, round(memory)]
        except subprocess.CalledProcessError as error:
            print(f"{' '.join(error.cmd[2:])} failed:\n{error.stdout[-3000:]}", file=sys.stderr)
            row, passed = [*row, None, None], False
        if processes == 1 and not config.startswith("pretrain/"):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # So that its peak is its own.
                pace, memory = pool.submit(time_training, config, settings, device, steps).result()
            row += [pace, round(memory)]
        print(*row[:2], "done", flush=True, file=sys.stderr)
        rows.append(row)
    return rows, passed


def main() -> int:
    device = choose_device("auto")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--only", nargs="+", default=FAMILIES, metavar="CONFIG", help=f"of {', '.join(FAMILIES)}"
    )
    parser.add_argument(
        "--steps", type=int, default=40 if device == "cuda" else 3, help="(default: %(default)s)"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        labels = [write_phantoms(Path(folder, "train"), 16, 0), write_phantoms(Path(folder, "val"), 2, 1)]
        results = [measure(config, labels, device, args.steps, Path(folder)) for config in args.only]
    header = [
        "Config",
        "On",
        "Precision",
        "Batch",
        "Pictures/s",
        "Peak MB",
        "Stock pictures/s",
        "Stock peak MB",
    ]
    print(
        torch.cuda.get_device_name() if device == "cuda" else f"No GPU; {torch.get_num_threads()} CPU threads"
    )
    print(tabulate([row for rows, _ in results for row in rows], header, "github", floatfmt=".2f"))
    return int(not all(passed for _, passed in results))


if __name__ == "__main__":
    sys.exit(main())
