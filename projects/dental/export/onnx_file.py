"""A trained detector as one ONNX file that carries its own description, checked against PyTorch."""

import base64
import io
import json
import math
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from detectron2.config import instantiate
from omegaconf import DictConfig

from dental.charting import findings
from dental.charting.detections import OUTPUTS
from dental.charting.runtime import Runner, open_session, session_runner
from dental.charting.spec import FINDINGS_KEY, METADATA_KEY, Spec
from dental.charting.tooth_crops import CROP_SIZE
from dental.data.catalog import read_source
from dental.engine.checkpoints import is_finished, last_checkpoint
from dental.engine.config import load_config
from dental.engine.loop import trained_model
from dental.errors import DentalError
from dental.files import write_bytes
from dental.imaging.read import Radiograph, read_radiograph
from dental.imaging.view import resize, to_channels, to_view, working_size
from dental.modeling.detector import Network
from dental.modeling.weights import ONNX_PREFIX, take_finding_head

OPSET = 20
SAMPLES = 4
# The largest difference in each output that still counts as the same: pixels, or probability.
TOLERANCES = {"boxes": 0.5, "scores": 0.02, "masks": 0.05, "frames": 0.5, "decline": 0.01}
CROP_TOLERANCE = 0.02
LEAST_HALVED = 1024  # Smaller tensors, such as norms and biases, keep their precision.


def traced(
    network: Network,
    image: np.ndarray,
    outputs: Sequence[str],
    varying: Sequence[str],
    weights: dict[str, Any],
) -> onnx.ModelProto:
    """A graph that holds all these weights by name. The tensors in `varying` have a row for each object."""
    graph = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter(
            "ignore"
        )  # The tracer's many cautions; the comparison afterwards is the real test.
        torch.onnx.export(
            network.eval(),
            (torch.from_numpy(image),),
            graph,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=list(outputs),
            dynamic_axes={name: {0: "objects"} for name in varying},
            opset_version=OPSET,
            do_constant_folding=False,  # ONNX Runtime folds on loading; unfolded, weights keep their names.
            dynamo=False,
        )
    exported = onnx.load_from_string(graph.getvalue())
    # Weights that only training uses, or that equal another, are added so that the file can be fine-tuned.
    taken = {tensor.name for tensor in exported.graph.initializer}
    weights = {ONNX_PREFIX + name: tensor for name, tensor in weights.items()}
    copies = [
        node for node in exported.graph.node if node.op_type == "Identity" and node.output[0] in weights
    ]
    for node in copies:
        exported.graph.node.remove(node)
    for name in (name for name in weights if name not in taken):
        exported.graph.initializer.append(onnx.numpy_helper.from_array(weights[name].numpy(), name))
    for node in exported.graph.node:
        node.doc_string = ""  # May hold paths of the machine that exported.
    return exported


def in_half_precision(exported: onnx.ModelProto) -> onnx.ModelProto:
    """Store the weights as float16. ONNX Runtime widens them again when it loads the file."""
    graph, widened = exported.graph, {}
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and math.prod(tensor.dims) >= LEAST_HALVED:
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(
                    onnx.numpy_helper.to_array(tensor).astype(np.float16), tensor.name
                )
            )
            widened[tensor.name] = f"{tensor.name}:float"
    used = set()
    for node in graph.node:
        used.update(node.input)
        node.input[:] = [widened.get(name, name) for name in node.input]
    for name in sorted(used.intersection(widened)):
        graph.node.insert(
            0, onnx.helper.make_node("Cast", [name], [widened[name]], to=onnx.TensorProto.FLOAT)
        )
    return exported


def strips(image: np.ndarray, count: int = 2) -> np.ndarray:
    """Parts of a picture, to stand in for tooth crops."""
    return np.stack([resize(part, CROP_SIZE)[None] for part in np.array_split(image[0, 0], count, 1)])


def check_crop_parity(expected: Runner, actual: Runner, image: np.ndarray) -> None:
    crops = strips(image, 12)
    gap = max(np.abs(a - b).max() for a, b in zip(expected(crops), actual(crops), strict=True))
    if not gap <= CROP_TOLERANCE:
        raise DentalError(
            f"the exported finding head disagrees with PyTorch by {gap:.3g}. Nothing was written."
        )


def trace(model: Any, spec: Spec, image: np.ndarray, half: bool = False) -> bytes:
    def stored(graph: onnx.ModelProto) -> onnx.ModelProto:
        return in_half_precision(graph) if half else graph

    weights, metadata = model.state_dict(), {METADATA_KEY: json.dumps(spec.to_dict())}
    if spec.by_tooth:
        own = {name: weights.pop(name) for name in list(weights) if name.startswith("finding_head.")}
        varying = "image", *findings.OUTPUTS
        head = stored(
            traced(Network(model, "read_teeth"), strips(image), findings.OUTPUTS, varying, own)
        ).SerializeToString()
        check_crop_parity(model.run_crops, session_runner(open_session(head)), image)
        metadata[FINDINGS_KEY] = base64.b64encode(head).decode()
    exported = stored(traced(Network(model), image, OUTPUTS, OUTPUTS[:-1], weights))
    onnx.helper.set_model_props(exported, metadata)
    return exported.SerializeToString()


