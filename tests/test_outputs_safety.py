"""`dental predict` with awkward names, bad files, earlier runs, a kill and a full disk."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dental.outputs.plan import plan
from dental.predict import load_chart
from dental.predict.batch import predict_batch
from test_outputs import FakeModel, picture, predict, table

OUT = Path("out")
SUMMARIES = ("predictions.coco.json", "teeth.csv", "report.html", "radiographs.csv", "prevalence.csv")


@pytest.fixture(autouse=True)
def in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def charts(out=OUT):
    """The radiograph behind each chart file."""
    files = (out / "charts").rglob("*.json")
    return {str(f.relative_to(out / "charts")): json.loads(f.read_bytes())["file"] for f in files}


def test_no_output_overwrites_another():
    names = ["a/1.png", "a/1.jpg", "a/1.JPG", "a/1.png.png", "b/1.png", "b/全 景.bmp", "x" * 251 + ".png"]
    names += [os.fsdecode(b"caf\xe9.png")]
    for name in names:
        picture(Path("in", name))
    for _ in range(2):
        assert predict("in", "in/b", "in/a/1.png", "--out", OUT, "--labelme") == 0
        assert sorted(charts().values()) == sorted(names)
    assert len({name.casefold() for name in charts()}) == len(names)
    assert len(list(OUT.glob("overlays/**/*.jpg"))) == len(list(OUT.glob("labelme/**/*.png"))) == len(names)
    assert charts()["b/1.json"] == "b/1.png"


def test_bad_files_are_named_and_the_rest_goes_on(capsys):
    class Choking(FakeModel):
        def chart(self, radiograph):
            if radiograph.width == 1:
                raise ValueError("too small")
            return super().chart(radiograph)

    Path("in/cut.png").write_bytes(picture(Path("in/good.png")).read_bytes()[:150])
    Path("in/empty.dcm").touch()
    picture(Path("in/dot.png"), size=(1, 1))
    assert predict("in", "in/gone.png", "--out", OUT, model=Choking()) == 1
    said = capsys.readouterr()
    for message in (
        "cut.png: is truncated",
        "empty.dcm: is empty",
        "gone.png: does not",
        "dot.png: could not",
    ):
        assert message in said.err
    assert "Charted 1 of 5" in said.out
    assert charts() == {"good.json": "good.png"}
    assert sum(row["status"] == "failed" for row in table(OUT)) == 4


def test_a_batch_of_only_bad_files_gives_whole_summaries():
    assert predict("gone.png", "--out", OUT) == 1
    assert json.loads((OUT / SUMMARIES[0]).read_bytes())["images"] == []
    assert "gone.png" in (OUT / "report.html").read_text()


@pytest.mark.parametrize("out", ["in", "in/results"])
def test_earlier_outputs_are_not_taken_as_inputs(out):
    original = picture(Path("in/a.jpg")).read_bytes()
    for folder in (out, out, "elsewhere"):
        assert predict("in", "--out", folder, "--labelme") == 0
        assert charts(Path(folder)) == {"a.json": "a.jpg"}
    assert Path("in/a.jpg").read_bytes() == original


def test_corrected_labelme_files_are_kept(capsys):
    predict(picture(Path("a.png")), "--out", OUT, "--labelme")
    (OUT / "labelme/a.json").write_text("corrected")
    assert predict("a.png", picture(Path("b.png")), "--out", OUT, "--labelme") == 0
    assert (OUT / "labelme/a.json").read_text() == "corrected"
    assert json.loads((OUT / "labelme/b.json").read_bytes())["shapes"]
    assert "corrected them: 1." in capsys.readouterr().out


def test_another_radiograph_of_the_same_name_gets_its_own_files():
    for level in (10, 20, 10, 20):
        assert predict(picture(Path("export.png"), level), "--out", OUT) == 0
    assert charts() == {"export.json": "export.png", "export-2.json": "export.png"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in", "--out", "in/a.png"], "is a file"),
        (["in", "--out", "mine"], "labelme: was not written by"),
        (["out/overlays", "--out", "out"], "lies among the outputs"),
        (["empty", "--out", "out"], "empty: no radiograph"),
        (["in", "--out", "out", "--threads", "0"], "at least 1"),
    ],
)
def test_a_refused_run_changes_nothing(arguments, cause, capsys):
    def files():
        return {path: path.stat().st_mtime_ns for path in Path().rglob("*")}

    predict(picture(Path("in/a.png")), "--out", OUT)
    picture(Path("mine/labelme/a.png"))
    Path("empty").mkdir()
    before = files()
    assert predict(*arguments) == 1
    assert cause in capsys.readouterr().err
    assert files() == before


def test_only_a_few_radiographs_are_in_memory_at_once():
    for number in range(10):
        picture(Path(f"in/{number}.png"))
    model, read = FakeModel(), []
    model.read = lambda path: read.append(path) or FakeModel().read(path)
    outcomes = predict_batch(model, plan([Path("in")], OUT), OUT, workers=2)
    assert next(outcomes).job.name == "0.png"
    time.sleep(0.2)
    assert len(read) <= 5
    outcomes.close()


def run_apart(preparation):
    """Run the command in a process of its own, on `in/`."""
    code = f"""
import os, resource, signal, sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
from test_outputs import FakeModel, predict
model = FakeModel()
{preparation}
status = predict("in", "--out", "out", "--threads", "1", model=model)
assert "torch" not in sys.modules
sys.exit(status)
"""
    for number in range(8):
        picture(Path(f"in/{number}.png"), number)
    return subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)


def test_a_kill_leaves_whole_charts_and_no_summary():
    kill = "os.kill(os.getpid(), signal.SIGKILL) if path.name == '6.png' else FakeModel().read(path)"
    assert run_apart(f"model.read = lambda path: {kill}").returncode == -signal.SIGKILL
    assert len([load_chart(OUT / "charts" / name) for name in charts()]) >= 4
    assert not any((OUT / name).exists() for name in SUMMARIES)
    assert predict("in", "--out", OUT) == 0
    assert charts() == {f"{number}.json": f"{number}.png" for number in range(8)}


@pytest.mark.parametrize("room", [1_000, 40_000])
def test_a_full_disk_stops_the_run_and_keeps_the_earlier_report(room):
    predict(picture(Path("earlier.png")), "--out", OUT)
    report = (OUT / "report.html").read_bytes()
    result = run_apart(f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))")
    assert result.returncode == 1
    assert "cannot be written" in result.stderr and "Traceback" not in result.stderr
    assert (OUT / "report.html").read_bytes() == report
    assert all(load_chart(OUT / "charts" / name).teeth for name in charts())
    assert not list(OUT.rglob("*.partial"))
