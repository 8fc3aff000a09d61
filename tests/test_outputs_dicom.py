"""`--dicom`, judged by dicom3tools' validator and by a PACS."""

import io
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom import uid

from dental.anatomy.notation import NUMBERS
from dental.commands import predict as command
from dental.outputs.dicom_codes import type_code
from test_outputs import FakeModel, finding, outside_chart, picture, predict, treated_chart
from test_outputs_safety import OUT, in_a_temporary_folder  # noqa: F401
from test_read_dicom import dataset, saved
from test_review_folder import TO_37, correct

IDENTIFIED = OUT / "dicom-identified"
SEG, CAPTURE = IDENTIFIED / "a.seg.dcm", IDENTIFIED / "a.sc.dcm"
NAME = "Secret^Zoë"
HEADERS = {
    "sparse": {},
    "full": dict(
        PatientSex="F",
        PatientBirthDate="19800101",
        StudyDate="20240101",
        StudyTime="101500",
        StudyID="1",
        PatientOrientation=["L", "F"],
        ImagerPixelSpacing=[0.1, 0.1],
        PixelSpacing=[0.09, 0.08],
        FrameOfReferenceUID=uid.generate_uid(),
        ImageLaterality="B",
    ),
}


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not found and os.environ.get("CI") != "true":
        pytest.skip(f"{name} is not installed")
    return found


def source(**fields):
    study = dict(StudyInstanceUID=uid.generate_uid(), SeriesInstanceUID=uid.generate_uid(), Modality="PX")
    header = dict(SpecificCharacterSet="ISO_IR 100", PatientName=NAME, **study) | fields
    Path("in").mkdir(exist_ok=True)
    Path("in/a.dcm").write_bytes(saved(dataset(np.zeros((321, 641), np.uint16), **header)))
    return pydicom.dcmread("in/a.dcm")


def chart_it(*options, chart=None):
    return predict("in", "--out", OUT, *options, model=FakeModel(chart or treated_chart()))


def masks_in(content, original):
    """By each segment's label."""
    seg = highdicom.seg.segread(content)
    pixels = seg.get_pixels_by_source_instance([original.SOPInstanceUID], ignore_spatial_locations=True)[0]
    return {segment.SegmentLabel: pixels[..., n] > 0 for n, segment in enumerate(seg.SegmentSequence)}


def assert_masks_are_the_charts(masks):
    for found in treated_chart().findings:
        wanted = found.mask.within((0, 0, 641, 321))
        assert np.array_equal(
            masks.pop(f"Tooth {found.name}" if found.name in NUMBERS else found.name), wanted
        )
    assert not masks


def test_each_tooth_has_a_standard_code_of_its_own():
    codes = {number: type_code(number) for number in NUMBERS}
    assert len({code.value for code in codes.values()}) == 52
    assert {code.scheme_designator for code in codes.values()} == {"SCT"}
    assert [codes[n].value for n in ("11", "28", "32", "46", "75")] == [
        *("422653006", "87704003", "423331005", "866005003", "49330006")
    ]


def test_identity_is_written_only_on_request_and_only_there(capsys):
    original = source()
    picture(Path("in/b.png"))
    for options in ([], ["--dicom"]):
        assert chart_it(*options) == 0
        naming = {
            path for path in OUT.rglob("*") if path.is_file() and b"secret" in path.read_bytes().lower()
        }
        assert naming == ({SEG, CAPTURE} if options else set())
        assert ("identify the patients" in capsys.readouterr().out) == bool(options)
    for made in map(pydicom.dcmread, (SEG, CAPTURE)):
        assert (made.StudyInstanceUID, made.PatientName) == (original.StudyInstanceUID, NAME)
        assert (
            made.SeriesInstanceUID != original.SeriesInstanceUID and "not reviewed" in made.SeriesDescription
        )
    assert_masks_are_the_charts(masks_in(SEG, original))
    assert np.ptp(pydicom.dcmread(CAPTURE).pixel_array, axis=2).max() > 100  # It is in colour.


