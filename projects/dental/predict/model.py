"""An exported detector on ONNX Runtime."""

import base64
import json
from dataclasses import replace
from functools import partial
from pathlib import Path

from dental.anatomy.chart import Chart
from dental.charting.layout import read_finely
from dental.charting.pipeline import predict
from dental.charting.runtime import open_session, session_runner
from dental.charting.spec import FINDINGS_KEY, METADATA_KEY, SHIPPED_MODEL, Spec
from dental.errors import DentalError
from dental.imaging.read import Radiograph, read_radiograph


class Model:
    """Turns radiographs into charts. One instance can serve several threads.

    Args:
        path: a file from `dental export`; by default the shipped model for adult panoramics.
        threads: for each radiograph; by default all usable cores, up to eight.
        quick: leave out the second look, for more speed and less accuracy.
    """

    def __init__(
        self, path: str | Path | None = None, threads: int | None = None, quick: bool = False
    ) -> None:
        path = Path(path or SHIPPED_MODEL)
        if not path.is_file():
            raise DentalError(f"{path}: no such model file.")
        try:
            session = open_session(path.read_bytes(), threads)
            metadata = session.get_modelmeta().custom_metadata_map
            stored, head = dict(json.loads(metadata[METADATA_KEY])), metadata.get(FINDINGS_KEY)
            self._run_crops = session_runner(open_session(base64.b64decode(head), threads)) if head else None
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise DentalError(
                f"{path}: not a model from `dental export`, cut short, or made by a newer release."
            ) from error
        self.name, self.spec = path.name, Spec.from_dict(stored, path)
        if quick:
            self.spec = replace(self.spec, second_look=False)
        self._run = session_runner(session)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.all_classes

    def read(self, path: str | Path) -> Radiograph:
        """Read a file at no higher a resolution than this model can use."""
        return read_finely(partial(read_radiograph, Path(path)), self.spec.reading_size)

    def chart(self, radiograph: Radiograph) -> Chart:
        return predict(self._run, self.spec, radiograph, self._run_crops).chart

    def predict(self, path: str | Path) -> Chart:
        """The chart of one file, with masks at its original resolution."""
        return self.chart(self.read(path))
