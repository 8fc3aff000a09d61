"""What `dental predict` writes, with a fake model in place of a trained one."""

import csv
import io
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from dental.anatomy.chart import Chart, Doubt, Finding
from dental.anatomy.draw import Mark, overlay
from dental.anatomy.notation import LOWER, PERMANENT, UPPER
from dental.anatomy.symbols import class_colour
from dental.cli import main
from dental.commands import predict as command
from dental.data.phantoms import draw_phantom
from dental.errors import DentalError
from dental.imaging.boxes import box_iou
from dental.imaging.masks import Patch
from dental.imaging.orientation import to_stored
from dental.imaging.read import dicom_patient, read_radiograph
from dental.labels.load import load_dataset
from dental.outputs.plan import plan
from dental.predict import Model, chart_to_dict, load_chart
from dental.predict.batch import predict_batch
from test_read_dicom import dataset, saved

KINDS = ["direct restoration", "indirect restoration", "root canal therapy", "implant", "pontic"]


def finding(name, x, y, width=30, height=90, **fields):
    rows, columns = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    mask = Patch.tight(rows**2 + columns**2 <= 1, x, y)
    return Finding(name, 0.875, mask.box, mask, **fields)


def plain_chart(width=640, height=320):
    """11, 21 and a filled 36 are found, 18 is not assessed, and the rest are not found."""
    teeth = [finding("11", 280, 50), finding("21", 330, 50), finding("36", 480, 170, 50)]
    filling = finding("filling", 495, 175, 20, 16, teeth=["36"])
    not_found = [number for number in PERMANENT if number not in ("11", "21", "36", "18")]
    return Chart(width, height, teeth, [filling], not_found, ["18"], ["filling"])


def flagged_chart():
    chart = plain_chart()
    chart.teeth[2] = replace(chart.teeth[2], review=["The number is uncertain."], alternative="37")
    return chart


def outside_chart():
    return replace(plain_chart(), out_of_scope="This looks like a bitewing.")


def unnumbered_chart():
    return Chart(640, 320, [finding("tooth", 280, 50), finding("tooth", 330, 50)], [], [], [], [])


def varied_chart():
    """Caries on 11, an implant without an outline for 46, and for 45 a pontic, which is not assessed."""
    chart = plain_chart()
    chart.restorations += [
        finding("caries", 285, 110, 14, 14, teeth=["11"]),
        finding("implant", 100, 170, teeth=["46"], outlined=False),
        finding("pontic", 150, 170, 30, 30, teeth=["45"]),
    ]
    return replace(chart, restorations_assessed=["caries", "filling", "implant"])


def treated_chart():
    """All three restorations on 36, a pontic for 35, an implant for 46, and doubts at 21 and 28."""
    canals = np.zeros((50, 24), bool)
    canals[:, :4] = canals[:, -4:] = True
    treatments = [
        finding("direct restoration", 495, 175, 20, 16, teeth=["36"]),
        finding("indirect restoration", 484, 170, 42, 32, teeth=["36"]),
        Finding("root canal therapy", 0.875, (493, 200, 517, 250), Patch(493, 200, canals), teeth=["36"]),
        finding("implant", 100, 170, teeth=["46"]),
        finding("pontic", 445, 170, 30, 30, teeth=["35"]),
    ]
    filling, tooth = finding("direct restoration", 338, 115, 14, 14, teeth=["21"]), finding("28", 560, 50)
    doubts = [Doubt("A faint filling?", filling.box, filling), Doubt("A buried tooth?", tooth.box, tooth)]
    return replace(plain_chart(), restorations=treatments, restorations_assessed=KINDS, doubts=doubts)


def half_chart():
    """The lower jaw alone."""
    chart, not_found = treated_chart(), sorted(set(LOWER) - {"36"})
    return replace(chart, teeth=chart.teeth[2:], not_found=not_found, not_assessed=sorted(UPPER), doubts=[])


def toothless_chart():
    return Chart(
        640,
        320,
        [],
        [],
        list(PERMANENT),
        [],
        KINDS,
        doubts=[Doubt("No teeth?", (0, 0, 640, 320), general=True)],
    )


