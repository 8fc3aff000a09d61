"""An exported detector on ONNX Runtime."""

import base64
import json
from dataclasses import replace
from pathlib import Path

import onnxruntime

from dental.anatomy.chart import Chart
from dental.charting.charts import predict_chart
from dental.charting.detections import Runner
from dental.charting.spec import FINDINGS_KEY, METADATA_KEY, SHIPPED_MODEL, Spec
from dental.errors import DentalError
from dental.imaging.read import Radiograph, read_radiograph
from dental.machine import default_threads


def open_session(model: bytes, threads: int | None = None) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or default_threads()
    options.log_severity_level = 4  # Faults are raised as well as logged.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def session_runner(session: onnxruntime.InferenceSession) -> Runner:
    return lambda image: session.run(None, {"image": image})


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
        return read_radiograph(Path(path), self.spec.reading_size)

    def chart(self, radiograph: Radiograph) -> Chart:
        return predict_chart(self._run, self.spec, radiograph, self._run_crops)

    def predict(self, path: str | Path) -> Chart:
        """The chart of one file, with masks at its original resolution."""
        return self.chart(self.read(path))
