"""What a run's folder keeps, refuses and gives away."""

import getpass
import json
import runpy
import shutil
import socket
from pathlib import Path

import cv2
import pytest
import torch
from detectron2.config import instantiate

from dental.cli import main
from dental.engine.checkpoints import is_finished
from dental.engine.config import load_config
from dental.engine.hooks import Validation
from dental.modeling.weights import read_weights


def train(*arguments):
    return main(["train", *map(str, arguments)])


@pytest.fixture
def own(phantom_labels, tmp_path):
    """A copy of the labels to change, in a folder whose name must not get out: (train, val)."""
    folder = shutil.copytree(phantom_labels[0].parent, tmp_path / "Dr Ada Secret" / "study")
    return folder / "train.json", folder / "val.json"


def edit_labels(path):
    coco = json.loads(path.read_text())
    del coco["annotations"][0]
    path.write_text(json.dumps(coco))


def edit_picture(path):
    picture = next(path.with_suffix("").iterdir())
    cv2.imwrite(str(picture), cv2.imread(str(picture)) // 2)


@pytest.mark.parametrize("edit", [edit_labels, edit_picture])
def test_resuming_on_changed_training_files_is_refused(quick, own, capsys, edit):
    assert train(*quick, f"data.train={own[0]}") == 0
    edit(own[0])
    assert train(*quick, f"data.train={own[0]}", "--resume", "train.max_iter=3") == 1
    assert "have changed" in capsys.readouterr().err


def test_resuming_on_the_same_files_elsewhere_goes_on(quick, own):
    assert train(*quick) == 0
    assert train(*quick, f"data.train={own[0]}", "--resume", "train.max_iter=3") == 0


def test_the_best_score_starts_again_on_other_validation_labels(quick, own, tmp_path, monkeypatch):
    scores = iter([50.0, 20.0])
    monkeypatch.setattr(Validation, "__call__", lambda *_: {"segm": {"AP": next(scores)}})
    assert train(*quick, f"data.val={own[1]}") == 0
    edit_labels(own[1])
    assert train(*quick, f"data.val={own[1]}", "--resume", "train.max_iter=3") == 0
    assert [read_weights(tmp_path / f"run/model_best{n}.pth")["score"] for n in ("", "-1")] == [20, 50]


@pytest.mark.parametrize("other", ["labels", "weights", "threshold"])
def test_evaluating_something_else_leaves_a_runs_results(quick, phantom_labels, tmp_path, other):
    run, arguments = tmp_path / "run", [*quick, f"data.val={phantom_labels[1]}"]
    assert train(*arguments) == 0
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    setting = {
        "labels": f"data.val={phantom_labels[0]}",
        "weights": f"train.init_checkpoint={run / 'model_best.pth'}",
        "threshold": "test.threshold=0.1",
    }[other]
    assert train(*arguments, "--eval-only", setting) == 0
    assert all(path.read_bytes() == content for path, content in before.items())
    assert (run / "evaluations/1/results.json").exists()
    (run / "confusion.png").unlink()
    assert train(*arguments, "--eval-only") == 0 and (run / "confusion.png").exists()


@pytest.mark.parametrize("config", ["fast/panoramic", "pretrain/simmim_tiny"])
def test_without_reframing_pictures_still_have_the_configs_size(config, phantom_labels):
    settings = [f"data.train={phantom_labels[0]}", "data.size=[128,64]", "data.augmentations.reframe=null"]
    for given in next(iter(instantiate(load_config(config, settings).dataloader.train))):
        assert given["image"].shape == (1, 64, 128) and given["image"].max() > 200
        assert "instances" not in given or given["instances"].gt_boxes.tensor.max() <= 128


def test_a_run_folder_names_no_user_and_no_parent_folder(quick, own, tmp_path, monkeypatch, capsys):
    run = own[0].parent / "run"
    monkeypatch.setattr(socket, "gethostname", lambda: "adas-laptop")
    places = [f"data.train=[{{path: '{own[0]}'}}]", f"data.val={own[1]}", f"train.output_dir={run}"]
    assert train(*quick, *places) == 0
    assert train(*quick, *places, "--eval-only", f"train.init_checkpoint={run / 'model_best.pth'}") == 0
    assert main(["export", str(run), "--out", str(run / "model.onnx")]) == 0
    for path in filter(lambda path: path.is_file(), run.rglob("*")):
        content = path.name.encode() + path.read_bytes()
        for secret in ("Ada Secret", "adas-laptop", tmp_path.name, f"pytest-of-{getpass.getuser()}"):
            assert secret.encode() not in content, (path, secret)

    moved = shutil.move(run, tmp_path / "moved")
    resume = ["--config-file", moved / "config.yaml", "--resume"]
    assert (
        train(*resume, "train.max_iter=3") == 0 and read_weights(moved / "model_final.pth")["iteration"] == 2
    )
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "colleague"))
    assert train(*resume, "train.max_iter=4") == 1
    assert "Give it with data.train=PATH" in capsys.readouterr().err
    assert train(*resume, "train.max_iter=4", *places[:2]) == 0


