"""Crowds, boxes, model-labelled files, and what a written COCO file keeps and hides."""

import json
import shutil
from pathlib import PureWindowsPath

import numpy as np
import pytest

from dental.anatomy.chart import Chart, Finding
from dental.errors import DentalError
from dental.imaging.masks import Patch
from dental.labels import coco_writer
from dental.labels.coco import to_coco, write_coco
from dental.labels.load import load_dataset
from dental.labels.problems import Kind
from dental.labels.provenance import DIGEST, digest
from dental.outputs.labelme import chart_to_labelme
from format_samples import SCENE, coco_content, kinds, put_images, scene_of, write_labelme
from label_samples import HEIGHT, WIDTH, b64, encoded, labelme, picture, put, shape


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def flags(dataset, field):
    return [getattr(a, field) for record in dataset.records for a in record.annotations]


def test_only_the_projects_own_crowds_are_ignored(tmp_path):
    content, path = coco_content(), tmp_path / "a.json"
    mask, box, _ = content["annotations"]
    mask |= {"iscrowd": 1, "segmentation": Patch(3, 4, np.ones((5, 6), bool)).to_rle(WIDTH, HEIGHT)}
    box |= {"iscrowd": 1, "segmentation": []}
    assert flags(load_dataset(put(path, content)), "ignored") == [False] * 3
    marked = load_dataset(put(path, content | {"tooth_notation": "fdi"}))
    assert flags(marked, "ignored") == [True, True, False]
    write_coco(marked, path)
    assert flags(load_dataset(path), "ignored") == [True, True, False]
    brushed = json.loads(path.read_bytes())
    brushed["annotations"][2]["iscrowd"] = 1
    assert flags(load_dataset(put(path, brushed)), "ignored") == [True, True, False]
    content["annotations"][2]["iscrowd"] = 1  # CVAT's masks, as 0.1.0 copied them.
    assert flags(load_dataset(put(path, content | {"tooth_notation": "fdi"})), "ignored") == [False] * 3


def test_boxes_are_reported_only_among_outlines(tmp_path):
    content = coco_content()
    first, second, third = content["annotations"]
    first["segmentation"], second["segmentation"] = [[12, 48, 36, 48, 36, 84, 12, 84, 12, 48]], [[]]
    mixed = load_dataset(put(tmp_path / "a.json", content))
    assert flags(mixed, "outlined") == [False, False, True]
    assert [kinds(record) for record in mixed.records] == [[Kind.BOX_ONLY] * 2, []]
    assert ["segmentation" in a for a in to_coco(mixed)["annotations"]] == [False, False, True]
    del third["segmentation"]
    boxes = load_dataset(put(tmp_path / "a.json", content))
    assert scene_of(boxes) == SCENE and not any(record.problems for record in boxes.records)


@pytest.mark.parametrize("key", ["segmentation", "bbox"])
def test_coco_coordinates_from_0_to_1(tmp_path, key):
    content = coco_content()
    for annotation in content["annotations"]:
        shares = (np.reshape(annotation[key], (-1, 2)) / (WIDTH, HEIGHT)).ravel().tolist()
        annotation |= {"segmentation": [], key: shares}
    dataset = load_dataset(put(tmp_path / "a.json", content))
    assert scene_of(dataset) == SCENE and kinds(dataset) == [Kind.SHARES]
    content["annotations"][0] |= {"segmentation": [], "bbox": [0.6, 0.6, 0.7, 0.9]}
    with pytest.raises(DentalError, match="is not x, y, width, height"):
        load_dataset(put(tmp_path / "a.json", content))


def predicted(path, change, with_digest, declined=False):
    shapes = [
        shape(name, x, description="Model-labelled, score 0.91.") for name, x in (("46", 10), ("47", 30))
    ]
    shapes = [] if declined else shapes
    fields = {"flags": {"needs_review": False, "out_of_scope": declined}}
    fields |= {DIGEST: digest(shapes)} if with_digest else {}
    change(shapes, fields["flags"])
    return load_dataset(labelme(path, shapes, version="5.8.1", **fields)).records[0]


def resave(shapes, flags):
    shapes.reverse()
    for own in shapes:
        own |= {"points": np.array(own["points"], float).tolist(), "mask": None}


@pytest.mark.parametrize(
    ("change", "uncorrected"),
    [
        (resave, (True, True)),
        (lambda shapes, flags: flags.update(needs_review=True, reviewed=False), (True, True)),
        (lambda shapes, flags: flags.update(reviewed=True), (False, False)),
        (lambda shapes, flags: shapes[0]["points"].append([8.37, 20.5]), (False, False)),
        (lambda shapes, flags: shapes.append(shape("48", 50, description="")), (False, False)),
        (lambda shapes, flags: shapes[0].update(label="45"), (True, False)),
        (lambda shapes, flags: shapes.pop(), (True, False)),
    ],
)
def test_predicted_labelme_files_without_and_with_a_digest(tmp_path, change, uncorrected):
    for with_digest, expected in enumerate(uncorrected):
        record = predicted(tmp_path / "a.json", change, with_digest)
        assert (record.model_labelled, kinds(record)) == (expected, [Kind.MODEL_LABELLED] * expected)


