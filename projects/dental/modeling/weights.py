"""Reading stored weights without running code, and starting a model from them."""

import base64
import json
import logging
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from detectron2.utils.file_io import PathManager
from torch import Tensor, nn

from dental.anatomy.classes import fits
from dental.charting.spec import FINDINGS_KEY, METADATA_KEY, SHIPPED_MODELS, Spec
from dental.data.sources import check_reachable
from dental.errors import DentalError
from dental.files import check_version
from dental.modeling.finding_head import FindingHead
from dental.modeling.fit import check_fit

FORMAT_VERSION = 2  # Of checkpoints.
ONNX_PREFIX = "detector."  # Of the weights' names in an exported file.
OPTIONAL_HEADS = ("scope_head.", "finding_head.")  # Either of two models may have these without the other.
HEAD_START = 2.0  # Of a known class's logit over that of a new, more exact kind of it.
SHIPPED = {"shipped": SHIPPED_MODELS["panoramic"], "shipped-bitewing": SHIPPED_MODELS["bitewing"]}
logger = logging.getLogger(__name__)
PathManager.set_logging(False)  # iopath's telemetry, which fails with a traceback.


def weights_path(source: str | Path) -> Path:
    return SHIPPED.get(str(source)) or Path(PathManager.get_local_path(str(source)))


def _read_exported(path: Path) -> dict[str, Any]:
    """An exported model holds every weight under its own name, so training can go on from it."""
    import onnx

    model = onnx.load(path, load_external_data=False)
    stored = {entry.key: entry.value for entry in model.metadata_props}
    heads = [onnx.load_from_string(base64.b64decode(stored[FINDINGS_KEY]))] if FINDINGS_KEY in stored else []
    tensors = [
        t for part in (model, *heads) for t in part.graph.initializer if t.name.startswith(ONNX_PREFIX)
    ]
    weights = {t.name.removeprefix(ONNX_PREFIX): torch.tensor(onnx.numpy_helper.to_array(t)) for t in tensors}
    weights = {name: w.float() if w.dtype == torch.float16 else w for name, w in weights.items()}
    return {"model": weights, "spec": json.loads(stored[METADATA_KEY])}


def read_weights(source: str | Path) -> dict[str, Any]:
    """Read a .pth, .safetensors or .onnx file, or one of `SHIPPED`. The tensors are under `model`."""
    check_reachable(str(source), "train.init_checkpoint")
    path = weights_path(source)
    if not path.is_file():
        raise DentalError(f"{source}: no such weights file.")
    try:
        if path.suffix == ".onnx":
            content = _read_exported(path)
        elif path.suffix == ".safetensors":
            content = safetensors.torch.load_file(path)
        else:
            # Microsoft's Swin checkpoints embed a config object, which is read as a plain dictionary.
            with torch.serialization.safe_globals([(OrderedDict, "yacs.config.CfgNode")]):
                content = torch.load(path, map_location="cpu", weights_only=True)
        content = content if "model" in content else {"model": content.get("state_dict", content)}
        content["model"] = {
            name: value for name, value in content["model"].items() if isinstance(value, Tensor)
        }
    except Exception as error:  # Each parser has its own many ways to fail on a damaged file.
        raise DentalError(
            f"{source}: not a weights file, cut short, or holding pickled objects, which are never loaded "
            f"because they can run code ({type(error).__name__})."
        ) from error
    if "format_version" in content:
        check_version(content, FORMAT_VERSION, source)
    return content


def spec_in(content: Mapping[str, Any], source: object) -> Spec | None:
    """That of a whole detector; None for other weights."""
    if not content.get("spec"):
        return None
    declines = any(name.startswith("scope_head.") for name in content["model"])  # Version 1 does not say.
    return Spec.from_dict(content["spec"] | {"declines": declines}, source)


@lru_cache(maxsize=8)
def _stored_spec(source: str, *_state: object) -> Spec | None:
    return spec_in(read_weights(source), source)


def stored_spec(source: str | Path) -> Spec | None:
    """Like `spec_in`, for a file that is read once. None if there is no such file."""
    if not (source and (path := weights_path(source)).is_file()):
        return None
    state = path.stat()
    return _stored_spec(str(source), state.st_ino, state.st_size, state.st_ctime_ns)


def by_class_name(stored: Tensor, fresh: Tensor, before: Sequence[str], after: Sequence[str]) -> Tensor:
    """A classifier's rows for other classes: shared ones carry over, as does a last row for background.

    A new kind of a known class, as `direct restoration` is of `restoration`, starts as a weaker copy of it.
    """
    if stored.shape[1:] != fresh.shape[1:] or len(stored) - len(before) != len(fresh) - len(after):
        return stored
    result = fresh.clone()
    result[len(after) :] = stored[len(before) :]
    for row, name in enumerate(after):
        if name in before:
            result[row] = stored[before.index(name)]
        elif general := next((known for known in before if fits(name, known)), None):
            result[row] = stored[before.index(general)] - HEAD_START * (stored.ndim == 1)
    return result


def load_initial(model: nn.Module, source: str | Path) -> None:
    """Start from a whole model's weights, perhaps of other classes, or from a whole backbone's.

    A module with a method `convert_weights(weights, source)` can take foreign layouts: it returns them under
    its own names, or None if they are not meant for it.
    """
    content, wanted = read_weights(source), model.state_dict()
    weights, before, after = content["model"], spec_in(content, source), getattr(model, "spec", None)
    for module in () if before else model.modules():
        convert = getattr(module, "convert_weights", None)
        if convert and (own := convert(weights, source)) is not None:
            module.load_state_dict(own, strict=False)
            return
    if before and after:
        for name in weights.keys() & wanted.keys():
            if ".cls_score." in name or name.startswith("finding_head.mask_"):
                old, new = (s.by_tooth if "finding_head." in name else s.classes for s in (before, after))
                weights[name] = by_class_name(weights[name], wanted[name], old, new)
        if unknown := [name for name in after.all_classes if name not in before.all_classes]:
            logger.info(f"Classes that the initial weights do not know: {', '.join(unknown)}")
    weights = {
        name: w for name, w in weights.items() if name in wanted or not name.startswith(OPTIONAL_HEADS)
    }
    weights = {name: w for name, w in wanted.items() if name.startswith(OPTIONAL_HEADS)} | weights
    check_fit(weights, wanted, source)
    model.load_state_dict(weights)


def take_finding_head(model: Any, source: str | Path) -> None:
    """Give a detector another model's finding head, in place of any of its own."""
    content = read_weights(source)
    if not ((other := spec_in(content, source)) and other.by_tooth):
        raise DentalError(f"{source}: this model reads no findings by tooth.")
    own, prefix = model.spec, "finding_head."
    if not own.num_teeth or own.modality != other.modality:
        raise DentalError(
            f"{source}: its finding head needs a model that finds the teeth of a {other.modality}."
        )
    model.finding_head = FindingHead(len(other.by_tooth)).train(model.training)
    weights = {
        name.removeprefix(prefix): w for name, w in content["model"].items() if name.startswith(prefix)
    }
    check_fit(weights, model.finding_head.state_dict(), source)
    model.finding_head.load_state_dict(weights)

    def joined(ours: Sequence[str], theirs: Sequence[str]) -> tuple[str, ...]:
        kept = (name for name in ours if name in own.classes and name not in other.by_tooth)
        return *kept, *(name for name in theirs if name in other.by_tooth)

    boxed, weak = joined(own.boxed, other.boxed), joined(own.weak, other.weak)
    model.spec = replace(own, by_tooth=other.by_tooth, boxed=boxed, weak=weak)
