"""Radiographs as they are exported: in margins, on a page, turned, as negatives, or in part."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from dental.anatomy.chart import Finding
from dental.anatomy.notation import PERMANENT, UPPER
from dental.charting import doubts
from dental.charting.layout import Layout, find_layout, pose_of
from dental.charting.spec import Spec
from dental.data.phantoms import draw_phantom
from dental.data.sample import load_sample
from dental.imaging.margins import content_box
from dental.imaging.masks import Patch
from dental.imaging.orientation import to_stored
from dental.imaging.read import Radiograph
from dental.labels.dataset import Annotation, Record
from dental.predict import Model, chart_to_dict

SPEC = Spec(PERMANENT, (448, 256), trims=True)


def phantom(seed=0):
    return draw_phantom(np.random.default_rng(seed), (1024, 512))


def radiograph(pixels):
    return Radiograph(np.ascontiguousarray(pixels), *pixels.shape[::-1])


def on_a_page(pixels):
    page = np.pad(pixels, ((400, 700), (60, 90)), constant_values=255)
    for row in (60, 110, 160, 1100, 1150):
        cv2.putText(page, "Clinic of Dentistry, report 0412", (60, row), 0, 1.2, 0, 2)
    cv2.line(page, (0, 200), (1200, 200), 0, 2)
    return page


# Each applies to a picture and to a mask alike.
EXPORTS = {
    "margin": lambda x, level=0: np.pad(x, ((150, 90), (310, 280)), constant_values=level),
    "quarter turn": lambda x: np.rot90(x),
    "three quarters": lambda x: np.rot90(x, 3),
    "half turn": lambda x: np.rot90(x, 2),
    "turned in a margin": lambda x: np.pad(np.rot90(x), ((30, 200), (120, 40))),
}


@pytest.fixture(scope="module")
def model():
    return Model(threads=1)


def full(mask, size):
    canvas = np.zeros(size[::-1], bool)
    canvas[mask.window] = mask.pixels
    return canvas


@pytest.mark.parametrize("seed", range(12))
def test_margins_of_any_width_grey_and_depth_are_found(seed):
    rng = np.random.default_rng(seed)
    left, top, right, bottom = rng.integers(20, 500, 4) * (rng.random(4) < 0.8)
    framed = np.pad(phantom(seed)[0], ((top, bottom), (left, right)), constant_values=rng.choice([0, 255]))
    if seed % 3 == 1:
        framed = cv2.imdecode(cv2.imencode(".jpg", framed, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], 0)
    framed = framed.astype(">u2") * 16 if seed % 3 == 2 else framed
    np.testing.assert_allclose(content_box(framed), (left, top, left + 1024, top + 512), atol=2)


def test_a_framed_radiograph_is_found_among_text():
    assert content_box(on_a_page(np.pad(phantom()[0], 40))) == (100, 440, 1124, 952)


@pytest.mark.parametrize(
    "pixels", [phantom()[0], np.zeros((300, 500), np.uint8), np.eye(3), np.ones((1, 900))]
)
def test_a_picture_without_margins_stays_whole(pixels):
    assert content_box(pixels) == (0, 0, *pixels.shape[::-1])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_masks_and_boxes_turn_with_the_pixels_and_back(turns, mirrored):
    pixels = np.zeros((60, 90), np.uint8)
    pixels[20:26, 30:50] = pixels[20:40, 30:33] = 1
    layout, mask = Layout((10, 5, 80, 55), turns, mirrored), Patch.tight(pixels)
    upright = layout.upright_mask(mask)
    np.testing.assert_array_equal(full(upright, layout.size), layout.upright(radiograph(pixels)).pixels)
    back = layout.stored(Finding("11", 1, layout.upright_box(mask.box), upright))
    assert back.box == mask.box and np.array_equal(full(back.mask, (90, 60)), pixels)


@pytest.mark.parametrize("negative", [False, True])
@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_clean_chart_in_its_own_pixels(model, name, negative):
    pixels, change = phantom(1)[0], EXPORTS[name]
    clean, chart = (
        model.chart(radiograph(x)) for x in (pixels, change(255 - pixels if negative else pixels))
    )
    assert len(clean.teeth) > 20 and (chart.not_found, chart.negative) == (clean.not_found, negative)
    assert [(f.name, f.teeth) for f in chart.findings] == [(f.name, f.teeth) for f in clean.findings]
    for before, after in zip(clean.findings, chart.findings, strict=True):
        assert Patch.tight(change(full(before.mask, (1024, 512)))).overlap(after.mask) > 0.9 * after.mask.area
    assert (doubts.UPSIDE_DOWN in chart.review) == (name == "half turn") == (chart.turned == 180)
    assert chart.turned == {"margin": 0, "half turn": 180, "three quarters": 270}.get(name, 90)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("unstated_turns", [0, 1])
def test_a_dicom_file_is_charted_as_its_header_says_in_its_stored_pixels(model, orientation, unstated_turns):
    def stored(x):
        return to_stored(np.rot90(x, unstated_turns), orientation)

    pixels = phantom(1)[0]
    clean = model.chart(radiograph(pixels))
    chart = model.chart(replace(radiograph(stored(pixels)), orientation=orientation, as_stored=True))
    assert (chart.review, chart.mirrored) == (clean.review, orientation in (2, 4, 5, 7))
    for before, after in zip(clean.teeth, chart.teeth, strict=True):
        assert (before.name, Patch.tight(stored(full(before.mask, (1024, 512)))).box) == (
            after.name,
            after.mask.box,
        )
    upright, picture = pose_of(chart).upright_chart(chart), pose_of(chart).upright_pixels(stored(pixels))
    assert np.array_equal(picture, pixels) and [t.mask.box for t in upright.teeth] == [
        t.mask.box for t in clean.teeth
    ]


def test_a_small_radiograph_on_a_large_page_is_decoded_finely_enough(model, tmp_path):
    pixels = phantom(2)[0]
    cv2.imwrite(str(tmp_path / "page.jpg"), np.pad(on_a_page(pixels), 1400, constant_values=255))
    picture = model.read(tmp_path / "page.jpg")
    assert picture.pixels.shape[1] == picture.width
    assert model.chart(picture).not_found == model.chart(radiograph(pixels)).not_found


def test_a_lower_jaw_alone_says_nothing_of_the_upper(model):
    pixels, objects = phantom(3)
    bite = int(np.median([mask.y for name, mask in objects if name[0] in "34"]))
    chart = model.chart(radiograph(pixels[bite:]))
    assert not chart.out_of_scope and len(chart.teeth) > 10 and not set(UPPER) & set(chart.not_found)


@pytest.mark.parametrize("seed", range(6))
def test_other_pictures_are_neither_turned_nor_charted(model, seed):
    rng = np.random.default_rng(seed)
    clouds = cv2.resize(
        rng.integers(256, size=(3 + 5 * seed, 9), dtype=np.uint8), (900, 500), interpolation=2
    )
    assert find_layout(radiograph(clouds), SPEC) == Layout((0, 0, 900, 500))
    stored = chart_to_dict(model.chart(radiograph(clouds)))
    assert "does not look like a panoramic" in stored["out_of_scope"] and not stored["not_found"]


def test_models_that_learned_with_margins_keep_them():
    framed = radiograph(EXPORTS["margin"](phantom()[0]))
    assert find_layout(framed, Spec(PERMANENT, (448, 256))).field == (0, 0, framed.width, framed.height)


@pytest.mark.parametrize("name", EXPORTS)
def test_training_sees_an_export_as_prediction_does(name, tmp_path):
    (pixels, objects), samples = phantom(4), []
    for n, change in enumerate((lambda x: x, EXPORTS[name])):
        cv2.imwrite(str(path := tmp_path / f"{n}.png"), changed := change(pixels))
        size = changed.shape[::-1]
        labels = [Annotation(a, Patch.tight(change(full(m, (1024, 512)))).to_rle(*size)) for a, m in objects]
        samples.append(load_sample(Record(1, path.name, path, *size, labels), SPEC.size, SPEC))
    np.testing.assert_array_equal(samples[0].image, samples[1].image)
    assert [(s.name, s.mask.box) for s in samples[0].shapes] == [
        (s.name, s.mask.box) for s in samples[1].shapes
    ]
