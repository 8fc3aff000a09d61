"""What helps a small model to number teeth: each arm trains `fast/panoramic` for the same number of steps.

    python benchmarks/numbering.py --out DIR --teacher teacher.onnx --score-on ufba425_val OTHER.json

It needs the sets of datasets/outline_panoramics.py. Finished arms are not run again. Each difference is
against the arm named beside it, with a 95% interval over radiographs. That leaves out the spread of seeds.
"""

import argparse
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dental.anatomy.notation import PERMANENT
from dental.labels.load import datasets_root, load_dataset
from dental.predict import Model
from dental.scoring.bootstrap import interval, resamplings
from dental.scoring.figures import score
from dental.scoring.truth import Truth

STEPS = 1128  # Those of `fast/panoramic` on UFBA-425.
UNLABELLED = "asuncion", "dc1000/train", "unlabelled"
FIGURES = "mask_ap", "tooth_f1", "exact_charts"


class Arm(NamedTuple):
    against: str | None
    settings: list[str]
    config: str = "fast/panoramic"


def with_ufba(**weights: float) -> str:
    """UFBA-425 makes up about half of each mix."""
    sources = (f"{{path: {path}, weight: {weight}, labels: [teeth]}}" for path, weight in weights.items())
    return f"data.train=[ufba425_train, {', '.join(sources)}]"


def arms(out: Path) -> dict[str, Arm]:
    own, taught = ({str(out / f"labels-{by}/predictions.coco.json"): 0.53} for by in ("own", "teacher"))
    return {
        "ufba": Arm(None, ["data.train=ufba425_train"]),
        "no-extractions": Arm("ufba", ["data.train=ufba425_train", "data.augmentations.extraction=null"]),
        "own-labels": Arm("ufba", [with_ufba(**own)]),
        "teacher-labels": Arm("own-labels", [with_ufba(**taught)]),
        "checked-labels": Arm("teacher-labels", [with_ufba(outlined_gaps=0.53, outlined_others=0.53)]),
        "gaps-only": Arm("checked-labels", [with_ufba(outlined_gaps=0.85)]),
        "recipe": Arm("checked-labels", [], "fast/shipped"),
        "recipe-unpainted": Arm(
            "recipe",
            [
                f"data.augmentations.{name}=null"
                for name in ("extraction", "closed_gap", "toothless", "replacements")
            ],
            "fast/shipped",
        ),
    }


def dental(*arguments: object) -> None:
    subprocess.run(["dental", *map(str, arguments)], check=True)


def trained(name: str, arm: Arm, out: Path, teacher: Path) -> Path:
    if (exported := out / f"{name}.onnx").exists():
        return exported
    labellers = {"own-labels": ("own", out / "ufba.onnx"), "teacher-labels": ("teacher", teacher)}
    if name in labellers and not (folder := out / f"labels-{labellers[name][0]}").exists():
        pictures = (datasets_root() / part for part in UNLABELLED)
        dental("predict", *pictures, "--model", labellers[name][1], "--out", folder)
    run = [f"train.output_dir={out / name}", f"train.max_iter={STEPS}", "train.evaluations=1"]
    run += ["data.val=", "dataloader.train.mapper.cache_mb=1600"]
    dental("train", "--resume", "--config-file", arm.config, *run, *arm.settings)
    dental("export", out / name, "--out", exported)
    return exported


def figures(model: Model, truth: Truth) -> dict[str, np.ndarray]:
    charts = ((record, model.predict(record.image)) for record in truth.records)
    results = [r for record, chart in charts for r in truth.results(record, chart.teeth, charted=True)]
    return score(truth, results, resamplings(range(len(truth.records))))["teeth"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--teacher", type=Path, required=True, metavar="MODEL.onnx")
    parser.add_argument("--score-on", nargs="*", default=[], metavar="LABELS")
    parser.add_argument("--arms", nargs="+", choices=list(arms(Path())), default=list(arms(Path())))
    args = parser.parse_args()
    every = arms(args.out)
    models = {name: trained(name, every[name], args.out, args.teacher) for name in args.arms}
    for source in args.score_on:
        labels = Truth(load_dataset(source), PERMANENT)
        scores = {name: figures(Model(path), labels) for name, path in models.items()}
        print(source)
        for name, own in scores.items():
            line = "  ".join(f"{figure} {own[figure][0]:.1f}" for figure in FIGURES)
            if (other := every[name].against) in scores:
                gain = interval(own["tooth_f1"] - scores[other]["tooth_f1"])
                line += "  tooth F1 {:+.1f} ({:+.1f} to {:+.1f})".format(*gain) + f" against {other}"
            print(f"  {name:18}{line}")
