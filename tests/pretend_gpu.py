"""A GPU for tests that have none. It computes on the CPU, refuses what CUDA would, and notes each wait."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
NEED_VALUES = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
DOWNLOADS = {"cpu", "tolist"}
FROM_DATA = {"tensor", "new_tensor", "as_tensor"}
TAKE_HOST_TENSORS = {"__getitem__", "__setitem__", "copy_", "to"}


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    device, is_cpu = DEVICE, False


def put(tensor):
    return tensor if isinstance(tensor, OnDevice) else tensor.as_subclass(OnDevice)


def move(model):
    for module in model.modules():
        for table in (module._parameters, module._buffers):
            table.update({name: put(tensor) for name, tensor in table.items() if tensor is not None})
    return model


class Operators(TorchDispatchMode):
    """Notes the operators whose result, or its shape, the host cannot know without the device."""

    def __init__(self, waits):
        super().__init__()
        self.waits = waits

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func.name()
        if name.startswith(("aten::index.", "aten::index_put")):
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            waits = name == "torchvision::nms" or not NEED_VALUES.isdisjoint(func.tags)
        self.waits += [name] * waits
        return func(*args, **kwargs or {})


class PretendGPU(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.waits = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, leaves = getattr(func, "__name__", ""), tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        there = any(isinstance(tensor, OnDevice) for tensor in tensors)
        named = {leaf.type for leaf in leaves if isinstance(leaf, torch.device)}
        args, kwargs = tree_map_only(torch.device, lambda _: torch.device("cpu"), (args, kwargs or {}))
        if name == "__get__" or not (there or DEVICE.type in named):
            return func(*args, **kwargs)
        if name in DOWNLOADS or "cpu" in named:
            self.waits.append(name)
            return func(args[0].as_subclass(torch.Tensor), *args[1:], **kwargs)
        from_host = any(tensor.ndim and not isinstance(tensor, OnDevice) for tensor in tensors)
        if name == "numpy" or (there and from_host and name not in TAKE_HOST_TENSORS):
            raise RuntimeError(f"{name} mixes the host and the device")
        if (from_host and not kwargs.get("non_blocking")) or (
            name in FROM_DATA and not isinstance(args[-1], OnDevice)
        ):
            self.waits.append(f"upload in {name}")
        with Operators(self.waits):
            return tree_map_only(torch.Tensor, put, func(*args, **kwargs))
