"""`dental evaluate`: other tools and readers on made-up mouths, and models on phantoms."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from dental.cli import main

NUMBERS = ["16", "15", "14", "24", "25", "26"]
CLASSES = [*NUMBERS, "17", "filling"]
COUNT, SIZE = 8, (400, 200)


@pytest.fixture(autouse=True)
def in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    for n in range(COUNT):
        noise = np.random.default_rng(n).integers(0, 255, (20, 40), np.uint8)
        cv2.imwrite(f"images/p{n // 2}_{n}.png", cv2.resize(noise, SIZE))
    write("labels.json", mouths())


def shape(name, x, y=30, width=40, height=70, **fields):
    corners = [x, y, x + width, y, x + width, y + height, x + width / 2, y + height - 4, x, y + height]
    return dict(category_id=CLASSES.index(name), bbox=[x, y, width, height], segmentation=[corners], **fields)


def mouths():
    """Six teeth each, with a filling on 16."""
    teeth = [shape(name, 50 + 50 * n) for n, name in enumerate(NUMBERS)]
    return [[*map(dict, teeth), shape("filling", 60, 70, 20, 20)] for _ in range(COUNT)]


def with_errors():
    """One tooth is missed, one is misnumbered and one is extra. Two fillings move to 15."""
    found = mouths()
    del found[0][3]
    found[1][0] = shape("17", 50)
    found[2].append(shape("17", 2))
    found[4][-1] = found[5][-1] = shape("filling", 110, 70, 20, 20)
    return found


def listed(found):
    return [dict(a, image_id=n) for n, mouth in enumerate(found) for a in mouth]


def write(path, found, name="images/p{}_{}.png", size=SIZE):
    images = [
        dict(id=n, file_name=name.format(n // 2, n), width=size[0], height=size[1]) for n in range(len(found))
    ]
    categories = [dict(id=n, name=name) for n, name in enumerate(CLASSES)]
    content = dict(images=images, annotations=listed(found), categories=categories, tooth_notation="fdi")
    Path(path).write_text(json.dumps(content))


def evaluate(*arguments, labels="labels.json", out="out"):
    return main(["evaluate", str(labels), "--out", out, "--unlabelled=absent", *map(str, arguments)])


def figure(name, subject="", table=None, **which):
    rows = json.loads(Path("out/evaluation.json").read_text())["figures"]
    wanted = dict(figure=name, subject=subject, minus=None) | ({"table": table} if table else {}) | which
    (row,) = [row for row in rows if all(row[key] == value for key, value in wanted.items())]
    return row


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_a_second_readers_errors_are_counted_as_by_hand(capsys):
    write("second.json", with_errors())
    assert evaluate("--against=second.json") == 0
    assert figure("tooth F1")["value"] == pytest.approx(100 * 2 * 46 / 96, abs=1e-3)
    assert "tooth F1      95.8 (" in capsys.readouterr().out
    assert (figure("exact charts")["count"], figure("Dice")["value"]) == (5, 100)
    assert (figure("sensitivity", "16")["count"], figure("precision", "17")["out_of"]) == (7, 2)
    assert figure("sensitivity", "filling", "Findings")["value"] == 75
    # Of 8 × 32 places, 46 hold a tooth by both, and 2 by each alone.
    agreed, chance = 252 / 256, (48 / 256) ** 2 + (208 / 256) ** 2
    assert figure("kappa", "tooth present")["value"] == pytest.approx(
        (agreed - chance) / (1 - chance), abs=1e-4
    )
    assert figure("sensitivity", "filling", "Agreement, tooth by tooth")["count"] == 5
    errors = {row["file"][-5]: row["errors"] for row in rows_of("out/cases.csv") if row["errors"]}
    assert errors == {"0": "24 missed", "1": "16 as 17", "2": "17 extra"}
    assert {path.stem[-1] for path in Path("out/overlays").iterdir()} == set("01245")
    for plot in ("figures", "teeth", "confusion"):
        assert Path(f"out/{plot}.png").exists() and Path(f"out/{plot}.pdf").exists()


def test_patients_are_resampled_together(capsys):
    found = mouths()
    found[0], found[1] = [], []
    write("second.json", found)
    lows = []
    for grouping in ([], [r"--patient-pattern=^p(\d)"]):
        assert evaluate("--against=second.json", *grouping) == 0
        lows.append(figure("sensitivity")["low"])
    assert lows[1] < lows[0] - 5 and "8 radiographs of 4 patients" in capsys.readouterr().out


def test_differences_are_paired_and_names_stay_text(legible):
    write("=a|b$^$.json", with_errors())
    write("perfect.json", mouths())
    assert evaluate("--against==a|b$^$.json", "--against=perfect.json") == 0
    gain = figure("tooth F1", minus="=a|b$^$.json")
    assert (
        gain["value"] == pytest.approx(100 * 4 / 96, abs=1e-3) and gain["low"] >= 0 and 0.01 < gain["p"] < 0.2
    )
    assert r"=a\|b" in Path("out/results.md").read_text() and r"b\$" in Path("out/results.tex").read_text()
    assert rows_of("out/results.csv")[0]["name"] == "'=a|b$^$.json"
    assert legible == {"figures", "teeth", "differences", "confusion"}
    assert Path("out/2-perfect-json/confusion.png").exists()

    assert evaluate("--against=perfect.json") == 0  # Nothing of the comparison may pass for this one's.
    assert not [
        *Path("out").glob("[12]-*"),
        *Path("out").glob("differences.*"),
        *Path("out").glob("overlays/*"),
    ]


def test_a_results_list_is_cut_at_a_half_and_ranked_whole():
    found = [[dict(a, score=0.9) for a in mouth] for mouth in mouths()]
    found[0][0]["score"] = 0.3
    found[1].append(shape("26", 352, score=0.2))
    Path("results.json").write_text(json.dumps(listed(found)))
    assert evaluate("--against=results.json") == 0
    assert (figure("sensitivity")["count"], figure("precision")["value"], figure("mask AP")["value"]) == (
        47,
        100,
        100,
    )
    assert evaluate("--against=results.json", "--threshold=0.1") == 0
    assert (figure("sensitivity")["count"], figure("precision")["out_of"]) == (48, 49)


def test_boxes_alone_are_scored_by_boxes_and_need_no_pictures():
    boxes = [[{key: a[key] for key in ("category_id", "bbox")} for a in mouth] for mouth in mouths()]
    write("labels.json", boxes, "lost/p{}_{}.png")
    write("second.json", with_errors(), "elsewhere/P{}_{}.jpg")
    assert evaluate("--against=second.json") == 0
    assert figure("sensitivity")["count"] == 46 and figure("box Dice")["value"] == 100
    assert "mask AP" not in Path("out/results.md").read_text()


def test_yolo_predictions_are_read_with_their_confidence():
    Path("tool/labels").mkdir(parents=True)
    Path("tool/images").symlink_to(Path("images").absolute())
    Path("tool/classes.txt").write_text("\n".join(CLASSES))
    for n in range(COUNT):
        rows = [f"{k} {(70 + 50 * k) / 400} 0.325 0.1 0.35 {0.4 + k / 10}" for k in range(6)]
        Path(f"tool/labels/p{n // 2}_{n}.txt").write_text("\n".join(rows))
    assert evaluate("--against=tool", "--against-notation=fdi", "--threshold=0.45") == 0
    assert (figure("sensitivity")["count"], figure("box AP")["value"]) == (40, 100)


def test_labels_by_tooth_meet_outlined_ones_either_way():
    teeth = [
        dict(
            number=name, box=[(50 + 50 * n) / 400, 0.15, (90 + 50 * n) / 400, 0.5], has=["filling"] * (n == 0)
        )
        for n, name in enumerate(NUMBERS)
    ]
    pictures = [dict(file=f"images/p{n // 2}_{n}.png", teeth=teeth) for n in range(COUNT)]
    Path("ticks.json").write_text(json.dumps(dict(kinds=["filling"], pictures=pictures)))
    write("second.json", with_errors())
    for labels, other in (("ticks.json", "second.json"), ("second.json", "ticks.json")):
        assert evaluate("--against", other, "--notation=fdi", "--against-notation=fdi", labels=labels) == 0
        assert figure("sensitivity", "filling", "Agreement, tooth by tooth")["count"] == 5


def test_a_reader_of_some_radiographs_is_scored_on_those_only_when_asked(capsys):
    write("second.json", mouths()[:3])
    assert evaluate("--against=second.json") == 1
    assert "lacks 5 of 8" in capsys.readouterr().err and not Path("out").exists()
    for choice, teeth in (("--shared-only", 18), ("--images=p0_*", 12)):
        assert evaluate("--against=second.json", choice) == 0
        assert figure("sensitivity")["out_of"] == teeth


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--against=resized.json"], "800×400 pixels there"),
        (["--against=renamed.json"], "has no radiograph by the name"),
        (["--against=twice.json"], "could be"),
        (["--against=strange.json"], "image_id 99 is not listed"),
        (["--against=labels.json", "--images=q*"], "matches none"),
        (["--threshold=0.5"], "applies to --against"),
        (["--model=none.onnx"], "no such model"),
        (["--out=run"], "was not written by `dental evaluate`"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(arguments, message, capsys):
    write("resized.json", mouths(), size=(800, 400))
    write("renamed.json", mouths(), "x{}_{}.png")
    write("twice.json", mouths(), "{1}/p0_0.png")
    Path("strange.json").write_text(json.dumps([shape("16", 5, image_id=99, score=1)]))
    Path("run").mkdir()
    Path("run/results.md").write_text("a study's")
    assert evaluate(*arguments) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists() and Path("run/results.md").read_text() == "a study's"


def test_a_model_scores_as_in_training_and_as_its_own_predictions_without_pytorch(demo, demo_model):
    run, labels = demo
    assert main(["predict", str(labels.with_suffix("")), "--out=charts", f"--model={demo_model}"]) == 0
    script = "import sys; from dental.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    arguments = ["evaluate", labels, "--out=out", f"--model={demo_model}", "--against=charts"]
    printed = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    assert not {"torch", "detectron2", "omegaconf"} & set(printed.stdout.split())
    trained = json.loads((run / "results.json").read_text())["teeth"]
    own = {
        row["figure"]: float(row["value"])
        for row in rows_of("out/results.csv")
        if (row["name"], row["table"]) == ("demo.onnx", "Teeth")
    }
    assert [own["tooth F1"], own["exact charts"]] == pytest.approx(
        [trained["tooth_f1"], trained["exact_charts"]], abs=0.2
    )
    for name in ("tooth F1", "box AP", "mask AP"):
        assert figure(name, minus="demo.onnx")["value"] == pytest.approx(0, abs=0.2)