@pytest.mark.parametrize("header", HEADERS)
def test_dciodvfy_finds_no_error(header):
    source(**HEADERS[header])
    chart = treated_chart()
    chart.restorations.append(finding("Läsion\\" + "ü" * 70, 9, 9, teeth=["11"]))
    assert chart_it("--dicom", chart=chart) == 0
    for path, kind in ((SEG, "Segmentation"), (CAPTURE, "SCImage")):
        said = subprocess.run(
            [program("dciodvfy"), path], capture_output=True, text=True, errors="replace"
        ).stderr
        assert kind in said.splitlines() and "Error" not in said, said


def test_the_files_follow_a_correction_or_go():
    original = source()
    chart_it("--dicom")
    before = pydicom.dcmread(SEG).SOPInstanceUID
    chart_it("--dicom")
    assert pydicom.dcmread(SEG).SOPInstanceUID == before
    correct("a", TO_37)
    assert pydicom.dcmread(SEG).SOPInstanceUID != before and "Tooth 37" in masks_in(SEG, original)
    Path("in/a.dcm").unlink()
    correct("a", dict(action="revert"))
    assert not SEG.exists() and not CAPTURE.exists()


@pytest.mark.parametrize("chart", [outside_chart(), replace(treated_chart(), teeth=[], restorations=[])])
def test_without_a_chart_to_trust_there_is_only_the_capture(chart):
    source()
    assert chart_it("--dicom") == chart_it("--dicom", chart=chart) == 0
    assert list(IDENTIFIED.iterdir()) == [CAPTURE]


def test_a_file_without_a_study_is_still_charted(capsys):
    source(StudyInstanceUID="")
    assert chart_it("--dicom") == 1
    said = capsys.readouterr()
    assert "no StudyInstanceUID" in said.err and "Charted 1 of 1" in said.out and not IDENTIFIED.exists()


def test_the_missing_extra_is_named_before_any_work(monkeypatch, capsys):
    source()
    monkeypatch.setattr(command, "find_spec", lambda name: None)
    assert chart_it("--dicom") == 1
    assert "[dicom]" in capsys.readouterr().err and not OUT.exists()


@pytest.fixture
def orthanc(tmp_path):
    """A function that sends a request to a new Orthanc, which answers on loopback only."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    settings = dict(
        HttpPort=port, RemoteAccessAllowed=False, DicomServerEnabled=False, DefaultEncoding="Utf8"
    )
    settings |= dict.fromkeys(("StorageDirectory", "IndexDirectory"), str(tmp_path / "pacs"))
    Path("orthanc.json").write_text(json.dumps(settings))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, content=None):
        with opener.open(f"http://127.0.0.1:{port}/{path}", content, timeout=30) as answer:
            return json.load(answer) if "json" in answer.headers["Content-Type"] else answer.read()

    with subprocess.Popen([program("Orthanc"), "orthanc.json"], stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(300):
                with suppress(OSError):
                    ask("system")
                    break
                time.sleep(0.1)
            yield ask
        finally:
            server.kill()


def test_a_pacs_files_them_in_the_sources_study_and_gives_them_back(orthanc):
    original = source(**HEADERS["full"])
    assert chart_it("--dicom") == 0
    stored = [orthanc("instances", path.read_bytes()) for path in (Path("in/a.dcm"), SEG, CAPTURE)]
    assert [answer["Status"] for answer in stored] == ["Success"] * 3
    ((study,), (_,)) = orthanc("studies"), orthanc("patients")
    series = orthanc(f"studies/{study}/series")
    assert sorted(one["MainDicomTags"]["Modality"] for one in series) == ["OT", "PX", "SEG"]
    assert orthanc(f"instances/{stored[1]['ID']}/simplified-tags")["PatientName"] == NAME
    assert_masks_are_the_charts(masks_in(io.BytesIO(orthanc(f"instances/{stored[1]['ID']}/file")), original))
    assert orthanc(f"instances/{stored[2]['ID']}/preview").startswith(b"\x89PNG")
