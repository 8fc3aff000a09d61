"""The augmentations that paint: extraction, restorations, exposure and noise."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest

from dental.anatomy.classes import IMPLANT, PONTIC, RESTORATION
from dental.anatomy.notation import LOWER, UPPER
from dental.data.closed_gaps import ClosedGap
from dental.data.exposure import Equalise, Exposure, Noise
from dental.data.extraction import Extraction, Toothless, coverage, drifted, remove_teeth
from dental.data.fillings import PaintedRestorations
from dental.data.parts import PartOfMouth
from dental.data.replacements import PaintedReplacements
from dental.data.sample import Sample, Shape
from dental.imaging.masks import Patch

BONE, DENTINE = 0.2, 0.6
PITCH = 24  # From one tooth to the next.
EXTRACT, PAINT = Extraction(probability=1, drift=0), PaintedRestorations(RESTORATION, probability=1)
ALL = [Extraction(probability=1, drift=1), PAINT, Exposure(), Noise()]
seeded = pytest.mark.parametrize("rng", range(8), indirect=True)


@pytest.fixture
def rng(request):
    return np.random.default_rng(getattr(request, "param", 0))


def mouth(filled=()):
    """32 bright, rounded teeth on even bone. Like a cached sample, it must not be written to."""
    image, shapes = np.full((200, 448), BONE, np.float32), []
    tooth = cv2.ellipse(np.zeros((61, 19), np.float32), (9, 30), (9, 30), 0, 0, 360, 1, -1)
    for row, top in ((UPPER, 30), (LOWER, 110)):
        for n, number in enumerate(row):
            shapes.append(Shape(number, Patch(34 + PITCH * n, top, tooth.copy())))
            image[shapes[-1].mask.window] += (DENTINE - BONE) * tooth
            if number in filled:
                shapes.append(Shape("filling", Patch(40 + PITCH * n, top + 27, np.ones((7, 7), np.float32))))
                image[shapes[-1].mask.window] = 0.9
    for array in (image, *(shape.mask.pixels for shape in shapes)):
        array.flags.writeable = False
    return Sample(image, shapes)


def named(sample, name):
    return next(shape for shape in sample.shapes if shape.name == name)


def area(shapes, sample):
    return coverage(shapes, sample.image) > 0.5


def with_teeth(sample, numbers, **fields):
    return replace(sample, shapes=[replace(s, **fields) if s.name in numbers else s for s in sample.shapes])


def labels(sample):
    return [(shape.name, shape.mask.box, shape.mask.pixels.tobytes()) for shape in sample.shapes]


def test_a_removed_tooth_takes_its_pixels_label_and_filling_and_nothing_else(rng):
    sample = mouth(filled=["16", "15"])
    tooth = named(sample, "16")
    result = remove_teeth(sample, [tooth], rng)
    assert [s.name for s in result.teeth] == [s.name for s in sample.teeth if s is not tooth]
    assert [s.mask.x for s in result.shapes if s.name == "filling"] == [named(sample, "15").mask.x + 6]
    assert np.abs(result.image[area([tooth], sample)] - BONE).max() < 0.1
    far = cv2.dilate(area([tooth], sample).view(np.uint8), np.ones((15, 15), np.uint8)) == 0
    untouched = far | area(result.shapes, sample)
    np.testing.assert_allclose(result.image[untouched], sample.image[untouched], atol=1e-6)


@seeded
@pytest.mark.parametrize("drift", [0, 1])
def test_after_extraction_exactly_the_labelled_teeth_are_bright(rng, drift):
    result = replace(EXTRACT, drift=drift)(mouth(filled=UPPER), rng)
    assert 26 <= len(result.teeth) < 32
    assert sum(s.name == "filling" for s in result.shapes) == sum(s.name in UPPER for s in result.shapes)
    labelled = coverage(result.teeth, result.image)
    assert result.image[labelled > 0.99].min() > DENTINE - 0.02 and result.image[labelled == 0].max() < 0.4


@pytest.mark.parametrize(("quadrant", "forwards"), [("1", 1), ("2", -1), ("3", -1), ("4", 1)])
def test_the_teeth_behind_a_gap_drift_towards_the_midline_with_their_masks(rng, quadrant, forwards):
    gap = named(whole := mouth(), f"{quadrant}6")
    before = remove_teeth(whole, [gap], rng)
    after, width = drifted(before, gap, 0.8), gap.mask.area / 61
    for old, new in zip(before.shapes, after.shapes, strict=True):
        x, y = np.subtract(*(np.argwhere(area([s], whole)).mean(0) for s in (new, old)))[::-1]
        behind = old.name in (f"{quadrant}7", f"{quadrant}8")
        assert (x, y) == pytest.approx((forwards * 0.8 * width * behind, 0), abs=1.5), old.name
        assert after.image[new.mask.window][new.mask.pixels > 0.99].min() > DENTINE - 0.02


@seeded
def test_an_ignored_tooth_is_not_removed(rng):
    result = EXTRACT(with_teeth(mouth(), UPPER, ignored=True), rng)
    assert set(UPPER) <= {s.name for s in result.shapes} and len(result.shapes) < 32


def test_one_tooth_without_an_outline_stops_extraction(rng):
    sample = with_teeth(mouth(), ["18"], outlined=False)
    assert EXTRACT(sample, rng) is sample


@seeded
def test_a_painted_restoration_is_brighter_where_it_is_labelled_and_lies_in_a_crown(rng):
    sample = mouth()
    result = replace(PAINT, most=12)(sample, rng)
    added, gain = result.shapes[32:], result.image - sample.image
    assert labels(result)[:32] == labels(sample) and {shape.name for shape in added} == {RESTORATION}
    painted = area(added, sample)
    near = cv2.dilate(painted.view(np.uint8), np.ones((9, 9), np.uint8)) > 0
    assert gain.min() == 0 and gain[painted].min() > 0.025 and gain[~near].max() < 0.02
    for shape in added:
        own = area([shape], sample)
        (tooth,) = (t for t in sample.teeth if (area([t], sample) & own).any())
        assert area([tooth], sample)[own].mean() > 0.95 and tooth.name[1] != "8"
        assert abs(np.argwhere(own)[:, 0].mean() - 100) < 35  # Nearer the bite than the tooth's middle is.


@seeded
@pytest.mark.parametrize(
    "sample",
    [
        mouth(filled=UPPER),
        with_teeth(mouth(), UPPER, outlined=False),
        with_teeth(mouth(), UPPER, ignored=True),
    ],
    ids=["filled", "boxed", "ignored"],
)
def test_only_sound_outlined_teeth_are_painted_on(rng, sample):
    gain = replace(PAINT, most=12)(sample, rng).image - sample.image
    assert gain[100:].any() and not gain[:100].any()


@pytest.mark.parametrize("step", [Exposure(), Exposure(shading=2.0), Noise()], ids=str)
def test_exposure_and_noise_change_grey_levels_only(rng, step):
    sample = mouth()
    results = [step(sample, rng) for _ in range(12)]
    assert sum(not np.array_equal(result.image, sample.image) for result in results) >= 3
    teeth = area(sample.teeth, sample)
    for result in results:
        assert result.shapes is sample.shapes and 0 <= result.image.min() <= result.image.max() <= 1
        assert result.image[teeth].mean() > result.image[~teeth].mean()


@pytest.mark.parametrize("step", ALL, ids=lambda step: type(step).__name__)
def test_the_memory_order_of_the_input_does_not_matter_and_the_result_is_float32(step):
    sample = mouth(filled=["16"])
    for lay_out in (np.asfortranarray, lambda x: x[::-1, ::-1].copy()[::-1, ::-1]):
        shapes = [replace(s, mask=replace(s.mask, pixels=lay_out(s.mask.pixels))) for s in sample.shapes]
        for seed in range(4):
            expected = step(sample, np.random.default_rng(seed))
            actual = step(Sample(lay_out(sample.image), shapes), np.random.default_rng(seed))
            np.testing.assert_allclose(actual.image, expected.image, atol=1e-6)
            assert labels(actual) == labels(expected)
            assert {x.dtype.name for x in (actual.image, *(s.mask.pixels for s in actual.shapes))} == {
                "float32"
            }


@pytest.mark.parametrize("step", ALL, ids=lambda step: type(step).__name__)
def test_a_tiny_picture_without_teeth_passes_through(rng, step):
    for _ in range(8):
        result = step(Sample(rng.random((5, 7), np.float32)), rng)
        assert result.image.shape == (5, 7) and not result.shapes


@dataclass(frozen=True)
class TaggedShape(Shape):
    tag: str = ""


@dataclass(frozen=True)
class TaggedSample(Sample):
    tag: str = ""


@seeded
def test_every_other_field_of_a_sample_and_its_teeth_survives(rng):
    plain = mouth()
    sample = TaggedSample(
        plain.image, [TaggedShape(s.name, s.mask, tag=s.name) for s in plain.shapes], tag="a"
    )
    for step in ALL:
        sample = step(sample, rng)
    assert sample.tag == "a" and all(tooth.tag == tooth.name for tooth in sample.teeth)


@seeded
def test_a_painted_replacement_is_bright_and_takes_a_tooths_place(rng):
    before = mouth()
    after = PaintedReplacements(probability=1)(before, rng)
    gone = [tooth for tooth in before.shapes if tooth.name not in {shape.name for shape in after.shapes}]
    added = [shape for shape in after.shapes if shape.name in (IMPLANT, PONTIC)]
    assert len(gone) == len(added) > 0
    for tooth, shape in zip(gone, added, strict=True):
        assert abs(sum(tooth.mask.box[::2]) - sum(shape.mask.box[::2])) < PITCH
        assert np.average(after.image[shape.mask.window], weights=shape.mask.pixels) > BONE + 0.15
        towards_bite = abs(sum(shape.mask.box[1::2]) - 200) < abs(sum(tooth.mask.box[1::2]) - 200)
        assert towards_bite == (shape.name == PONTIC)


@seeded
def test_an_emptied_jaw_has_no_back_teeth_left(rng):
    after = Toothless(probability=1)(mouth(), rng)
    left = {shape.name for shape in after.shapes}
    assert any(not left.intersection(row[:4] + row[-4:]) for row in (UPPER, LOWER))
    assert (after.image > 0.5).sum() == pytest.approx(coverage(after.shapes, after.image).sum(), abs=50)


@seeded
def test_a_part_of_a_mouth_keeps_the_labels_of_what_it_shows(rng):
    after = PartOfMouth(probability=1)(mouth(), rng)
    teeth = coverage(after.shapes, after.image) > 0.5
    assert 0 < sum(not shape.ignored for shape in after.shapes) < 24 and after.image[teeth].min() > 0.5
    assert ((after.image > 0.5) & ~teeth).sum() < 0.15 * teeth.sum()


def test_equalising_raises_local_contrast(rng):
    faint = Sample(np.linspace(0, 0.9, 448, dtype=np.float32) + mouth().image / 8)
    steps = [np.abs(np.diff(s.image, axis=0)).max() for s in (faint, Equalise(probability=1)(faint, rng))]
    assert steps[1] > 1.4 * steps[0]


@seeded
def test_the_teeth_behind_a_closed_gap_move_forwards_whole_and_keep_their_numbers(rng):
    before = mouth()
    after = ClosedGap(probability=1)(before, rng)
    lost = {shape.name for shape in before.shapes} - {shape.name for shape in after.shapes}
    assert 1 <= len(lost) <= 2
    for shape in after.shapes:
        was = named(before, shape.name).mask
        forwards = (sum(shape.mask.box[::2]) - sum(was.box[::2])) / 2 * (1 if shape.name[0] in "14" else -1)
        behind = any(number[0] == shape.name[0] and number < shape.name for number in lost)
        assert (0.5 * PITCH < forwards < PITCH + 1) if behind else forwards == 0
        assert shape.mask.pixels.sum() == pytest.approx(was.pixels.sum(), rel=0.05)
        assert np.average(after.image[shape.mask.window], weights=shape.mask.pixels) > DENTINE - 0.1
