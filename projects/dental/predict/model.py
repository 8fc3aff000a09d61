"""From radiographs to charts, with a user's model or with the shipped one that suits each picture."""

import threading
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from dental.anatomy.chart import Chart
from dental.anatomy.notation import PRIMARY, TOOTH
from dental.charting.layout import find_layout, read_finely
from dental.charting.spec import SHIPPED_MODELS
from dental.imaging.read import Radiograph, read_radiograph
from dental.predict.exported import Exported


class Model:
    """Turns radiographs into charts. One instance can serve several threads.

    Args:
        path: a file from `dental export`. By default each picture gets the shipped model for its kind.
        threads: for each radiograph; by default all usable cores, up to eight.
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
        self._loading = threading.Lock()
        if not path:  # So that a reason for declining names both.
            self._first.spec = replace(self._first.spec, also_reads=("bitewing",))
        self.spec = self._first.spec
        self.name = self._first.name if path else " or ".join(file.name for file in SHIPPED_MODELS.values())

    @property
    def classes(self) -> tuple[str, ...]:
        """Every name that a chart may hold."""
        return self.spec.all_classes + ((*sorted(PRIMARY), TOOTH) if self._bitewing else ())

    def read(self, path: str | Path) -> Radiograph:
        """Read a file at no higher a resolution than this model can use."""
        return read_finely(partial(read_radiograph, Path(path)), self.spec.reading_size)

    def chart(self, radiograph: Radiograph) -> Chart:
        layout = find_layout(radiograph, self.spec)
        if not (self._bitewing and layout.kind == "bitewing"):
            return self._first.chart(radiograph, layout)
        with self._loading:
            bitewing = self._bitewing()
        return bitewing.chart(radiograph, layout)

    def predict(self, path: str | Path) -> Chart:
        """The chart of one file, with masks at its original resolution."""
        return self.chart(self.read(path))
