"""Many radiographs through one model: workers decode, predict and draw while the caller's thread writes."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from dental.anatomy.chart import Chart
from dental.anatomy.draw import LONGEST_SIDE, encode_jpeg
from dental.anatomy.notation import Notation
from dental.charting.layout import pose_of
from dental.errors import DentalError
from dental.files import checksum, write_json
from dental.imaging.read import Radiograph, is_dicom, read_radiograph
from dental.labels.chart_folder import png_copy
from dental.labels.coco_writer import ROOT_KEY
from dental.outputs.chart_file import chart_to_dict
from dental.outputs.corrections import Correction, read_correction
from dental.outputs.folder import OutputFolder, write_files
from dental.outputs.labelme import chart_to_labelme
from dental.outputs.listing import Entry, Listing
from dental.outputs.overlay import draw_chart, preview_of, window_of
from dental.outputs.patients import Patients, find_patients
from dental.outputs.plan import LISTING, Job
from dental.outputs.summaries import Summaries
from dental.predict.parallel import in_order


class Predictor(Protocol):
    """What a batch needs of a model. `read` and `chart` are called from several threads."""

    @property
    def name(self) -> str: ...
    @property
    def classes(self) -> Sequence[str]: ...
    def read(self, path: Path) -> Radiograph: ...
    def chart(self, radiograph: Radiograph) -> Chart: ...


@dataclass
class Outcome:
    """What became of one radiograph: a chart, the cause of a failure, or neither if it was skipped."""

    job: Job
    chart: Chart | None = None  # As a person corrected it, if one has.
    failure: str | None = None  # For the terminal: it may hold a path.
    kept_labelme: bool = False
    kept_correction: bool = False
    identified: bool = False  # It has DICOM outputs.


@dataclass
class _Result:
    chart: Chart
    content: dict[str, Any]  # The chart's JSON file.
    correction: Correction | None
    files: dict[str, bytes | None]  # The others, by their kind in `plan.FILES`. None removes an earlier one.
    failure: str | None = None  # Of the DICOM outputs alone.


@dataclass
class _Failure:
    cause: str
    public: str  # The same without anything that may hold a path.


def predict_batch(
    model: Predictor,
    jobs: Sequence[Job],
    out: Path,
    *,
    notation: Notation = "fdi",
    labelme: bool = False,
    dicom: bool = False,
    patients: Patients | None = None,
    workers: int = 1,
    on_earlier_report: Callable[[Path], object] = lambda path: None,
) -> Iterator[Outcome]:
    """Write each job's files and yield its outcome, in order. The summaries follow the last one.

    `on_earlier_report` is told where the folder's last report went, if it held other radiographs.
    """

    def work(job: Job) -> _Result | _Failure | None:
        if job.skipped:
            return None
        try:
            return _predict(model, job, out, references[job.root], notation, labelme, dicom)
        except DentalError as error:
            cause = str(error).removeprefix(f"{job.source}: ")
            return _Failure(cause, cause.replace(str(job.source), job.name).removeprefix(f"{out}{os.sep}"))
        except Exception as error:  # One odd picture must not cost the rest of the batch.
            start = f"could not be charted ({type(error).__name__}"
            return _Failure(f"{start}: {error})", f"{start})")

    patients = patients or find_patients(jobs)
    try:
        with ExitStack() as cleanup:
            folder = OutputFolder(out, jobs, cleanup)
            references = {root: root.reference(out) for root in {job.root for job in jobs}}
            listing = Listing(model.name, list(model.classes), notation, [])
            summaries = Summaries(out, listing, cleanup)
            results = in_order(lambda job: (job, work(job)), map(folder.place, jobs), workers)
            for number, (job, result) in enumerate(cleanup.enter_context(closing(results))):
                patient = patients.numbers.get(job.name, 0)
                if isinstance(result, _Result):
                    kept_labelme = not _write(job, result, out) and labelme
                    folder.charted(job)
                    entry = Entry.charted(job.name, job.stem, result.content["sha256"], result.chart)
                    listing.entries.append(replace(entry, patient=patient))
                    summaries.put(number, result.chart, result.content, correction := result.correction)
                    chart = correction.chart if correction else result.chart
                    yield Outcome(
                        job, chart, result.failure, kept_labelme, bool(correction), "capture" in result.files
                    )
                else:
                    cause = result.public if result else f"{job.skipped}."
                    listing.entries.append(
                        Entry(job.name, "failed" if result else "skipped", cause=cause, patient=patient)
                    )
                    summaries.put_uncharted(number, listing.entries[-1])
                    yield Outcome(job, failure=result.cause if result else None)
            if earlier := folder.keep_earlier_summaries():
                on_earlier_report(earlier)
            # The same radiographs keep the columns that they had, unless there are new ones.
            summaries.write(joined=patients.joined if patients.joined.columns or earlier else None)
            listing.write(out / LISTING)
    except OSError as error:
        raise DentalError(f"{out}: cannot be written: {error.strerror or error}") from error


def _predict(
    model: Predictor, job: Job, out: Path, root: str, notation: Notation, labelme: bool, dicom: bool
) -> _Result:
    """`root` is how the outputs refer to the job's root."""
    radiograph = model.read(job.source)
    chart = model.chart(radiograph)
    origin: dict[str, Any] = {
        "file": job.name,
        "sha256": checksum(job.source),
        "orientation": radiograph.orientation,
        ROOT_KEY: root,
        "file_name": job.source.relative_to(job.root.base).as_posix(),
    }
    correction = read_correction(out, job.stem, origin["sha256"])
    shown = correction.chart if correction else chart
    labelme = labelme and not (out / job.file("labelme")).exists()
    pixels, (x0, y0, x1, y1) = radiograph.pixels, (window := window_of(chart))
    # The file's width at the overlay's scale. A reduction keeps proportions, so the height follows.
    wanted = chart.width if labelme else min(chart.width, LONGEST_SIDE * chart.width // max(x1 - x0, y1 - y0))
    if pixels.shape[1] < wanted:  # People need more detail than the model did.
        pixels = read_radiograph(job.source, (wanted, 1)).pixels
    preview = preview_of(pixels, chart)
    drawn = draw_chart(preview, window, shown, notation)
    files: dict[str, bytes | None] = {"overlay": encode_jpeg(drawn), "preview": encode_jpeg(preview)}
    if labelme:
        picture, revision = Path(job.file("labelme_picture")).name, correction.revision if correction else ""
        files["labelme_picture"] = png_copy(pose_of(shown).upright_pixels(pixels), job.source)
        # Last, so that it never lacks its picture. In ASCII, as LabelMe may use the system's encoding.
        files["labelme"] = json.dumps(chart_to_labelme(shown, picture, revision)).encode()
    result = _Result(chart, origin | chart_to_dict(chart, notation), correction, files)
    if dicom and is_dicom(job.source):
        from dental.outputs.dicom import dicom_files

        try:
            files.update(dicom_files(job.source, shown, drawn, notation))
        except DentalError as error:
            result.failure = str(error)
    return result


def _write(job: Job, result: _Result, out: Path) -> bool:
    """Write one radiograph's files, and say whether a LabelMe file was among them."""
    # The chart comes first, as it tells a later run whose the other files are.
    write_json(out / job.file("chart"), result.content, indent=1)
    write_files(out, job.stem, result.files)
    return "labelme" in result.files
