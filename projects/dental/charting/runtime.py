"""Running an exported network."""

from collections.abc import Callable, Sequence

import numpy as np
import onnxruntime

from dental.machine import default_threads

Runner = Callable[[np.ndarray], Sequence[np.ndarray]]  # From a network's one input to its outputs.


def open_session(model: bytes, threads: int | None = None) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or default_threads()
    options.log_severity_level = 4  # Faults are raised as well as logged.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def session_runner(session: onnxruntime.InferenceSession) -> Runner:
    return lambda image: session.run(None, {"image": image})
