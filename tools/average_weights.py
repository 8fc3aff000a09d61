"""Average a finished run's last weights with its snapshots (`train.snapshots`), into model_average.pth.

python tools/average_weights.py output/shipped
"""

import argparse
from pathlib import Path

import torch

from dental.engine.checkpoints import FINAL
from dental.modeling.weights import read_weights

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    run = parser.parse_args().run
    final, others = (
        read_weights(run / FINAL),
        [read_weights(path) for path in sorted(run.glob("snapshot_*.pth"))],
    )
    if not others:
        parser.error(f"{run} holds no snapshot")
    mean = {n: torch.stack([each["model"][n] for each in (final, *others)]).mean(0) for n in final["model"]}
    torch.save(
        {"model": mean} | {key: final[key] for key in ("format_version", "spec")}, run / "model_average.pth"
    )
