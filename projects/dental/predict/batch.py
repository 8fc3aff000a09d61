"""Many radiographs through one model: workers decode, predict and draw while the caller's thread writes."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import cv2

from dental.anatomy.chart import Chart
from dental.anatomy.draw import LONGEST_SIDE, encode_jpeg, to_bytes
from dental.anatomy.notation import Notation
from dental.charting.layout import straightened
from dental.errors import DentalError
from dental.files import write_bytes, write_json
from dental.imaging.pseudonyms import with_pseudonym
from dental.imaging.read import Radiograph, dicom_patient, read_radiograph
from dental.outputs.chart_file import chart_to_dict
from dental.outputs.coco import CocoFile
from dental.outputs.folder import OutputFolder, digest
from dental.outputs.labelme import chart_to_labelme
from dental.outputs.overlay import draw_chart, window_of
from dental.outputs.plan import COCO, REPORT, TABLE, Job
from dental.outputs.report import Report
from dental.outputs.table import Table

Done = TypeVar("Done")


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
    """What became of one radiograph: a chart, the cause of its failure, or neither if it was skipped."""

    job: Job
    chart: Chart | None = None
    failure: str | None = None  # For the terminal: it may hold a path.
    kept_labelme: bool = False


@dataclass
class _Result:
    chart: Chart
    content: dict[str, Any]  # The chart's JSON file.
    pictures: dict[str, bytes]  # And the LabelMe file, by their kind in `plan.FILES`.


@dataclass
class _Failure:
    cause: str
    public: str  # The same without anything that may hold a path.


def predict_batch(
    model: Predictor,
    jobs: Iterable[Job],
    out: Path,
    *,
    notation: Notation = "fdi",
    labelme: bool = False,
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
            return _predict(model, job, notation, labelme and not (out / job.file("labelme")).exists())
        except DentalError as error:
            cause = str(error).removeprefix(f"{job.source}: ")
            return _Failure(cause, cause.replace(str(job.source), job.name))
        except Exception as error:  # One odd picture must not cost the rest of the batch.
            start = f"could not be charted ({type(error).__name__}"
            return _Failure(f"{start}: {error})", f"{start})")

    try:
        with ExitStack() as cleanup:
            folder = OutputFolder(out, cleanup)
            coco = CocoFile(out / COCO, model.name, model.classes, cleanup)
            table = Table(out / TABLE, notation, cleanup)
            report = Report(out / REPORT, model.name, model.classes, notation, cleanup)
            pool = ThreadPoolExecutor(workers)
            cleanup.callback(pool.shutdown, cancel_futures=True)
            for job, result in _in_order(pool, work, map(folder.place, jobs), ahead=2 * workers):
                if result is None:
                    report.add_skipped(job)
                    yield Outcome(job)
                elif isinstance(result, _Failure):
                    table.add_failure(job.name, result.public)
                    report.add_failure(job.name, result.public)
                    yield Outcome(job, failure=result.cause)
                else:
                    wrote_labelme = _write(job, result, out)
                    folder.charted(job)
                    coco.add(job, result.content)
                    table.add(job.name, result.chart)
                    report.add(job, result.chart)
                    yield Outcome(job, result.chart, kept_labelme=labelme and not wrote_labelme)
            if earlier := folder.keep_earlier_summaries():
                on_earlier_report(earlier)
            for summary in (coco, table, report):
                summary.write()
    except OSError as error:
        raise DentalError(f"{out}: cannot be written: {error.strerror or error}") from error


def _in_order(
    pool: ThreadPoolExecutor, work: Callable[[Job], Done], jobs: Iterable[Job], ahead: int
) -> Iterator[tuple[Job, Done]]:
    """Like `pool.map`, which would start every job at once and hold all the results."""
    pending: deque[Future[tuple[Job, Done]]] = deque()
    for job in jobs:
        pending.append(pool.submit(lambda started: (started, work(started)), job))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _predict(model: Predictor, job: Job, notation: Notation, labelme: bool) -> _Result:
    radiograph = model.read(job.source)
    chart = model.chart(radiograph)
    pixels, (x0, y0, x1, y1) = radiograph.pixels, window_of(chart)
    # The file's width at the overlay's scale. A reduction keeps proportions, so the height follows.
    wanted = chart.width if labelme else min(chart.width, LONGEST_SIDE * chart.width // max(x1 - x0, y1 - y0))
    if pixels.shape[1] < wanted:  # People need more detail than the model did.
        pixels = read_radiograph(job.source, (wanted, 1)).pixels
    preview, drawn = draw_chart(pixels, chart, notation)
    pictures = {"overlay": encode_jpeg(drawn), "preview": encode_jpeg(preview)}
    if labelme:
        upright, pixels = straightened(chart, pixels)
        # In ASCII, since some LabelMe releases read with the system's encoding.
        shapes = json.dumps(chart_to_labelme(upright, Path(job.file("labelme_picture")).name)).encode()
        png, patient = cv2.imencode(".png", to_bytes(pixels))[1].tobytes(), dicom_patient(job.source)
        pictures["labelme_picture"] = with_pseudonym(png, patient) if patient else png
        pictures["labelme"] = shapes  # Last, so that it never lacks its picture.
    origin = {
        "file": job.name,
        "sha256": digest(job.source),
        "orientation": radiograph.orientation,
    }
    return _Result(chart, origin | chart_to_dict(chart, notation), pictures)


def _write(job: Job, result: _Result, out: Path) -> bool:
    """Write one radiograph's files, and say whether a LabelMe file was among them."""
    # The chart comes first, as it tells a later run whose the other files are.
    write_json(out / job.file("chart"), result.content, indent=1)
    for kind, content in result.pictures.items():
        write_bytes(out / job.file(kind), content)
    return "labelme" in result.pictures
