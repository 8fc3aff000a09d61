"""Whether stored weights fit a model. Detectron2's loader only warns, and trains on with random ones."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from dental.errors import DentalError


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def check_fit(weights: Mapping[str, Tensor], wanted: Mapping[str, Tensor], source: object) -> None:
    missing = [name for name in wanted if name not in weights]
    unused = [name for name in weights if name not in wanted]
    misshapen = [
        f"{name} is {tuple(weights[name].shape)}, not {tuple(tensor.shape)}"
        for name, tensor in wanted.items()
        if name in weights and weights[name].shape != tensor.shape
    ]
    faults = {"missing from the file": missing, "not in the model": unused, "of another shape": misshapen}
    if any(faults.values()):
        lines = "".join(f"\n  {fault}: {_some(names)}" for fault, names in faults.items() if names)
        raise DentalError(f"{source}: these weights do not fit the model.{lines}")
