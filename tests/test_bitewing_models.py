"""The shipped models are chosen by the picture, in prediction and in fine-tuning."""

import csv
import json

import pytest
from detectron2.config import instantiate

from dental.charting.spec import MODELS
from dental.cli import main
from dental.data.phantoms import write_phantoms
from dental.engine.config import load_config
from dental.engine.job import Job, suited
from dental.errors import DentalError
from dental.labels.crops import write_crops
from dental.labels.load import load_dataset
from dental.modeling.weights import stored_spec
from dental.predict import Model, load_chart


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    """Labels of phantoms, and of bitewings cut from them."""
    folder = tmp_path_factory.mktemp("sets")
    panoramics = write_phantoms(folder / "panoramics", 4, seed=0)
    return panoramics, write_crops(load_dataset(panoramics), folder / "bitewings.json").source


def first_picture(labels):
    return load_dataset(labels).records[0].image


def test_the_shipped_weights_stay_under_45_mb():
    assert sum(path.stat().st_size for path in MODELS.iterdir()) < 45e6


def test_each_file_of_a_mixed_folder_gets_its_model_and_says_so(sets, tmp_path):
    assert main(["predict", *(str(first_picture(labels)) for labels in sets), "--out", str(tmp_path)]) == 0
    expected = {("panoramic", "panoramic.onnx"), ("bitewing", "bitewing.onnx")}
    charts = [load_chart(path) for path in tmp_path.glob("charts/**/*.json")]
    assert {(chart.modality, chart.model) for chart in charts} == expected
    assert all(len(chart.teeth) >= 4 for chart in charts)
    rows = csv.DictReader((tmp_path / "teeth.csv").read_text("utf-8-sig").splitlines())
    images = json.loads((tmp_path / "predictions.coco.json").read_text())["images"]
    for entries in (rows, images):
        assert {(entry["modality"], entry["model"]) for entry in entries} == expected
    assert "Bitewing, by bitewing.onnx" in (tmp_path / "report.html").read_text()


def test_a_named_model_is_used_for_every_picture_and_declines_the_other_kind(sets):
    for name, labels, kind in (("bitewing", sets[0], "panoramic"), ("panoramic", sets[1], "bitewing")):
        chart = Model(MODELS / f"{name}.onnx").predict(first_picture(labels))
        assert f"looks like a {kind}" in chart.out_of_scope
        assert (chart.modality, chart.model) == (None, f"{name}.onnx")


def test_fine_tuning_starts_from_the_model_that_suits_the_pictures(sets, tmp_path):
    def start(labels, *more):
        return suited(Job("fast/finetune", [f"data.train={labels}", *more])).load().train.init_checkpoint

    assert [start(labels) for labels in sets] == ["shipped", "shipped-bitewing"]
    assert start(sets[1], "train.init_checkpoint=shipped") == "shipped"
    with pytest.raises(DentalError, match="mix bitewings with panoramics"):
        start(f"[{sets[0]},{sets[1]}]")

    command = [
        "train",
        "--config-file=fast/finetune",
        f"data.train={sets[1]}",
        f"train.output_dir={tmp_path}",
    ]
    command += ["train.cpu_processes=1", "data.batch_size=2"]
    assert main([*command, "train.max_iter=1"]) == main([*command, "train.max_iter=2", "--resume"]) == 0
    tuned, shipped = stored_spec(tmp_path / "model_final.pth"), stored_spec("shipped-bitewing")
    assert tuned.modality == "bitewing" and set(shipped.all_classes) <= set(tuned.all_classes)
    assert set(shipped.numbers) <= set(tuned.numbers)


def test_enough_labels_of_a_number_lift_its_withholding(sets, tmp_path):
    more = write_crops(
        load_dataset(write_phantoms(tmp_path / "p", 8, 1, (512, 256))), tmp_path / "b.json"
    ).source
    few, enough = (
        instantiate(load_config("fast/finetune_bitewing", [f"data.train={labels}"]).data.spec).numbers
        for labels in (sets[1], more)
    )
    assert "35" not in few and {"35", "45"} <= set(enough)


def test_a_model_does_not_decline_the_kind_that_it_learns_from(sets):
    specs = (
        instantiate(load_config("fast/panoramic", [f"data.train={labels}"]).data.spec) for labels in sets
    )
    assert [spec.also_reads for spec in specs] == [(), ("bitewing",)]


@pytest.mark.parametrize(
    ("setting", "message"), [("test.numbers=16", "a list"), ("test.weak=[crwn]", "no class crwn")]
)
def test_a_bad_list_of_classes_is_named(sets, setting, message, tmp_path, capsys):
    settings = [f"data.train={sets[1]}", f"train.output_dir={tmp_path}", "train.cpu_processes=1", setting]
    assert main(["train", "--config-file=fast/bitewing", *settings]) == 1
    assert message in capsys.readouterr().err
