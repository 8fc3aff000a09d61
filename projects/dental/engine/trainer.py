"""One optimisation step, with mixed precision and gradient accumulation."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from detectron2.engine import SimpleTrainer
from detectron2.utils import comm
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from dental.errors import DentalError

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose_precision(setting: str, device: str) -> torch.dtype:
    """`auto` is half precision wherever the hardware has it: any GPU, and CPUs with bfloat16 instructions."""
    if setting in PRECISIONS:
        return PRECISIONS[setting]
    if setting != "auto":
        raise DentalError(f"train.precision is {setting}; it must be auto, {', '.join(PRECISIONS)}.")
    if device == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Trainer(SimpleTrainer):
    def __init__(
        self,
        model: nn.Module,
        loader: Iterable[Any],
        optimizer: torch.optim.Optimizer,
        *,
        names: Mapping[Any, str],
        device: str,
        precision: torch.dtype,
        accumulate: int,
        clip: float | None,
        seed: int,
    ) -> None:
        """`names` gives each of the optimiser's weights the name under which its state is saved."""
        super().__init__(model, loader, optimizer)
        self.names = names
        self.device, self.precision, self.accumulate, self.seed = device, precision, accumulate, seed
        self.clip = clip or float("inf")
        self.scaler = torch.amp.GradScaler(device, enabled=precision == torch.float16)
        self.parameters = [p for group in optimizer.param_groups for p in group["params"]]

    def run_step(self) -> None:
        # Dropout and sampling depend on the step alone, so there is no random state to save.
        torch.manual_seed(hash((self.seed, self.iter, comm.get_rank())))
        self.optimizer.zero_grad()
        totals: Any = Counter()
        waited, began = 0.0, time.perf_counter()
        try:
            for part in range(1, self.accumulate + 1):
                start = time.perf_counter()
                batch = next(self._data_loader_iter)
                waited += time.perf_counter() - start
                totals.update(self.backward(batch, share=part == self.accumulate))
            self.scaler.unscale_(self.optimizer)
            norm = nn.utils.clip_grad_norm_(self.parameters, self.clip, foreach=True)
            norm, *losses = torch.stack([norm, *totals.values()]).cpu()  # One wait for them all.
            if not (self.scaler.is_enabled() or norm.isfinite()):
                raise FloatingPointError
            self._write_metrics(dict(zip(totals, losses, strict=True)), waited)
        except FloatingPointError as error:
            raise DentalError(
                f"the loss became NaN or infinite at step {self.iter + 1}. Earlier checkpoints are kept. "
                "Try --resume with a lower optimizer.lr or train.precision=fp32, "
                "and run `dental check` on the labels."
            ) from error
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.storage.put_scalar("time", time.perf_counter() - began)

    def backward(self, batch: Any, share: bool) -> dict[str, Any]:
        """Add one batch's gradients; with `share`, average them across processes."""
        alone = isinstance(self.model, DistributedDataParallel) and not share
        with self.model.no_sync() if alone else contextlib.nullcontext():
            with torch.autocast(self.device, self.precision, enabled=self.precision != torch.float32):
                losses = {name: loss.float() / self.accumulate for name, loss in self.model(batch).items()}
            self.scaler.scale(torch.stack(list(losses.values())).sum()).backward()
        return {name: loss.detach() for name, loss in losses.items()}

    def state_dict(self) -> dict[str, Any]:
        """Each weight's state. Rates and decay stay the config's, so a resumed run can change them."""
        learned = {self.names[weight]: state for weight, state in self.optimizer.state.items()}
        return {"optimizer": learned, "scaler": self.scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        names = (self.names[weight] for weight in self.parameters)
        learned = {n: state["optimizer"][name] for n, name in enumerate(names) if name in state["optimizer"]}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": learned})
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
