"""What a DICOM header says of the pixels: which way up they are, their padding and their look-up tables."""

import numpy as np
import pydicom
import pytest
from pydicom import uid

from dental.charting.layout import Layout
from dental.errors import DentalError
from dental.imaging.orientation import to_stored
from dental.imaging.read import is_dicom, read_header, read_radiograph
from dental.imaging.view import stretch
from dental.labels.audit.pictures import inspect
from dental.labels.dataset import Record
from dental.labels.problems import Kind
from test_read_dicom import PICTURE, dataset, saved

# The picture as stored under each PatientOrientation, and the EXIF number of that.
STORED = {
    "L\\F": (PICTURE, 1),
    "R\\F": (np.fliplr(PICTURE), 2),
    "R\\H": (np.rot90(PICTURE, 2), 3),
    "L\\H": (np.flipud(PICTURE), 4),
    "F\\L": (PICTURE.T, 5),
    "F\\R": (np.rot90(PICTURE), 6),
    "H\\R": (np.rot90(PICTURE, 2).T, 7),
    "H\\L": (np.rot90(PICTURE, -1), 8),
}
COSINES = {"L": [1, 0, 0], "R": [-1, 0, 0], "H": [0, 0, 1], "F": [0, 0, -1]}


def assert_upright(stored_as, **fields):
    stored, orientation = STORED[stored_as]
    content = saved(dataset(np.ascontiguousarray(stored), **fields))
    radiograph = read_radiograph(content)
    assert read_header(content) == (radiograph.width, radiograph.height, radiograph.orientation)
    assert read_header(content) == (*stored.shape[::-1], orientation)
    assert np.array_equal(radiograph.pixels, stored) and np.array_equal(
        to_stored(PICTURE, orientation), stored
    )
    assert np.array_equal(Layout.stated(radiograph).upright(radiograph).pixels, PICTURE)


@pytest.mark.parametrize("stored_as", STORED)
def test_every_orientation_is_read_as_stored_and_can_be_undone(stored_as):
    cosines = np.array(COSINES[stored_as[0]] + COSINES[stored_as[2]], float)
    tilted = (cosines + np.random.default_rng(0).uniform(-0.1, 0.1, 6)).round(4).tolist()
    assert_upright(stored_as, PatientOrientation=stored_as)
    assert_upright(stored_as, PatientOrientation="", ImageOrientationPatient=tilted)
    assert_upright(stored_as, PatientOrientation=stored_as, ImageOrientationPatient=cosines.tolist())


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    ("stated", "stored_as"),
    [
        *((stated, "R\\F") for stated in ("RA\\F", "AR\\F", "RPH\\FA", "R", "R\\", "r\\f", "R/F")),
        *((stated, "L\\F") for stated in ("PL\\F", "P\\F", "A\\F", "", "R\\A", "R\\L", "F\\H", "RT\\CD")),
        # Where no side is named, the picture is turned and not mirrored.
        *(("A\\H", "R\\H"), ("F\\P", "F\\R"), ("H\\A", "H\\L")),
    ],
)
def test_other_forms_of_patient_orientation(stated, stored_as):
    assert_upright(stored_as, PatientOrientation=stated)


def test_what_does_not_describe_the_stored_pixels_is_left_alone():
    assert_upright("L\\F", FieldOfViewRotation=90, FieldOfViewHorizontalFlip="YES")
    assert_upright("L\\F", ImageRotation=180, ImageHorizontalFlip="Y")
    assert_upright("L\\F", ImageOrientationPatient=[0.01, 1, 0, 0, 0, -1])
    assert_upright("R\\F", PatientOrientation="R\\F", ImageOrientationPatient=[1, 0, 0, 0, 1, 0])


def test_a_header_that_contradicts_itself_is_refused():
    with pytest.raises(DentalError, match="contradict"):
        read_header(saved(dataset(PatientOrientation="R\\F", ImageOrientationPatient=[1, 0, 0, 0, 0, -1])))


@pytest.mark.parametrize("stored_as", STORED)
def test_labels_on_the_stored_pixels_of_a_turned_file_are_reported(stored_as, tmp_path):
    stored, orientation = STORED[stored_as]
    (tmp_path / "x").write_bytes(saved(dataset(np.ascontiguousarray(stored), PatientOrientation=stored_as)))
    problems = inspect(Record(1, "x", tmp_path / "x", *stored.shape[::-1], [])).problems
    assert is_dicom(tmp_path / "x")
    assert [problem.kind for problem in problems] == [Kind.ORIENTATION] * (orientation != 1)