class FakeModel:
    """Gives the chart that the radiograph's first pixel points to, or the only one it has."""

    name = "fake"

    def __init__(self, *charts, classes=(*PERMANENT, "filling")):
        self.charts, self.classes = charts or [plain_chart()], classes

    def read(self, path):
        return read_radiograph(path, (300, 150))

    def chart(self, radiograph):
        chart = self.charts[int(radiograph.pixels[0, 0]) % len(self.charts)]
        return replace(chart, width=radiograph.width, height=radiograph.height)


def picture(path, level=0, size=(640, 320)):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, np.full(size[::-1], level, np.uint8))[1].tobytes())
    return path


def predict(*arguments, model=None):
    threads = cv2.getNumThreads()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(command, "load_model", lambda *_: model or FakeModel())
        status = main(["predict", *map(str, arguments)])
    cv2.setNumThreads(threads)
    return status


def table(out):
    return list(csv.DictReader(io.StringIO((out / "teeth.csv").read_text(encoding="utf-8-sig"))))


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out"


@pytest.mark.parametrize("make", [plain_chart, flagged_chart, outside_chart, unnumbered_chart, varied_chart])
def test_a_chart_opens_whole(make, tmp_path, out):
    chart = replace(make(), model="fake", modality="bitewing")
    arguments = picture(tmp_path / "x.png"), "--out", out, "--notation", "palmer"
    assert predict(*arguments, model=FakeModel(chart)) == 0
    stored = json.loads((out / "charts/x.json").read_bytes())
    assert (stored["file"], stored["model"], stored["needs_review"]) == ("x.png", "fake", chart.needs_review)
    assert stored["teeth"][0]["label"] in ("UR1", "tooth")
    loaded = load_chart(out / "charts/x.json")
    for after, before in zip(loaded.findings, chart.findings, strict=True):
        assert after.mask.box == before.mask.box and np.array_equal(after.mask.pixels, before.mask.pixels)
        after.mask = before.mask = None
    assert vars(loaded).items() >= vars(chart).items()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:200], "not a whole chart"),
        (lambda text: "[]", "not a whole chart"),
        (lambda text: text.replace('"not_found"', '"other"'), "lacks 'not_found'"),
        (lambda text: text.replace('"width": 640', '"width": 64'), "another size"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "Upgrade"),
    ],
)
def test_a_bad_chart_is_refused(change, cause, tmp_path):
    (tmp_path / "x.json").write_text(change(json.dumps(chart_to_dict(plain_chart()))))
    with pytest.raises(DentalError, match=rf"x\.json: .*{cause}"):
        load_chart(tmp_path / "x.json")


def test_coco_is_a_dataset_with_fdi_names_and_full_size_masks(tmp_path, out):
    sources = [picture(tmp_path / "in" / name, size=(1280, 640)) for name in ("a.jpg", "b/c.jpg")]
    assert predict("in", "--out", out, "--notation", "universal") == 0
    coco = COCO(out / "predictions.coco.json")
    assert coco.dataset["dental_images"] == "../in"
    assert [tmp_path / "in" / image["file_name"] for image in coco.imgs.values()] == sources
    assert len(coco.anns) == 8
    for annotation, found in zip(coco.imgToAnns[2], plain_chart().findings, strict=True):
        assert coco.cats[annotation["category_id"]]["name"] == found.name
        assert (annotation["score"], annotation["area"]) == (0.875, found.mask.area)
        assert annotation["bbox"] == coco_mask.toBbox(annotation["segmentation"]).tolist()
        assert np.array_equal(coco.annToMask(annotation), found.mask.within((0, 0, 1280, 640)))


