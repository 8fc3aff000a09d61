import re
import shlex
import subprocess
import sys
from itertools import pairwise

import pytest

from dental.anatomy.classes import mirror
from dental.anatomy.notation import LOWER
from dental.cli import main
from dental.data.phantoms import write_phantoms
from dental.errors import DentalError
from dental.labels.audit.checks import audit, check_before_training
from dental.labels.audit.findings import REMEDIES
from dental.labels.load import load_dataset
from dental.labels.problems import Kind
from label_samples import HEIGHT, WIDTH, b64, coco, dicom, encoded, labelme, mouth, picture, put, shape


def kinds(*sources, **options):
    return [finding.problem.kind for finding in audit([load_dataset(s) for s in sources], **options)]


def before_training(folder):
    return check_before_training([load_dataset(folder / "train")], [load_dataset(folder / "val")])


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        (mouth(), set()),
        (mouth(t36=None, t11=None), set()),
        ([], {Kind.UNLABELLED}),
        (mouth(t36="37"), {Kind.REPEATED}),
        (mouth(t35="36", t36="35"), {Kind.ORDER}),
        (mouth(t16="26", t26=None), {Kind.SIDES}),
        (mouth(t16="26", t26="16"), {Kind.SIDES}),
        (mouth(t16="46", t46=None), {Kind.JAWS}),
        ([shape("36"), shape("46", width=0)], {Kind.EMPTY}),
        ([shape("36"), shape("46", points=[[1, 1], [5, 5]])], {Kind.EMPTY}),
        ([shape("46", x=WIDTH - 3)], {Kind.OUT_OF_FRAME}),
        ([shape("36"), shape("46", x=1e15)], {Kind.OUT_OF_FRAME}),
        ([shape("filling"), shape("fillling")], {Kind.CLASS}),
        ([shape("upper molar"), shape("lower molar"), shape("crown"), shape("crowns")], set()),
    ],
)
def test_label_mistakes_are_found_and_do_not_stop_training(tmp_path, shapes, expected):
    labelme(tmp_path / "a.json", shapes)
    assert set(kinds(tmp_path)) == expected
    assert bool(check_before_training([load_dataset(tmp_path)], [])) == bool(expected)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (None, "missing image"),
        (b"", "unreadable image"),
        (encoded(picture(1), "JPEG")[:-500], "unreadable image"),
        (encoded(picture(1))[:-500], "unreadable image"),
        (encoded(picture(1, (100, 50))), "size mismatch"),
        (encoded(picture(1), "JPEG", 6), "unclear orientation"),
        (encoded(picture(0)), "same picture"),
    ],
    ids=["missing", "empty", "cut-jpeg", "cut-png", "size", "exif", "copy"],
)
def test_what_stops_training(tmp_path, image, cause):
    labelme(tmp_path / "train" / "good.json", image=0)
    labelme(tmp_path / "val" / "bad.json", image=image)
    for _ in ("decoded", "cached"):
        with pytest.raises(DentalError, match=rf"{cause}.*bad\.json.*\n +To mend: "):
            before_training(tmp_path)


def test_exif_is_accepted_only_where_the_labels_show_that_it_was_applied(tmp_path):
    upside_down, on_its_side = encoded(picture(0), "JPEG", 3), encoded(picture(0, (HEIGHT, WIDTH)), "JPEG", 6)
    for image, for_coco in ((upside_down, [Kind.ORIENTATION]), (on_its_side, [])):
        assert kinds(labelme(tmp_path / "a.json", image=image, suffix=".jpg")) == []
        assert kinds(put(tmp_path / "coco.json", coco(file_name="a.jpg"))) == for_coco
        put(tmp_path / "a.txt", b"0 0 0 1 0 1 1")
        assert kinds(put(tmp_path / "data.yaml", b"names: [46]")) == [Kind.ORIENTATION]


def test_phantoms_raise_no_alarm(tmp_path):
    assert kinds(write_phantoms(tmp_path / "a", 30, 0), write_phantoms(tmp_path / "b", 10, 1)) == []


def test_one_patient_in_two_sets_is_reported_and_not_named(tmp_path, capsys):
    for n, part in enumerate(("train", "val")):
        labelme(tmp_path / part / "a.json", image=dicom(picture(n), "ID-90210"), suffix=".dcm")
    with pytest.raises(DentalError, match="same patient"):
        before_training(tmp_path)
    assert main(["check", str(tmp_path / "train"), str(tmp_path / "val"), "--out", str(tmp_path)]) == 1
    shown = capsys.readouterr().out + (tmp_path / "check.html").read_text()
    assert "same patient" in shown and "ID-90210" not in shown and "Roe^Jane" not in shown
    for n, part in enumerate(("train", "val")):
        labelme(tmp_path / part / "a.json", image=dicom(picture(n), "ANONYMOUS"), suffix=".dcm")
    assert before_training(tmp_path) == []


def test_the_command_goes_on_past_bad_files_and_keeps_text_as_text(tmp_path, capsys):
    labelme(
        tmp_path / "<i>.json",
        [shape("<script>", width=0), *mouth(t36="37")],
        None,
        imageData=b64(encoded(picture(0))),
    )
    put(tmp_path / "cut.json", b"{")
    assert main(["check", str(tmp_path), "--out", str(tmp_path / "page.html")]) == 1
    printed, page = capsys.readouterr().out, (tmp_path / "page.html").read_text()
    assert "cut.json: is not valid JSON" in printed and "<i>.json: 37 is on 2 shapes" in printed
    assert page.count("data:image/jpeg") == 2 and page.count('<g class="marked">') == 2
    assert "<script>" not in page and "<i>" not in page and "&lt;script&gt;" in page