def test_the_log_hides_a_folder_that_only_the_labels_name(quick, own, tmp_path):
    coco = json.loads(own[0].read_text())
    for image in coco["images"]:
        image["file_name"] = str(own[0].with_suffix("") / image["file_name"])
    coco["annotations"].append(
        coco["annotations"][0] | {"id": 9999}
    )  # Draws a warning that names its picture.
    (tmp_path / "labels.json").write_text(json.dumps(coco))
    assert train(*quick, f"data.train={tmp_path / 'labels.json'}") == 0
    log = (tmp_path / "run/log.txt").read_text()
    assert "phantom-0-0001.png" in log and "Ada Secret" not in log


def test_only_the_newest_checkpoint_is_kept(quick, tmp_path):
    (tmp_path / "run").mkdir()
    for steps in (3, 5):
        assert train(*quick, "--resume", "train.checkpoint_period=2", f"train.max_iter={steps}") == 0
        assert [path.name for path in (tmp_path / "run").glob("*.pth")] == ["model_final.pth"]


def test_a_run_whose_last_evaluation_failed_is_not_finished_and_loses_no_step(
    quick, phantom_labels, tmp_path, capsys
):
    arguments = [*quick, f"data.val={phantom_labels[1]}"]
    assert train(*arguments, "train.best_metric=nothing") == 1 and not is_finished(tmp_path / "run")
    assert train(*arguments, "--resume") == 0 and is_finished(tmp_path / "run")
    assert "for 2 steps, from 2" in capsys.readouterr().out


def test_starting_the_loader_draws_none_of_a_steps_random_numbers(quick):
    """Detectron2's main branch starts it within the first step after a resume."""
    loader = instantiate(load_config("fast/panoramic", quick[1:]).dataloader.train)
    before = torch.get_rng_state()
    next(iter(loader))
    assert torch.equal(torch.get_rng_state(), before)


def test_swin_weights_load_from_a_state_dict_key(tmp_path):
    torch.save({"state_dict": {"a": torch.ones(1)}, "epoch": 3}, tmp_path / "weights.pth")
    assert list(read_weights(tmp_path / "weights.pth")["model"]) == ["a"]


def test_snapshots_are_averaged_with_the_last_weights(quick, tmp_path, monkeypatch):
    assert main(["train", *quick, "train.snapshots=[1]"]) == 0
    monkeypatch.setattr("sys.argv", ["average_weights.py", str(run := tmp_path / "run")])
    runpy.run_path(str(Path(__file__).parents[1] / "tools/average_weights.py"), run_name="__main__")
    names = "snapshot_1", "model_final", "model_average"
    early, last, mean = (torch.load(run / f"{n}.pth")["model"]["roi_heads.cls_score.weight"] for n in names)
    assert not torch.equal(early, last) and torch.allclose(mean, (early + last) / 2)
