"""Co-Mask R-CNN's default fusion against the dense N×N form of its equations, on a CPU.

    python benchmarks/fusion.py

Both fuse the two ResNet-50 pyramids of one 512×512 phantom, in float32 and with the same weights.
The exit status is 1 unless the default is 4× as fast, forward and backward, in a quarter of the memory.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from detectron2.config import instantiate
from tabulate import tabulate
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

from dental.data.phantoms import draw_phantom
from dental.engine.config import load_config
from dental.imaging.view import to_channels, to_view
from dental.modeling.dual_attention import PositionAttention, to_tokens

TARGET = 4
Pyramids = list[dict[str, Tensor]]


class DensePositionAttention(PositionAttention):
    """Builds the whole attention map, as the paper describes."""

    def attended(self, enhanced: Tensor) -> Tensor:
        return self.attention(enhanced) @ self.value(to_tokens(self.sources(enhanced)))


def step(backbone: Any, pyramids: Pyramids) -> tuple[float, float]:
    """Seconds to fuse every level, and to take the gradients of the weights and of both pyramids."""
    inputs = [{level: maps.detach().requires_grad_() for level, maps in one.items()} for one in pyramids]
    start = time.perf_counter()
    loss = torch.stack([maps.square().mean() for maps in backbone.fuse(inputs).values()]).sum()
    middle = time.perf_counter()
    loss.backward()
    end = time.perf_counter()
    backbone.zero_grad()
    return middle - start, end - middle


def measure(backbone: Any, pyramids: Pyramids, repeats: int) -> list[float]:
    """The best forward and backward seconds, and the most MiB that a step's tensors held at once."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True, acc_events=True) as profiler:
        step(backbone, pyramids)  # Also the warm-up.
    recorded: Any = profiler.profiler
    events = sorted(recorded.kineto_results.events(), key=lambda event: event.start_ns())
    peak = max(accumulate(event.nbytes() for event in events if event.name() == "[memory]"))
    return [*np.min([step(backbone, pyramids) for _ in range(repeats)], axis=0), peak / 2**20]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=2, choices=range(1, 10), metavar="N")
    parser.add_argument("--unpooled", action="store_true", help="also measure model.backbone.grid=null")
    options = parser.parse_args(arguments)

    torch.manual_seed(0)
    cfg = load_config("co_mask_rcnn/co_mask_rcnn", ["model.backbone.initial_gate=1"])
    backbone = instantiate(cfg.model.backbone).to(memory_format=torch.channels_last)
    view = to_view(draw_phantom(np.random.default_rng(0))[0], tuple(cfg.data.size))
    with torch.no_grad():
        pyramids = backbone.pyramids(torch.from_numpy(to_channels(view, cfg.data.enhancement))[None])

    forms: dict[str, tuple[type, int | None]] = {"default": (PositionAttention, cfg.model.backbone.grid)}
    if options.unpooled:
        forms["unpooled"] = PositionAttention, None
    forms["dense N×N"] = DensePositionAttention, None
    results = {}
    for name, (kind, grid) in forms.items():
        for fusion in backbone.fusions.values():
            fusion.position.__class__, fusion.position.grid = kind, grid
        results[name] = measure(backbone, pyramids, options.repeats)

    ratios = np.divide(results["dense N×N"], results["default"])
    rows = [[name, *figures] for name, figures in (results | {"dense / default": list(ratios)}).items()]
    print(tabulate(rows, ["", "forward, s", "backward, s", "peak, MiB"], floatfmt=".2f"))
    met = bool((ratios >= TARGET).all())
    print(f"Threads: {torch.get_num_threads()}. Target, {TARGET}× on each: {'met' if met else 'missed'}.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