def test_labels_without_images(tmp_path, capsys):
    for name in "ab":
        labelme(tmp_path / f"{name}.json", mouth(t36="37"), None)
    command = ["check", str(tmp_path), "--out", str(tmp_path)]
    assert main(command) == 1
    printed = capsys.readouterr().out
    assert "none of its 2 images" in printed and "number used twice: 2" in printed
    assert (main([*command, "--labels-only"]), main([*command, "--labels-only", "--strict"])) == (0, 1)


def test_the_label_tools_do_not_import_torch():
    code = "import sys, dental.commands.check, dental.commands.split; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_embedded_pixels_are_checked(tmp_path):
    jpeg = encoded(picture(0, (1500, 900)), "JPEG", quality=95)
    size = {"imageWidth": 1500, "imageHeight": 900}
    labelme(tmp_path / "train" / "a.json", [shape("46")], jpeg, ".jpg", **size)
    for pixels, cause in (
        (jpeg, "same picture"),
        (jpeg[:-99], "unreadable image"),
        (encoded(picture(1)), "size"),
    ):
        labelme(tmp_path / "val" / "b.json", [shape("46")], None, imageData=b64(pixels), **size)
        with pytest.raises(DentalError, match=rf"{cause}.*b\.json"):
            before_training(tmp_path)


def test_every_kind_of_fault_says_how_to_mend_it():
    assert set(Kind) - REMEDIES.keys() == {
        Kind.QUADRANTS,
        Kind.SCRAMBLED,
        Kind.NUMBER,
    }  # Theirs are made to fit.


def test_training_sources_may_overlap_and_so_may_validation_sets(tmp_path):
    sets = {}
    for name, image, shapes in (
        ("a", 0, mouth()),
        ("b", 0, [shape("caries")]),
        ("c", 1, mouth()),
        ("d", 1, mouth()),
    ):
        sets[name] = load_dataset(labelme(tmp_path / name / "1.json", shapes, image).parent)
    a, b, c, d = sets.values()
    assert check_before_training([a, b], [c, d]) == check_before_training([], [c, d]) == []
    assert check_before_training([], []) == []
    with pytest.raises(DentalError, match="same picture in two sets") as refusal:
        check_before_training([b, c], [d])
    command = shlex.split(re.findall("`(.*?)`", str(refusal.value))[-1])
    assert main([*command[1:], "--out", str(tmp_path)]) == 1
    assert (
        main(["check", a.source, b.source, "--val", c.source, "--val", d.source, "--out", str(tmp_path)]) == 0
    )


@pytest.mark.parametrize(("typo", "status"), [("29", 1), ("fillling", 0)])
def test_a_mistyped_label_shows_its_file_and_shape(tmp_path, capsys, typo, status):
    labelme(tmp_path / "good.json", [*mouth(), shape("filling")], 0)
    labelme(tmp_path / "typo.json", mouth(t28=typo), 1)
    assert main(["check", str(tmp_path), "--out", str(tmp_path)]) == status
    page = (tmp_path / "check.html").read_text()
    assert f"typo.json: {typo} " in capsys.readouterr().out
    assert "<h3>typo.json</h3>" in page and "good.json" not in page and "To mend:" in page
    assert re.findall(r'<g class="marked"><path d="M[^>]+><text[^>]+>(\w+)<', page) == [typo]


def test_shapes_without_an_area_never_pass(tmp_path):
    labelme(tmp_path / "a.json", [shape("46", shape_type="linestrip")])
    assert main(["check", str(tmp_path), "--out", str(tmp_path)]) == 1


@pytest.mark.parametrize("typed", ["{}/clinic", "../alice smith/my study, 2/clinic", "~/my study, 2/clinic"])
def test_the_page_names_no_user_and_no_parent_folder(tmp_path, monkeypatch, typed):
    study = tmp_path / "alice smith" / "my study, 2"
    labelme(study / "clinic" / "in" / "a.json", mouth(**{f"t{n}": mirror(n) for n in LOWER}))
    labelme(study / "clinic" / "lost.json", image=None, imagePath="C:\\Users\\alice smith\\lost.png")
    labelme(study / "clinic" / "broken.json", image=b"no picture")
    put(study / "clinic" / "cut.json", b'{"shapes": [')
    put(study / "val.json", coco(file_name=str(put(study / "pool" / "b.png", encoded(picture(0))))))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(study.parent))
    assert main(["check", typed.format(study), str(study / "val.json")]) == 1
    page = (tmp_path / "work" / "output" / "check.html").read_text()
    assert all(kept in page for kept in ("in/a.json", "cut.json", "broken.png", "lost.png", "dental check"))
    assert not re.findall(rf"alice|smith|study|{tmp_path.name}", re.sub('base64,[^"]+', "", page))


def test_the_page_says_what_to_do_and_keeps_crowded_numbers_apart(tmp_path, browser):
    crowded = [
        shape(number, points=[[40, 40], [60 + n, 40], [60, 90]]) for n, number in enumerate(LOWER[:5] * 2)
    ]
    labelme(tmp_path / "set/a.json", crowded)
    main(["check", str(tmp_path / "set"), "--out", str(tmp_path)])
    page = browser.new_page()
    page.goto((tmp_path / "check.html").as_uri())
    assert "Mend it first" in page.inner_text("tr:has-text('number used twice')")
    card = page.locator("#REPEATED ~ .cards article").first
    width = card.locator("svg").first.bounding_box()["width"]
    card.get_by_label("Enlarge").check()
    boxes = sorted((text.bounding_box() for text in card.locator("text").all()), key=lambda box: box["y"])
    assert len(boxes) == 10 and all(a["y"] + 0.7 * a["height"] < b["y"] for a, b in pairwise(boxes))
    assert card.locator("svg").first.bounding_box()["width"] > 1.5 * width
    page.close()