def test_the_table_tells_not_assessed_from_none(tmp_path, out):
    blind = replace(plain_chart(), restorations=[], restorations_assessed=[])
    loose = replace(unnumbered_chart(), restorations=[finding("implant", 9, 9)])
    charts = flagged_chart(), blind, outside_chart(), loose, replace(unnumbered_chart(), teeth=[])
    for level in range(5):
        picture(tmp_path / f"in/{level}.png", level)
    assert predict("in", "--out", out, "--notation", "universal", model=FakeModel(*charts)) == 0
    rows = {(row["file"][0], row["fdi"]): row for row in table(out)}

    def said(*key):
        return [rows[key][column] for column in ("tooth", "status", "alternative", "restorations")]

    assert said("0", "36") == ["19", "flagged", "18", "filling"]
    assert said("0", "11") == ["8", "found", "", "none found"]
    assert said("0", "12") == ["7", "not found", "", ""]
    assert said("0", "18") == ["1", "not assessed", "", "not assessed"]
    assert said("1", "11") == ["8", "found", "", "not assessed"]
    assert {row["status"] for key, row in rows.items() if key[0] == "2"} == {"flagged", "not assessed"}
    assert [(row["tooth"], row["status"]) for row in table(out)[-4:]] == [
        *[("unnumbered", "found")] * 2,
        ("", "restoration only"),
        ("", "nothing found"),
    ]


def test_the_table_keeps_treatments_apart_from_other_findings(tmp_path, out):
    strays = [finding("implant", 9, 9, teeth=["21"]), finding("cyst", 50, 9)]
    charts = (
        varied_chart(),
        plain_chart(),
        replace(plain_chart(), restorations=strays, restorations_assessed=["cyst", "pontic"]),
    )
    for level in range(3):
        picture(tmp_path / f"in/{level}.png", level)
    assert predict("in", "--out", out, model=FakeModel(*charts)) == 0
    rows = {(row["file"][0], row["fdi"]): list(row.values()) for row in table(out)}

    def said(*key):
        return [rows[key][column] for column in (3, 6, 15)]

    assert said("0", "11") == ["found", "none found", "caries"]
    assert said("0", "36") == ["found", "filling", "none found"]
    assert said("0", "46") == ["not found", "implant", ""]
    assert [rows["0", "11"][column] for column in (12, 16, 17)] == ["filling; implant", "caries", "pontic"]
    assert said("1", "11") == ["found", "none found", "not assessed"]
    assert said("2", "21") == ["found", "not assessed", "none found"]
    assert [(row["status"], row["restorations"], row["other_findings"]) for row in table(out)[-2:]] == [
        ("restoration only", "implant", ""),
        ("finding only", "", "cyst"),
    ]


def test_a_chart_states_each_kind_and_opens_without_the_newer_fields(tmp_path):
    content = chart_to_dict(varied_chart())
    assert [(found.pop("kind"), found.pop("outlined")) for found in content["restorations"]] == [
        ("restoration", True),
        ("disease", True),
        ("replacement", False),
        ("replacement", True),
    ]
    (tmp_path / "x.json").write_text(json.dumps(content))
    assert [found.outlined for found in load_chart(tmp_path / "x.json").restorations] == [True] * 4


def test_a_finding_without_an_outline_is_a_dashed_box():
    found = finding("implant", 200, 100, 100, 200)
    mark = Mark("implant", found.mask, box=(200, 100, 300, 300))
    drawn = overlay(np.zeros((500, 1000), np.uint8), [mark], (1000, 500))
    coloured = drawn[:400, :302].any(axis=2)  # Its initial stands further right.
    assert Patch.tight(coloured).box == (199, 99, 302, 302) and not coloured[102:299, 202:299].any()
    assert 0.4 < coloured[100, 200:300].mean() < 0.7


@pytest.mark.parametrize(("stated", "orientation"), [("F\\R", 6), ("R\\F", 2), ("F\\L", 5)])
def test_a_turned_dicom_is_charted_as_stored_and_labelled_upright(tmp_path, out, stated, orientation):
    upright, labels = draw_phantom(np.random.default_rng(0), (1024, 512))
    stored = to_stored(upright, orientation)
    (tmp_path / "IM1").write_bytes(saved(dataset(stored.astype(np.uint16) * 16, PatientOrientation=stated)))
    assert list(predict_batch(Model(threads=1), plan([tmp_path / "IM1"], out), out, labelme=True))
    chart = json.loads((out / "charts/IM1.json").read_bytes())
    image = json.loads((out / "predictions.coco.json").read_bytes())["images"][0]
    for content in (chart, image):
        assert (content["height"], content["width"], content["orientation"]) == (*stored.shape, orientation)
    assert cv2.imread(str(out / "overlays/IM1.jpg")).shape[:2] == stored.shape
    (record,) = load_dataset(out / "labelme").records
    assert np.corrcoef(record.read().pixels.ravel(), upright.ravel())[0, 1] > 0.99
    drawn = {a.name: a.box for a in record.annotations}
    assert np.median([box_iou(drawn.get(n, (0, 0, 0, 0)), m.box) for n, m in labels if n.isdigit()]) > 0.6


