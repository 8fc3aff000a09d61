"""Average finished runs' last weights and snapshots (`train.snapshots`), into the first's model_average.pth.

python tools/average_weights.py RUN...

Several runs must have started from the same trained weights.
"""

import argparse
from pathlib import Path

import torch

from dental.engine.checkpoints import FINAL
from dental.modeling.weights import read_weights

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN")
    runs = parser.parse_args().runs
    paths = [path for run in runs for path in (run / FINAL, *sorted(run.glob("snapshot_*.pth")))]
    first, *others = map(read_weights, paths)
    if not others:
        parser.error(f"{runs[0]} holds no snapshot")
    mean = {n: torch.stack([each["model"][n] for each in (first, *others)]).mean(0) for n in first["model"]}
    kept = {key: first[key] for key in ("format_version", "spec")}
    torch.save({"model": mean} | kept, runs[0] / "model_average.pth")
