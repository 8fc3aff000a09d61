"""A chart as DICOM objects in its radiograph's study. These alone of all outputs name the patient."""

import hashlib
import io
import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import highdicom
import numpy as np
import pydicom
from pydicom.sr.codedict import codes

from dental.anatomy.chart import Chart, Finding
from dental.anatomy.classes import is_tooth
from dental.anatomy.notation import NUMBERS, Notation, written
from dental.anatomy.symbols import class_colour
from dental.errors import DentalError
from dental.imaging.dicom import confidential, parse
from dental.imaging.limits import Unreadable
from dental.outputs.chart_file import chart_to_dict
from dental.outputs.dicom_codes import OWN_SCHEME, as_text, category_code, type_code

IDENTIFIERS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
# These must be there, if only empty. Anonymisers often remove them.
MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
MAKER, UTF_8 = "dental", "ISO_IR 192"
SERIES = {"segmentation": 9001, "capture": 9002}


def _source(path: Path) -> pydicom.Dataset:
    with open(path, "rb") as file:
        source = parse(file)
    if lacking := [keyword for keyword in IDENTIFIERS if not source.get(keyword)]:
        raise Unreadable(f"it has no {lacking[0]}, so nothing can join its study")
    source.decode()
    for keyword in MAY_BE_EMPTY:
        source.setdefault(keyword, "")
    # Masks follow the picture's pixels. A projection is no slice, with a place and a thickness.
    for keyword in ("FrameOfReferenceUID", "ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"):
        source.pop(keyword, None)
    return source


def _series(kind: str, source: pydicom.Dataset, chart: Chart, notation: Notation) -> dict[str, Any]:
    """The same chart gets the same UIDs, so that sending it twice stores it once."""
    content = json.dumps([kind, source.SOPInstanceUID, chart_to_dict(chart, notation)]).encode()
    series, instance = (
        f"2.25.{int(hashlib.sha256(part + content).hexdigest()[:30], 16)}" for part in (b"1", b"2")
    )
    state = "reviewed" if chart.reviewed else "not reviewed"
    return dict(
        series_instance_uid=series,
        series_number=SERIES[kind],
        sop_instance_uid=instance,
        instance_number=1,
        manufacturer=MAKER,
        series_description=f"Tooth chart, {state}. Research use only",
        specific_character_set=UTF_8,
    )


def _description(number: int, parts: list[Finding], chart: Chart, notation: Notation) -> Any:
    name, teeth = parts[0].name, sorted({tooth for found in parts for tooth in found.teeth})
    label = f"Tooth {written(name, notation)}" if name in NUMBERS else name
    return highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=as_text(label + " ?" * (not chart.reviewed and any(found.review for found in parts))),
        segmented_property_category=category_code(name),
        segmented_property_type=type_code(name),
        algorithm_type="SEMIAUTOMATIC" if chart.corrected else "AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            as_text(chart.model or MAKER), codes.DCM.ArtificialIntelligence, version("dental")
        ),
        primary_anatomic_structures=list(map(type_code, teeth)) or None,
        display_color=highdicom.color.CIELabColor.from_rgb(*class_colour(name)[::-1]),
    )


def _segmentation(source: pydicom.Dataset, chart: Chart, notation: Notation) -> pydicom.Dataset | None:
    """A segment for each tooth, and one for each class of finding, as each costs a whole frame."""
    segments: dict[object, list[Finding]] = {}
    for found in () if chart.out_of_scope else chart.findings:
        if found.outlined and not found.ticked and found.mask.area:
            segments.setdefault(id(found) if is_tooth(found.name) else found.name, []).append(found)
    if not segments:
        return None
    masks = np.zeros((len(segments), chart.height, chart.width), bool)
    for mask, parts in zip(masks, segments.values(), strict=True):
        for found in parts:
            mask[found.mask.window] |= found.mask.pixels
    return highdicom.seg.Segmentation(
        source_images=[source],
        pixel_array=np.moveaxis(masks, 0, -1)[None],
        segmentation_type="BINARY",
        segment_descriptions=[
            _description(n, parts, chart, notation) for n, parts in enumerate(segments.values(), 1)
        ],
        manufacturer_model_name=MAKER,
        software_versions=version("dental"),
        device_serial_number="none",
        content_label="TOOTH_CHART",
        omit_empty_frames=False,
        coding_schemes=[
            highdicom.coding_schemes.CodingSchemeIdentificationItem(OWN_SCHEME, "Classes of a dental model")
        ],
        **_series("segmentation", source, chart, notation),
    )


def _capture(
    source: pydicom.Dataset, chart: Chart, notation: Notation, overlay: np.ndarray
) -> pydicom.Dataset:
    capture = highdicom.sc.SCImage.from_ref_dataset(
        ref_dataset=source,
        pixel_array=np.ascontiguousarray(overlay[..., ::-1]),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        **_series("capture", source, chart, notation),
    )
    reference = pydicom.Dataset()
    reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID = (
        source.SOPClassUID,
        source.SOPInstanceUID,
    )
    capture.SourceImageSequence = [reference]
    return capture


def dicom_files(
    path: Path, chart: Chart, overlay: np.ndarray, notation: Notation
) -> Mapping[str, bytes | None]:
    """By their kind in `plan.FILES`. A chart that is empty or out of scope has no segmentation."""
    try:
        with confidential("its header breaks DICOM's rules"):
            source = _source(path)
            made = {
                "segmentation": _segmentation(source, chart, notation),
                "capture": _capture(source, chart, notation, overlay),
            }
            return {kind: _saved(dataset, source) if dataset else None for kind, dataset in made.items()}
    except Unreadable as cause:
        raise DentalError(f"is charted, but has no DICOM outputs: {cause}.") from None


def _saved(dataset: pydicom.Dataset, source: pydicom.Dataset) -> bytes:
    dataset.PatientOrientation = source.get("PatientOrientation") or []  # Both lie as the source does.
    dataset.BodyPartExamined = "JAW"
    dataset.pop("Laterality", None)
    content = io.BytesIO()
    dataset.save_as(content, enforce_file_format=True)
    return content.getvalue()