def test_labelme_pictures_of_one_patient_share_a_pseudonym(tmp_path, out, monkeypatch):
    pixels = np.tile(np.arange(640, dtype=np.uint16), (320, 1))
    for name, patient in zip("abc", "112", strict=True):
        (tmp_path / name).write_bytes(saved(dataset(pixels, PatientID=patient)))
    assert predict(*"abc", "--out", out, "--labelme") == 0
    a, b, c = (dicom_patient(out / f"labelme/{name}.png") for name in "abc")
    assert a == b == dicom_patient(tmp_path / "a") != c
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    assert dicom_patient(tmp_path / "a") != a


def test_names_stay_text_in_a_spreadsheet(tmp_path, out):
    chart = plain_chart()
    chart.restorations[0].name = "@SUM(A1)"
    for name in ("=1+1.png", '全景, "б".png'):
        picture(tmp_path / "in" / name)
    predict("in", "--out", out, model=FakeModel(chart))
    assert (out / "teeth.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert {row["file"] for row in table(out)} == {"'=1+1.png", '全景, "б".png'}
    assert "'@SUM(A1)" in {row["other_findings"] for row in table(out)}


def test_labelme_files_of_a_dicom_hold_the_masks_and_no_patient_field(tmp_path, out, capsys):
    chart = plain_chart()
    chart.teeth[2].mask.pixels[40:50] = False
    pixels = np.tile(np.arange(640, dtype=np.uint16) * 6, (320, 1))
    (tmp_path / "IM1").write_bytes(saved(dataset(pixels)))
    assert predict("IM1", "--out", out, "--labelme", "--notation", "palmer", model=FakeModel(chart)) == 0
    content = json.loads((out / "labelme/IM1.json").read_bytes())
    shown = cv2.imread(str(out / "labelme" / content["imagePath"]), cv2.IMREAD_UNCHANGED)
    assert shown.shape == (content["imageHeight"], content["imageWidth"]) == (320, 640)
    assert shown.dtype == np.uint8 and np.abs(shown - pixels / pixels.max() * 255).max() < 3
    groups = [(shape["label"], shape["group_id"]) for shape in content["shapes"]]
    assert groups == [("11", None), ("21", None), ("36", 3), ("36", 3), ("filling", None)]
    for found in chart.findings:
        polygons = [np.ravel(s["points"]).tolist() for s in content["shapes"] if s["label"] == found.name]
        drawn = coco_mask.merge(coco_mask.frPyObjects(polygons, 320, 640))
        assert coco_mask.iou([drawn], [found.mask.to_rle(640, 320)], [0])[0, 0] > 0.9
    written = [path.read_bytes() for path in out.rglob("*") if path.is_file()]
    assert b"secret" not in b"".join([*written, str(capsys.readouterr()).encode()]).lower()


@pytest.mark.parametrize("pixels", [np.full((800, 1600), 60, np.uint8), np.zeros((200, 400), np.float32)])
def test_an_overlay_is_bounded_and_puts_masks_where_they_belong(pixels):
    mask = finding("x", 2000, 400, 600, 600).mask
    drawn = overlay(pixels, [("tooth", mask), ("11", Patch.tight(np.zeros((4, 4), bool)))], (3200, 1600))
    assert drawn.shape == (700, 1400, 3) and drawn.dtype == np.uint8
    coloured = Patch.tight(np.ptp(drawn[:600], axis=2) > 20)
    assert np.abs(np.array(coloured.box) - np.array(mask.box) * 1400 / 3200).max() <= 2.5


def test_neighbouring_teeth_differ_in_colour():
    for row in (UPPER, LOWER):
        colours = np.array([class_colour(number) for number in row])
        assert np.abs(np.diff(colours, axis=0)).max(axis=1).min() > 60