def assert_like_the_picture(pixels):
    assert np.abs(stretch(pixels) - stretch(PICTURE)).max() < 0.015


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize(
    ("dtype", "bits", "filled", "stated"),
    [
        ("u2", 16, [65535], [65535]),
        ("u2", 12, [65535], [65535]),
        ("u2", 12, [4095], [4095]),
        ("u2", 16, [60000, 65535, 61234], [65535, 60000]),
        ("i2", 16, [-32768], [-32768]),
        ("i2", 16, [-30000], [35536]),
        ("i2", 13, [-2000, -1990], [-2000, -1900]),
    ],
)
def test_padding_is_dark_and_leaves_the_contrast_alone(photometric, dtype, bits, filled, stated):
    values = 4000 - PICTURE if photometric == "MONOCHROME1" else PICTURE
    stored = np.resize(np.array(filled, dtype), (52, 76))
    stored[6:-6, 6:-6] = values
    made = dataset(stored, photometric, 16, BitsStored=bits, HighBit=bits - 1)
    for keyword, value in zip(("PixelPaddingValue", "PixelPaddingRangeLimit"), stated, strict=False):
        made.add_new(keyword, "SS" if value < 0 else "US", value)
    pixels = read_radiograph(saved(made)).pixels
    assert_like_the_picture(pixels[6:-6, 6:-6])
    assert stretch(pixels)[:6].max() < 0.015 and np.ptp(pixels) <= np.ptp(PICTURE)


def test_metal_that_reaches_the_padding_value_stays_bright():
    stored = 4095 - PICTURE
    stored[10:14, 10:14] = 0
    made = dataset(stored, "MONOCHROME1")
    made.add_new("PixelPaddingValue", "US", 0)
    pixels = read_radiograph(saved(made)).pixels
    assert pixels[12, 12] == pixels.max()


def table(entries, bits, form="OW", first=0):
    item, words = pydicom.Dataset(), np.rint(entries).astype("u1" if "packed" in form else "<u2")
    item.add_new("LUTDescriptor", "US", [len(entries) % 65536, first, bits])
    content = words.tobytes() + b"\0" * (words.nbytes % 2)
    item.add_new("LUTData", form[:2], content if form[:2] == "OW" else np.frombuffer(content, "<u2").tolist())
    return [item]


SQUARED, ROOTS = np.rint(PICTURE**2.0 / 4095).astype(np.uint16), np.sqrt(np.linspace(0, 1, 4096))


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
@pytest.mark.parametrize("keyword", ["ModalityLUTSequence", "VOILUTSequence", "PresentationLUTSequence"])
@pytest.mark.parametrize(
    ("bits", "form"), [(8, "OW packed"), (8, "US packed"), (8, "OW"), (12, "US"), (16, "OW")]
)
def test_every_table_in_every_form(syntax, keyword, bits, form):
    made = dataset(SQUARED, **{keyword: table(ROOTS * (2**bits - 1), bits, form)})
    made.file_meta.TransferSyntaxUID = syntax
    assert_like_the_picture(read_radiograph(saved(made)).pixels)


def test_a_table_may_start_below_zero():
    made = dataset(
        SQUARED.astype(np.int16) - 2048, VOILUTSequence=table(ROOTS * 4095, 12, first=65536 - 2048)
    )
    assert_like_the_picture(read_radiograph(saved(made)).pixels)


@pytest.mark.parametrize("window", [{}, {"WindowCenter": 2048, "WindowWidth": 4096}])
@pytest.mark.parametrize(
    ("photometric", "falls"), [("MONOCHROME2", 1), ("MONOCHROME1", 1), ("MONOCHROME1", 0)]
)
def test_a_presentation_table_inverts_exactly_once(photometric, falls, window):
    ramp = table(np.linspace(0, 4095, 256)[:: -1 if falls else 1], 12)
    made = dataset(4095 - PICTURE, photometric, PresentationLUTSequence=ramp, **window)
    assert_like_the_picture(read_radiograph(saved(made)).pixels)