def object_gaps(
    one: Sequence[np.ndarray], other: Sequence[np.ndarray], faint: float
) -> Iterator[tuple[str, float]]:
    """How far each output of each object in one run lies from its nearest in the other.

    Faint objects are skipped: which of those pass a cut turns on rounding.
    """
    for index in np.flatnonzero(one[1].sum(1) >= faint):
        distance = np.abs(other[0] - one[0][index]).max(1) + np.abs(other[1] - one[1][index]).max(1)
        for name, ours, theirs in zip(OUTPUTS, one, other, strict=False):
            if name != "decline":
                yield name, np.abs(ours[index] - theirs[distance.argmin()]).max()


def gaps(
    expected: Runner, actual: Runner, image: np.ndarray, threshold: float
) -> Iterator[tuple[str, float]]:
    reference, exported = expected(image), actual(image)
    clearest = [outputs[1].sum(1).max(initial=0) for outputs in (reference, exported)]
    yield "scores", abs(clearest[0] - clearest[1])
    decline = OUTPUTS.index("decline")
    yield "decline", float(abs(reference[decline] - exported[decline]).max())
    # All places in a blank picture tie, so where its objects lie means nothing.
    if image[0, 0].any() and min(clearest):
        faint = min(threshold / 2, *clearest)  # The clearest object always counts, however poor the model.
        yield from object_gaps(reference, exported, faint)
        yield from object_gaps(exported, reference, faint)


def check_parity(expected: Runner, actual: Runner, images: dict[str, np.ndarray], threshold: float) -> None:
    for name, image in images.items():
        for output, gap in gaps(expected, actual, image, threshold):
            if not gap <= TOLERANCES[output]:
                raise DentalError(
                    f"the exported model disagrees with PyTorch on {name}: {output} differ by {gap:.3g}. "
                    "Nothing was written."
                )


def sample_radiographs(cfg: DictConfig, spec: Spec, paths: Sequence[Path]) -> dict[str, Radiograph]:
    size = working_size(spec.size)
    if paths:
        return {str(path): read_radiograph(path, size) for path in paths}
    try:
        records = read_source(instantiate(cfg.data.sources["val" if cfg.data.val else "train"])[0]).records[
            :SAMPLES
        ]
        return {record.name: record.read(size) for record in records}
    except DentalError as error:
        raise DentalError(
            f"{error}\nExport checks itself on real radiographs; name some with --check-on."
        ) from error


def final_weights(run: Path) -> Path:
    weights = last_checkpoint(run) if run.is_dir() else run
    if weights is None or not weights.is_file() or not (weights.parent / "config.yaml").is_file():
        raise DentalError(
            f"{run}: not a run folder with a checkpoint and config.yaml, nor a checkpoint in one."
        )
    if run.is_dir() and not is_finished(run):
        raise DentalError(
            f"{run}: training has not finished. Resume it, or name a checkpoint such as {weights}."
        )
    return weights


def export(
    run: Path,
    out: Path,
    check_on: Sequence[Path] = (),
    overrides: Sequence[str] = (),
    findings_from: str = "",
    half: bool = False,
) -> int:
    """Export a run's final weights, or one checkpoint in its folder. Returns the pictures compared."""
    if out.suffix != ".onnx":
        raise DentalError(f"{out}: the exported model's name must end in .onnx.")
    if wrong := [override for override in overrides if not override.startswith("test.")]:
        raise DentalError(f"{wrong[0]}: only test.* settings can change after training.")
    weights = final_weights(run)
    cfg = load_config(weights.parent / "config.yaml", overrides)
    if "spec" not in cfg.data:
        raise DentalError(f"{run}: holds a pre-trained backbone, not a detector.")
    model = trained_model(cfg, weights)
    if findings_from:
        take_finding_head(model, findings_from)
    for weight in (
        w for w in model.state_dict().values() if half and w.is_floating_point() and w.numel() >= LEAST_HALVED
    ):
        weight.copy_(weight.half())  # So that PyTorch is compared with the same weights.
    spec = model.spec
    views = {
        name: to_view(r.pixels, spec.size) for name, r in sample_radiographs(cfg, spec, check_on).items()
    }
    views["a blank picture"] = np.zeros(spec.size[::-1], np.float32)
    images = {name: to_channels(view, spec.enhancement)[None] for name, view in views.items()}
    exported = trace(model, spec, next(iter(images.values())), half)
    check_parity(model.run, session_runner(open_session(exported)), images, spec.threshold)
    write_bytes(out, exported)
    return len(images)


def exported_run(run: Path) -> Path:
    """The run's model.onnx, exported now if it is absent or older than the weights."""
    out, weights = run / "model.onnx", final_weights(run)
    if not out.exists() or out.stat().st_mtime < weights.stat().st_mtime:
        export(run, out)
    return out
