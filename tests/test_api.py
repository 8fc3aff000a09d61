"""The Python API: every kind of input, several at once, and what a chart can do."""

import io
import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from dental.cli import main
from dental.data.phantoms import draw_phantom
from dental.files import write_json
from dental.predict import Chart, DentalError, Model, chart_to_dict, load_chart
from test_evaluate import rows_of
from test_outputs_safety import in_a_temporary_folder  # noqa: F401
from test_read_dicom import dataset, saved

PIXELS = draw_phantom(np.random.default_rng(0))[0]
PNG = cv2.imencode(".png", PIXELS)[1].tobytes()


@pytest.fixture(scope="module")
def model(demo_model):
    return Model(demo_model, threads=2)


@pytest.fixture
def path():
    Path("in").mkdir()
    Path("in/a.png").write_bytes(PNG)
    return Path("in/a.png")


def turned_by_exif():
    content, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PIXELS)).save(content, "PNG", exif=exif)
    return Image.open(content)


FORMS = {
    "bytes": lambda: PNG,
    "memoryview": lambda: memoryview(PNG),
    "open file": lambda: io.BytesIO(PNG),
    "DICOM bytes": lambda: saved(dataset(PIXELS, bits=8)),
    "grey": lambda: PIXELS,
    "BGR": lambda: np.dstack([PIXELS] * 3),
    "one channel, by columns": lambda: np.asfortranarray(PIXELS[..., None]),
    "big-endian": lambda: (PIXELS.astype(np.uint16) * 16).astype(">u2"),
    "float64 BGRA": lambda: np.dstack([PIXELS / 255] * 4),
    "signed": lambda: PIXELS.astype(np.int64) - 1000,
    "PIL palette": lambda: Image.fromarray(PIXELS).convert("P"),
    "PIL 16 bits": lambda: Image.fromarray(PIXELS.astype(np.uint16) * 257),
    "PIL with EXIF": turned_by_exif,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_files_chart(model, path, form):
    wanted, chart = model.predict(path), model(FORMS[form]())
    assert len(wanted.teeth) > 20 and [t.name for t in chart.teeth] == [t.name for t in wanted.teeth]
    np.testing.assert_allclose([t.box for t in chart.teeth], [t.box for t in wanted.teeth], atol=1)
    assert chart.plot().shape == wanted.plot().shape


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "not NoneType"),
        (b"", "is empty"),
        (np.zeros((3, 64, 128)), "has the shape"),
        (np.zeros((0, 5)), "has the shape"),
        (PIXELS > 9, "holds bool"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "megapixels"),
        (io.StringIO("text"), "not StringIO"),
        (Image.open(io.BytesIO(PNG[:999])), "truncated"),
    ],
    ids=range(8),
)
def test_a_bad_source_raises_the_projects_error(model, source, message):
    with pytest.raises(DentalError, match=message):
        model.predict(source)


def test_a_stream_is_lazy_in_order_and_safe_from_a_reused_buffer(model):
    buffer, given = np.empty_like(PIXELS), []

    def endless():
        while True:
            buffer[:] = PIXELS * (len(given) % 2)
            given.append(1)
            yield buffer

    charts = model.predict(endless(), stream=True)
    assert not given
    assert [len(next(charts).teeth) > 20 for _ in range(4)] == [False, True] * 2 and len(given) < 10


def test_a_folder_or_a_list_gives_a_list_and_may_pass_over_bad_files(model, path):
    Path("in/b").mkdir()
    Path("in/b/c.png").write_bytes(PNG)
    Path("in/b/bad.png").write_bytes(b"x")
    with pytest.raises(DentalError, match=r"bad\.png"):
        model.predict("in")
    errors = []
    assert [chart.file for chart in model.predict("in", on_error=errors.append)] == ["a.png", "b/c.png"]
    assert [chart.file for chart in model.predict([path, b"x", PIXELS], on_error=errors.append)] == [
        "a.png",
        None,
    ]
    assert len(errors) == 2 and len(model.predict(np.array([str(path)] * 2))) == 2


def test_a_chart_draws_itself_and_gives_the_rows_that_the_command_writes(model, demo_model, path):
    assert main(["predict", "in", "--out=out", f"--model={demo_model}"]) == 0
    chart, loaded = pickle.loads(pickle.dumps(model.predict(path))), load_chart("out/charts/a.json")
    assert isinstance(loaded, Chart) and repr(loaded).startswith("<Chart of a.png: ")
    written = cv2.imread("out/overlays/a.jpg")
    for drawn in (chart.plot(), loaded.plot(), cv2.imdecode(np.frombuffer(chart._repr_jpeg_(), np.uint8), 1)):
        assert cv2.absdiff(drawn, written).mean() < 3

    def as_text(row):
        return {column: "" if value is None else str(value) for column, value in row.items()}

    assert loaded.rows()[0].keys() == rows_of("out/teeth.csv")[0].keys()
    assert [(r["fdi"], r["status"], r["x0"]) for r in map(as_text, chart.rows())] == [
        (r["fdi"], r["status"], r["x0"]) for r in rows_of("out/teeth.csv")
    ]
    assert as_text(chart.summary()).items() <= rows_of("out/radiographs.csv")[0].items()


def test_a_chart_is_never_drawn_on_another_radiograph(model, path):
    chart = model.predict(path)
    cv2.imwrite(str(path), PIXELS[::-1])
    with pytest.raises(DentalError, match="has moved or changed"):
        chart.plot()
    with pytest.raises(DentalError, match="the chart is of one with"):
        chart.plot(PIXELS[1:])
    assert chart._repr_jpeg_() is None and chart.plot(PIXELS).ndim == 3


@pytest.mark.parametrize(
    ("fields", "spacing"),
    [
        ({}, None),
        ({"ImagerPixelSpacing": [0.2, 0.1]}, (0.1, 0.2, "ImagerPixelSpacing")),
        ({"ImagerPixelSpacing": [0.1, 0.1], "PixelSpacing": [0.08, 0.08]}, (0.08, 0.08, "PixelSpacing")),
        ({"ImagerPixelSpacing": [0.1, 0.1], "PixelSpacing": [0.1, 0.1]}, (0.1, 0.1, "ImagerPixelSpacing")),
        ({"ImagerPixelSpacing": 0.1, "PixelSpacing": [0, 0]}, None),
    ],
)
def test_a_chart_carries_the_pixel_spacing_that_its_file_states(model, fields, spacing):
    chart = model.predict(saved(dataset(PIXELS, bits=8, **fields)))
    write_json(Path("chart.json"), chart_to_dict(chart))
    assert chart.pixel_spacing == load_chart("chart.json").pixel_spacing == spacing
