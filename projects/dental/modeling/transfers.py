"""Moving small tensors to a GPU without waiting for it.

In training, labels and proposals stay on the host, where matching them takes no kernel launch. The device
gets the result for the whole batch, and the host waits only when it needs boxes back.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    pinned = tensor.pin_memory() if device.type == "cuda" and tensor.is_cpu else tensor
    return pinned.to(device, non_blocking=True)


def constant(values: Sequence[float], like: Tensor) -> Tensor:
    """As `like.new_tensor`, which would wait."""
    return upload(torch.tensor(values, dtype=like.dtype), like.device)


def padded(rows: Sequence[Tensor], device: torch.device) -> Tensor:
    """Each image's (N, ...) tensor as one (images, largest N, ...), filled up with zeros."""
    return upload(pad_sequence(list(rows), batch_first=True), device)


def flat_places(chosen: Sequence[Tensor], length: int, device: torch.device) -> Tensor:
    """Each image's indices, as indices into a flattened (images, length) tensor."""
    return upload(torch.cat([indices + image * length for image, indices in enumerate(chosen)]), device)
