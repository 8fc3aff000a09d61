"""The folder that `dental predict` writes: where its charts are, and the radiograph that each is of."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np

from dental.anatomy.draw import to_bytes
from dental.errors import DentalError
from dental.files import check_version, checksum
from dental.imaging.pseudonyms import with_pseudonym
from dental.imaging.read import dicom_patient
from dental.labels.coco_writer import ROOT_KEY
from dental.labels.parsing import MAX_TEXT_MB
from dental.locations import follow

FORMAT_VERSION = 1  # Of a chart.
MARKER = ".dental-predict"
CHARTS, CORRECTED = "charts", "corrected-charts"
PREDICTIONS, LISTING = "predictions.coco.json", "listing.json"


def is_output(folder: Path) -> bool:
    """A copy may lack the hidden marker."""
    return (folder / MARKER).is_file() or all((folder / name).exists() for name in (LISTING, PREDICTIONS))


def stems_in(folder: Path) -> list[str]:
    """The path of each chart below a folder of charts, without its suffix."""
    return sorted(
        above + name.removesuffix(".json")
        for parent, _, names in os.walk(folder)
        for above in ["".join(f"{step}/" for step in Path(parent).relative_to(folder).parts)]
        for name in names
        if name.endswith(".json") and not name.startswith("._")
    )


@contextmanager
def reading_chart(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DentalError(f"{path}: cannot be read: {error.strerror}.") from error
    except KeyError as error:
        raise DentalError(f"{path}: is not a whole chart: it lacks {error}.") from error
    except (AttributeError, TypeError, ValueError, RecursionError) as error:
        raise DentalError(f"{path}: is not a whole chart: {error}.") from error


def read_chart_file(path: Path) -> dict[str, Any]:
    with reading_chart(path):
        if path.stat().st_size > MAX_TEXT_MB << 20:
            raise DentalError(f"{path}: is larger than {MAX_TEXT_MB} MB, the limit for a chart.")
        content = json.loads(path.read_bytes())
        check_version(content, FORMAT_VERSION, path)
    return content


def radiograph_of(chart: Mapping[str, Any], out: Path, images: Path | None = None) -> Path | None:
    """The very file that was charted: in `images`, or where it lay then. A namesake does not count."""
    name = PurePosixPath(chart.get("file_name", chart["file"]))
    places = [images.joinpath(*name.parts[n:]) for n in range(len(name.parts))] if images else []
    if ROOT_KEY in chart and (root := follow(chart[ROOT_KEY], out)):
        places.append(root / name)
    for place in places:
        with suppress(OSError):
            if place.is_file() and checksum(place) == chart["sha256"]:
                return place
    return None


def png_copy(pixels: np.ndarray, source: Path) -> bytes:
    """A radiograph's pixels in 8 bits, with nothing of its header but the patient's pseudonym."""
    png, patient = (
        cv2.imencode(".png", to_bytes(np.ascontiguousarray(pixels)))[1].tobytes(),
        dicom_patient(source),
    )
    return with_pseudonym(png, patient) if patient else png
