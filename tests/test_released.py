"""What release 0.1.0 stored still opens, and what its docs showed still works. See released/."""

import importlib
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

from dental.cli import main
from dental.engine.config import changed_keys, load_config, to_plain
from dental.engine.hooks import PeriodicCheckpointer
from dental.engine.loop import build_model
from dental.labels.load import load_dataset
from dental.labels.split import load_split
from dental.modeling.weights import load_initial, read_weights, stored_spec
from dental.predict import Model, chart_to_dict, load_chart

ARCHIVE = Path(__file__).parent / "released/0.1.0/stored.tar.xz"


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("unbroken.json").read_text())


def test_each_saved_config_is_todays_config():
    paths = sorted(Path("configs").rglob("*.yaml"))
    assert len(paths) == 18
    for path in (
        path for path in paths if path.stem not in ("shipped", "um_mae_tiny")
    ):  # Those now learn more.
        today = load_config(path.relative_to("configs").with_suffix(""))
        changed = set(changed_keys(to_plain(load_config(path)), to_plain(today)))
        changed = {key for key in changed if not key.endswith("smooth_l1_beta")}  # Old runs keep their loss.
        assert changed <= {"data.train", "test.decline_above", "train.pretrained", "train.for_bitewings"}, (
            path
        )


@pytest.mark.parametrize("how", ["its config.yaml", "its command"])
def test_a_killed_run_resumes_where_it_was(stored, how, monkeypatch):
    losses = []

    def note(hook):
        losses.append(
            {name: value for name, (value, _) in hook.trainer.storage.latest().items() if "loss" in name}
        )

    monkeypatch.setattr(PeriodicCheckpointer, "after_step", note)
    arguments = ["--config-file=killed/config.yaml"] if how == "its config.yaml" else stored["arguments"]
    assert main(["train", *arguments, "train.output_dir=killed", "--resume"]) == 0
    # The first steps show that the weights, the data and the optimiser's state went on; then warm-ups differ.
    assert len(losses) == 4
    for step in (0, 1):
        assert losses[step] == pytest.approx(stored["losses"][2 + step], rel=0.05)  # Dropout is drawn anew.
    assert "filling" in stored_spec("killed/model_final.pth").classes


def test_a_run_without_digests_still_notices_other_classes(capsys):
    labels = Path("labels/train.json")
    labels.write_text(labels.read_text().replace("Filling", "Post"))
    assert main(["train", "--config-file=killed/config.yaml", "--resume"]) == 1
    assert "now hold post" in capsys.readouterr().err


def test_the_optimisers_state_reaches_the_weights_that_it_belongs_to():
    for folder in ("finished", "pretrain-finished"):
        before = read_weights(f"{folder}/model_final.pth")
        assert main(["train", f"--config-file={folder}/config.yaml", "--resume"]) == 0
        after = read_weights(f"{folder}/model_final.pth")
        states = after["trainer"]["optimizer"]
        assert len(states) == len(before["trainer"]["optimizer"]["state"]) and after["format_version"] == 2
        for name, state in states.items():
            assert state.get("mean", state.get("exp_avg")).shape == after["model"][name].shape, name
        assert not list(Path(folder).glob("model_0*.pth"))


def test_a_finished_run_evaluates_and_fine_tunes():
    before = json.loads(Path("finished/results.json").read_text())
    assert main(["train", "--config-file=finished/config.yaml", "--eval-only"]) == 0
    after = json.loads(Path("finished/results.json").read_text())
    assert all(before[group].keys() <= after[group].keys() for group in ("bbox", "segm", "teeth"))
    assert after["bbox"]["AR50"] == pytest.approx(before["bbox"]["AR50"], abs=1)
    settings = ["train.init_checkpoint=finished.onnx", "train.output_dir=next", "train.max_iter=1"]
    assert main(["train", "--config-file=finished/config.yaml", *settings]) == 0
    assert stored_spec("next/model_final.pth").classes == Model("finished.onnx").classes


def test_pretraining_resumes_and_its_backbone_loads():
    assert main(["train", "--config-file=pretrain-killed/config.yaml", "--resume"]) == 0
    model = build_model(load_config("pretrain-finished/config.yaml"))
    load_initial(model, "pretrain-finished/backbone.pth")
    resumed = read_weights("pretrain-killed/backbone.pth")["model"]
    for name, weight in model.encoder.state_dict().items():
        torch.testing.assert_close(weight, resumed[f"backbone.bottom_up.{name}"], atol=3e-4, rtol=0)


def test_a_split_has_the_same_parts():
    for fold in load_split("split").folds:
        for part in (fold.train, fold.val, fold.test):
            listed = json.loads(Path("split/coco", part.name).read_text())["images"]
            for dataset in (load_dataset(part), load_dataset(Path("split/coco", part.name))):
                assert [record.name for record in dataset.records] == [
                    image["dental_name"] for image in listed
                ]
                assert all(record.image.is_file() for record in dataset.records)


def test_a_chart_opens_whole():
    path = Path("charts/shipped/charts/phantom.json")
    before, after = json.loads(path.read_text()), chart_to_dict(load_chart(path))
    for key in before.keys() - {"file", "sha256", "model", "teeth", "restorations", "format_version"}:
        assert after[key] == before[key]
    for old, new in zip(
        before["teeth"] + before["restorations"], after["teeth"] + after["restorations"], strict=True
    ):
        assert old.items() <= new.items()


def test_an_exported_model_charts_as_its_checkpoint_does():
    assert main(["export", "finished", "--out", "again.onnx"]) == 0
    old, new = (
        Model(name).predict("labels/val/phantom-1-0001.png") for name in ("finished.onnx", "again.onnx")
    )
    assert [tooth.name for tooth in old.teeth] == [tooth.name for tooth in new.teeth] != []
    np.testing.assert_allclose(
        [tooth.box for tooth in old.teeth], [tooth.box for tooth in new.teeth], atol=0.5
    )


def test_a_users_config_without_a_dataloader_trains(stored):
    Path("own.py").write_text(
        "from dental.engine.config import load_config\n"
        "shipped = load_config('fast/panoramic')\n"
        "data, lr_multiplier, model = shipped.data, shipped.lr_multiplier, shipped.model\n"
        "optimizer, test, train = shipped.optimizer, shipped.test, shipped.train\n"
        "del shipped\n"
    )
    assert main(["train", *stored["arguments"], "--config-file=own.py", "train.max_iter=1"]) == 0


@pytest.mark.parametrize(
    "names",
    [
        "dental.labels.coco write_coco",
        "dental.labels.load load_dataset",
        "dental.labels.split load_split make_split",
        "dental.imaging.read find_radiographs read_header read_radiograph",
        "dental.predict DentalError Model chart_to_dict load_chart",
        "dental.errors DentalError",
        "dental.configs.common.study study",
        "dental.configs.common.data data",
    ],
)
def test_what_the_docs_imported_is_still_there(names):
    module, *wanted = names.split()
    assert all(hasattr(importlib.import_module(module), name) for name in wanted)