@pytest.mark.parametrize("with_digest", [False, True])
def test_declined_files(tmp_path, with_digest):
    record = predicted(tmp_path / "a.json", resave, with_digest, declined=True)
    assert (record.declined, record.model_labelled, record.complete) == (True, True, False)
    drawn = predicted(
        tmp_path / "a.json", lambda shapes, _: shapes.append(shape("46", 9.5)), with_digest, True
    )
    assert (drawn.declined, drawn.model_labelled) == (False, False)


def test_a_chart_is_read_back_as_model_labelled(tmp_path):
    patch = Patch(10, 20, np.ones((30, 10), bool))
    found = [Finding(name, 0.9, patch.box, patch, outlined=name == "46") for name in ("46", "implant")]
    content = chart_to_labelme(
        Chart(WIDTH, HEIGHT, found[:1], found[1:], [], [], []),
        "a.png",
    )
    record = load_dataset(put(tmp_path / "a.json", content)).records[0]
    assert record.model_labelled and content["flags"]["reviewed"] is False
    assert [(a.box, a.outlined) for a in record.annotations] == [(patch.box, True), (patch.box, False)]
    content["shapes"][0]["label"] = "45"
    assert not load_dataset(put(tmp_path / "a.json", content)).records[0].model_labelled


def test_predictions_from_several_folders_find_their_images(tmp_path):
    put_images(tmp_path / "x")
    content = coco_content({"first/a.png": [], "b.png": []}) | {"dental_images": "x"}
    content["images"][0] |= {"dental_images": "x", "dental_file": "a.png"}
    records = load_dataset(put(tmp_path / "a.json", content)).records
    assert [(r.name, r.image.is_file()) for r in records] == [("first/a.png", True), ("b.png", True)]


def test_predicted_coco_stays_model_labelled_in_a_copy(tmp_path):
    content = coco_content() | {"info": {"description": "Model-labelled by panoramic, for research use"}}
    content["images"][1]["out_of_scope"] = True
    write_coco(load_dataset(put(tmp_path / "a.json", content)), tmp_path / "b.json")
    for name in ("a.json", "b.json"):
        records = load_dataset(tmp_path / name).records
        assert [(r.model_labelled, r.declined) for r in records] == [(True, False), (True, True)]
    scored = coco_content()
    scored["annotations"][0]["score"], scored["annotations"][2]["score"] = 0.8, 1
    assert [r.model_labelled for r in load_dataset(put(tmp_path / "a.json", scored)).records] == [True, False]


@pytest.mark.parametrize("unlabelled", ["absent", "unknown"])
def test_a_copy_keeps_what_the_user_said_of_unlabelled_objects(tmp_path, unlabelled):
    write_labelme(tmp_path / "set", SCENE | {"c.png": []})
    write_coco(load_dataset(tmp_path / "set", unlabelled=unlabelled), tmp_path / "a.json")
    assert {record.complete for record in load_dataset(tmp_path / "a.json").records} == {
        unlabelled == "absent"
    }


@pytest.mark.parametrize("absolute", [False, True])
def test_written_coco_shows_no_parent_folder(tmp_path, absolute):
    source, out = tmp_path / "jane" / "study" / "scans", tmp_path / "sent" / "deep" / "a.json"
    scene = {"x/1.png": SCENE["a.png"], "y/1.png": SCENE["b.png"]}
    put_images(source, scene)
    content = coco_content({str(source / name) if absolute else name: own for name, own in scene.items()})
    write_coco(load_dataset(put(source / "labels.json", content)), out)
    assert not any(word in out.read_text() for word in ("jane", "study", tmp_path.name))
    assert [image["file_name"] for image in json.loads(out.read_bytes())["images"]] == list(scene)
    assert np.array_equal(load_dataset(out).records[1].read().pixels, picture(1))
    shutil.rmtree(tmp_path / "state")  # As on a colleague's machine.
    assert "a folder `scans`" in load_dataset(out).problems[0].message
    shutil.move(source, out.parent)
    dataset = load_dataset(out)
    assert not dataset.problems and np.array_equal(dataset.records[1].read().pixels, picture(1))


def test_written_coco_with_images_in_several_places(tmp_path):
    source, out = tmp_path / "jane" / "set", tmp_path / "sent" / "deep" / "a.json"
    labelme(source / "0.json", image=0)
    labelme(source / "1.json", image=None, imageData=b64(encoded(picture(1))))
    labelme(
        source / "2.json",
        image=None,
        imagePath=str(put(tmp_path / "jane" / "far" / "x.png", encoded(picture(2)))),
    )
    write_coco(load_dataset(source), out)
    assert "jane" not in out.read_text()
    assert all(np.array_equal(r.read().pixels, picture(n)) for n, r in enumerate(load_dataset(out).records))


def test_images_on_two_drives_share_no_folder():
    assert coco_writer._shared_folder([PureWindowsPath("C:/a/1.png"), PureWindowsPath("D:/a/2.png")]) is None
