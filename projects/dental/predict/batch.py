"""Many radiographs through one model: workers decode, predict and draw while the caller's thread writes."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from dental.anatomy.chart import Chart
from dental.anatomy.draw import LONGEST_SIDE, encode_jpeg
from dental.anatomy.notation import Notation
from dental.charting.layout import pose_of
from dental.errors import DentalError
from dental.files import checksum, write_bytes, write_json
from dental.imaging.read import Radiograph, read_radiograph
from dental.labels.chart_folder import png_copy
from dental.labels.coco_writer import ROOT_KEY
from dental.outputs.chart_file import chart_to_dict
from dental.outputs.corrections import Correction, read_correction
from dental.outputs.folder import OutputFolder
from dental.outputs.labelme import chart_to_labelme
from dental.outputs.listing import Entry, Listing
from dental.outputs.overlay import draw_chart, preview_of, window_of
from dental.outputs.plan import LISTING, Job
from dental.outputs.summaries import Summaries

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
    chart: Chart | None = None  # As a person corrected it, if one has.
    failure: str | None = None  # For the terminal: it may hold a path.
    kept_labelme: bool = False
    kept_correction: bool = False


@dataclass
class _Result:
    chart: Chart
    content: dict[str, Any]  # The chart's JSON file.
    correction: Correction | None
    pictures: dict[str, bytes]  # And the LabelMe file, by their kind in `plan.FILES`.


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
            return _predict(model, job, out, references[job.root], notation, labelme)
        except DentalError as error:
            cause = str(error).removeprefix(f"{job.source}: ")
            return _Failure(cause, cause.replace(str(job.source), job.name).removeprefix(f"{out}{os.sep}"))
        except Exception as error:  # One odd picture must not cost the rest of the batch.
            start = f"could not be charted ({type(error).__name__}"
            return _Failure(f"{start}: {error})", f"{start})")

    try:
        with ExitStack() as cleanup:
            folder = OutputFolder(out, jobs, cleanup)
            references = {root: root.reference(out) for root in {job.root for job in jobs}}
            listing = Listing(model.name, list(model.classes), notation, [])
            summaries = Summaries(out, listing, cleanup)
            pool = ThreadPoolExecutor(workers)
            cleanup.callback(pool.shutdown, cancel_futures=True)
            results = _in_order(pool, work, map(folder.place, jobs), ahead=2 * workers)
            for number, (job, result) in enumerate(results):
                if isinstance(result, _Result):
                    kept_labelme = not _write(job, result, out) and labelme
                    folder.charted(job)
                    listing.entries.append(
                        Entry.charted(job.name, job.stem, result.content["sha256"], result.chart)
                    )
                    summaries.put(number, result.chart, result.content, correction := result.correction)
                    chart = correction.chart if correction else result.chart
                    yield Outcome(job, chart, kept_labelme=kept_labelme, kept_correction=bool(correction))
                else:
                    cause = result.public if result else f"{job.skipped}."
                    listing.entries.append(Entry(job.name, "failed" if result else "skipped", cause=cause))
                    summaries.put_uncharted(number, listing.entries[-1])
                    yield Outcome(job, failure=result.cause if result else None)
            if earlier := folder.keep_earlier_summaries():
                on_earlier_report(earlier)
            summaries.write()
            listing.write(out / LISTING)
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


def _predict(model: Predictor, job: Job, out: Path, root: str, notation: Notation, labelme: bool) -> _Result:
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
    pictures = {"overlay": encode_jpeg(drawn), "preview": encode_jpeg(preview)}
    if labelme:
        picture, revision = Path(job.file("labelme_picture")).name, correction.revision if correction else ""
        pictures["labelme_picture"] = png_copy(pose_of(shown).upright_pixels(pixels), job.source)
        # Last, so that it never lacks its picture. In ASCII, as LabelMe may use the system's encoding.
        pictures["labelme"] = json.dumps(chart_to_labelme(shown, picture, revision)).encode()
    return _Result(chart, origin | chart_to_dict(chart, notation), correction, pictures)


def _write(job: Job, result: _Result, out: Path) -> bool:
    """Write one radiograph's files, and say whether a LabelMe file was among them."""
    # The chart comes first, as it tells a later run whose the other files are.
    write_json(out / job.file("chart"), result.content, indent=1)
    for kind, content in result.pictures.items():
        write_bytes(out / job.file(kind), content)
    return "labelme" in result.pictures
