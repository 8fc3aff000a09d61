"""Runs the commands of docs/guide.md as written, on phantoms, with training cut to a step."""

import json
import re
import shlex
from pathlib import Path

import cv2
import numpy as np

from dental.cli import main
from dental.data.phantoms import draw_phantom
from test_evaluate import rows_of
from test_outputs import table
from test_review_folder import REVIEW, act, reviewing

GUIDE = Path(__file__).parents[1] / "docs/guide.md"
SHORT = ["train.max_iter=1", "train.pretrained=false", "train.cpu_processes=1", "data.batch_size=1"]
EXTRA = {"train": SHORT, "study": [*SHORT, "study.folds=[0]"]}


def write_phantom(path, labelled):
    picture, objects = draw_phantom(np.random.default_rng(int(path.name[:4])))
    path.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(path), picture)
    shapes = [
        {"label": name, "points": max(mask.outlines(), key=len).tolist(), "shape_type": "polygon"}
        for name, mask in objects
    ]
    if labelled:
        content = {
            "shapes": shapes,
            "imagePath": path.name,
            "imageData": None,
            "imageWidth": 512,
            "imageHeight": 256,
        }
        path.with_suffix(".json").write_text(json.dumps(content))


def test_the_guide_runs_from_start_to_end(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for patient in range(12):
        write_phantom(Path("clinic" if patient < 10 else "new", f"{patient:04}_2024.png"), patient < 10)
    Path("patients.csv").write_text("patient,age\n10,34\n11,61\n")
    lines = "".join(re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.S)).splitlines()
    for program, *arguments in map(shlex.split, lines):
        assert program == "dental"
        if arguments[0] == "review":  # In place of a person at the browser.
            with reviewing(Path(arguments[1])) as cases:
                act(cases, "0010_2024", REVIEW)
        else:
            assert main([*arguments, *EXTRA.get(arguments[0], [])]) == 0, arguments
    assert "From the shipped model" in Path("study/results.md").read_text()
    assert "charts/: 1 radiographs" in Path("output/round-2/log.txt").read_text()
    assert "clinic.onnx minus shipped" in Path("comparison/results.md").read_text()
    assert [row["age"] for row in rows_of("charts/radiographs.csv")] == ["34", "61"]
    assert {row["charts"] for row in rows_of("charts/prevalence.csv")} == {"all", "reviewed", "not reviewed"}
    models = {(row["model"], row["chart_reviewed"]) for row in table(Path("charts"))}
    assert models == {("clinic.onnx", "yes"), ("clinic-2.onnx", "no")}
