"""Export and prediction, end to end, with the demo's model."""

import json
import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
import torch

from dental.cli import main
from dental.data.phantoms import draw_phantom
from dental.export import onnx_file as export
from dental.imaging.read import Radiograph
from dental.labels.load import load_dataset
from dental.modeling.weights import read_weights
from dental.predict import DentalError, Model
from test_read_dicom import dataset, saved


def test_exported_and_pytorch_charts_agree(demo, demo_model):
    model, labels = Model(demo_model), load_dataset(demo[1])
    results = json.loads((demo[0] / "coco_instances_results.json").read_text())
    for record in labels.records:
        charted = [r for r in results if r["image_id"] == record.id and r["charted"]]
        findings = model.predict(record.image).findings
        assert [labels.category_ids[found.name] for found in findings] == [r["category_id"] for r in charted]
        np.testing.assert_allclose(
            [found.box[:2] for found in findings], [r["bbox"][:2] for r in charted], atol=0.05
        )


def test_prediction_imports_no_training_library(demo, demo_model, tmp_path):
    script = "import sys; from dental.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    arguments = ["predict", demo[1].with_suffix(""), "--out", tmp_path, "--model", demo_model]
    modules = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "onnxruntime" in modules and not {"torch", "detectron2", "timm", "matplotlib"} & set(modules)
    coco = json.loads((tmp_path / "predictions.coco.json").read_text())
    assert len(coco["images"]) == 20 and len(coco["annotations"]) > 400


def test_depth_and_size_do_not_change_the_chart(demo, demo_model, tmp_path):
    model, path = Model(demo_model), load_dataset(demo[1]).records[0].image
    pixels, expected = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), model.predict(path)
    versions = {
        "12-bit.png": (pixels.astype(np.uint16) * 16, 1),
        "16-bit.tif": (pixels.astype(np.uint16) * 257, 1),
        "float.tif": (pixels.astype(np.float32) / 255 - 3, 1),
        "large.bmp": (pixels.repeat(4, 0).repeat(4, 1), 4),
    }
    for name, (stored, scale) in versions.items():
        cv2.imwrite(str(tmp_path / name), stored)
        chart = model.predict(tmp_path / name)
        assert [found.name for found in chart.teeth] == [found.name for found in expected.teeth] != []
        np.testing.assert_allclose(
            [np.divide(t.mask.box, scale) for t in chart.teeth], [t.mask.box for t in expected.teeth], atol=3
        )


@pytest.mark.parametrize("shipped", [True, False])
@pytest.mark.parametrize("kind", ["blank", "noise", "photograph", "one pixel", "close-up"])
def test_what_is_no_panoramic_gets_no_confident_chart(demo, demo_model, tmp_path, kind, shipped):
    rng, phantom = np.random.default_rng(0), cv2.imread(str(load_dataset(demo[1]).records[0].image))
    pictures = {
        "blank": np.full((300, 600), 90, np.uint8),
        "noise": rng.integers(0, 255, (300, 600), np.uint8),
        "photograph": cv2.resize(rng.integers(0, 255, (6, 8, 3), np.uint8), (640, 480)),
        "one pixel": np.zeros((1, 1), np.uint8),
        "close-up": cv2.resize(phantom[70:190, 70:210], (700, 600)),
    }
    cv2.imwrite(str(tmp_path / "x.png"), pictures[kind])
    chart = Model(None if shipped else demo_model).predict(tmp_path / "x.png")
    bitewing = shipped and kind == "close-up" and chart.modality == "bitewing"  # It shows both jaws' teeth.
    assert (chart.out_of_scope or bitewing) and chart.needs_review and not chart.not_found


def test_a_run_folder_serves_as_the_model(demo, demo_copy, tmp_path, monkeypatch):
    monkeypatch.chdir(demo[0].parents[1])
    image = load_dataset(demo[1]).records[0].image
    assert main(["predict", str(image), "--out", str(tmp_path / "out"), "--model", str(demo_copy)]) == 0
    assert (demo_copy / "model.onnx").exists() and (tmp_path / "out/report.html").exists()


def test_half_precision_halves_the_file_and_keeps_the_chart_and_the_weights(
    demo, demo_model, tmp_path, monkeypatch
):
    monkeypatch.chdir(demo[0].parents[1])
    half, image = tmp_path / "half.onnx", load_dataset(demo[1]).records[0].image
    assert main(["export", str(demo[0]), "--out", str(half), "--half"]) == 0
    assert half.stat().st_size < 0.6 * demo_model.stat().st_size
    a, b = (Model(path).predict(image).teeth for path in (demo_model, half))
    assert [tooth.name for tooth in a] == [tooth.name for tooth in b]
    np.testing.assert_allclose([tooth.box for tooth in a], [tooth.box for tooth in b], atol=0.5)
    whole, halved = (read_weights(path)["model"] for path in (demo_model, half))
    torch.testing.assert_close(halved, whole, rtol=1e-3, atol=1e-6)


def test_export_refuses_a_model_that_differs_from_pytorch(demo, tmp_path, monkeypatch, capsys):
    def faulty(model, spec, image, half, trace=export.trace):
        graph = trace(model, spec, image, half)
        model.roi_heads.mask_head.predictor.bias.data += 1
        return graph

    monkeypatch.setattr(export, "trace", faulty)
    image = str(load_dataset(demo[1]).records[0].image)
    assert main(["export", str(demo[0]), "--out", str(tmp_path / "m.onnx"), "--check-on", image]) == 1
    assert "masks differ" in capsys.readouterr().err and not (tmp_path / "m.onnx").exists()


def test_newer_foreign_and_cut_model_files_are_refused(demo_model, tmp_path):
    graph, path = onnx.load(demo_model), tmp_path / "model.onnx"
    graph.metadata_props[0].value = json.dumps(
        json.loads(graph.metadata_props[0].value) | {"format_version": 99}
    )
    newer = graph.SerializeToString()
    del graph.metadata_props[:]
    for content, message in (
        (newer, "version 99"),
        (graph.SerializeToString(), "not a model"),
        (newer[:9999], "cut short"),
    ):
        path.write_bytes(content)
        with pytest.raises(DentalError, match=message):
            Model(path)


def test_a_padded_and_mirrored_dicom_gives_the_clean_pictures_chart(tmp_path):
    upright = draw_phantom(np.random.default_rng(0), (1024, 512))[0].astype(np.uint16) * 16
    padded = np.pad(upright, ((100, 20), (300, 400)), constant_values=65535)
    made = dataset(np.fliplr(padded).copy(), bits=16, PatientOrientation=["R", "F"])
    made.add_new("PixelPaddingValue", "US", 65535)
    (tmp_path / "IM1").write_bytes(saved(made))
    model = Model(threads=1)
    chart, clean = model.predict(tmp_path / "IM1"), model.chart(Radiograph(upright, 1024, 512))
    assert (chart.width, chart.height, chart.out_of_scope) == (1724, 632, clean.out_of_scope)
    assert [tooth.name for tooth in chart.teeth] == [tooth.name for tooth in clean.teeth] != []
    stored = np.array([t.box for t in clean.teeth])[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1424, 100) * 2
    np.testing.assert_allclose([t.box for t in chart.teeth], stored, atol=1)
