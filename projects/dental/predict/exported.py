"""One exported detector on ONNX Runtime."""

import base64
import json
from dataclasses import replace
from pathlib import Path

from dental.anatomy.chart import Chart
from dental.charting.layout import Layout
from dental.charting.pipeline import predict
from dental.charting.runtime import open_session, session_runner
from dental.charting.spec import FINDINGS_KEY, METADATA_KEY, Spec
from dental.errors import DentalError
from dental.imaging.read import Radiograph


class Exported:
    def __init__(self, path: Path, threads: int | None, quick: bool) -> None:
        if not path.is_file():
            raise DentalError(f"{path}: no such model file.")
        try:
            session = open_session(path.read_bytes(), threads)
            metadata = session.get_modelmeta().custom_metadata_map
            stored, head = dict(json.loads(metadata[METADATA_KEY])), metadata.get(FINDINGS_KEY)
            self.run_crops = session_runner(open_session(base64.b64decode(head), threads)) if head else None
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise DentalError(
                f"{path}: not a model from `dental export`, cut short, or made by a newer release."
            ) from error
        self.name, self.spec, self.run = path.name, Spec.from_dict(stored, path), session_runner(session)
        if quick:
            self.spec = replace(self.spec, second_look=False)

    def chart(self, radiograph: Radiograph, layout: Layout | None = None) -> Chart:
        chart = predict(self.run, self.spec, radiograph, self.run_crops, layout=layout).chart
        return replace(chart, model=self.name)
