"""From radiographs to charts, with a user's model or with the shipped one that suits each picture."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, overload

from dental.anatomy.notation import PRIMARY, TOOTH
from dental.charting.layout import find_layout
from dental.charting.spec import SHIPPED_MODELS
from dental.errors import DentalError
from dental.imaging.read import Radiograph
from dental.machine import default_threads
from dental.outputs.plan import radiographs_in
from dental.predict.chart import Chart, OnDisk
from dental.predict.exported import Exported
from dental.predict.parallel import in_order
from dental.predict.sources import Source, is_one, read_source

OnError = Callable[[DentalError], object]


class Model:
    """Turns radiographs into charts. One instance can serve several threads.

    Args:
        path: a file from `dental export`. By default each picture gets the shipped model for its kind.
        threads: the cores to use; by default all, up to eight.
        quick: leave out test-time augmentation, for more speed and less accuracy.
    """

    def __init__(
        self, path: str | Path | None = None, threads: int | None = None, quick: bool = False
    ) -> None:
        self._first = Exported(Path(path or SHIPPED_MODELS["panoramic"]), threads, quick)
        # Loaded when a bitewing comes.
        self._bitewing = (
            None if path else cache(partial(Exported, SHIPPED_MODELS["bitewing"], threads, quick))
        )
        self._loading, self._threads = threading.Lock(), threads or default_threads()
        # Loaded for several radiographs at once.
        self._one_core = cache(partial(Model, path and Path(path).absolute(), 1, quick))
        if not path:  # So that a reason for declining names both.
            self._first.spec = replace(self._first.spec, also_reads=("bitewing",))
        self.spec = self._first.spec
        self.name = self._first.name if path else " or ".join(file.name for file in SHIPPED_MODELS.values())

    @property
    def classes(self) -> tuple[str, ...]:
        """Every name that a chart may hold."""
        return self.spec.all_classes + ((*sorted(PRIMARY), TOOTH) if self._bitewing else ())

    def read(self, source: Source) -> Radiograph:
        """Read at no higher a resolution than this model can use."""
        return read_source(source, self.spec.reading_size)

    def chart(self, radiograph: Radiograph) -> Chart:
        layout, model = find_layout(radiograph, self.spec), self._first
        if self._bitewing and layout.kind == "bitewing":
            with self._loading:
                model = self._bitewing()
        return Chart(**vars(model.chart(radiograph, layout)), picture=radiograph)

    @overload
    def predict(
        self, source: Source | Iterable[Source], *, stream: Literal[True], on_error: OnError | None = None
    ) -> Iterator[Chart]: ...
    @overload
    def predict(
        self, source: list[Any] | tuple[Any, ...], *, on_error: OnError | None = None
    ) -> list[Chart]: ...
    @overload
    def predict(self, source: Source) -> Chart: ...
    def predict(self, source: Any, *, stream: bool = False, on_error: OnError | None = None) -> Any:
        """The chart of one radiograph, with masks at its original resolution; or a list, for several.

        Args:
            source: a path, bytes, an open file, an array or a PIL image; a list of them; or a folder.
            stream: give the charts one by one, as they are made.
            on_error: of several, hand each bad one's error to this function, and go on.
        """
        if is_one(source) and not stream:
            return self._predict(source)
        charts = self._stream(_named(source), on_error)
        return charts if stream else list(charts)

    __call__ = predict

    def _predict(self, source: Source, name: str | None = None) -> Chart:
        chart = self.chart(self.read(source))
        if isinstance(source, str | os.PathLike):
            chart.file, chart.picture = name or Path(source).name, OnDisk.at(Path(source))
        return chart

    def _stream(
        self, sources: Iterable[tuple[Source, str | None]], on_error: OnError | None
    ) -> Iterator[Chart]:
        """Whole radiographs side by side use the cores better than one radiograph spread over them."""

        def read(named: tuple[Source, str | None]) -> Callable[[], Chart]:
            """What is in memory is read at once, before the caller reuses its buffer or closes its file."""
            source, name = named
            if isinstance(source, str | os.PathLike):
                return partial(single._predict, source, name)
            try:
                return partial(single.chart, self.read(source))
            except DentalError as error:
                return partial(_raise, error)

        single = self._one_core() if self._threads > 1 else self
        for result in in_order(_attempt, map(read, sources), self._threads):
            if isinstance(result, Chart):
                yield result
            else:
                (on_error or _raise)(result)


def _named(source: Any) -> Iterable[tuple[Source, str | None]]:
    if is_one(source):
        return [(source, None)]
    if isinstance(source, str | os.PathLike):
        return radiographs_in(Path(source)).items()
    return ((one, None) for one in source)


def _raise(error: DentalError) -> Any:
    raise error


def _attempt(work: Callable[[], Chart]) -> Chart | DentalError:
    try:
        return work()
    except DentalError as error:
        return error
