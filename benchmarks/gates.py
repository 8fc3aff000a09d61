"""What a trained Co-Mask R-CNN's fusion has learned, to explain a gain over Ms1 or the lack of one.

    python benchmarks/gates.py RUN_DIR [RADIOGRAPH...]

For each pyramid level, on the radiographs named or else on the run's first validation pictures:
  gate, weight  λ of the position (PAM) and channel (CAM) attention, and each one's weight in the sum
  spread        how many sources a row of attention draws on, as a share of all; 100% is a plain average
  PAM alike     how much of a position's attention is the same for every position; 100% is one global mean
  CAM own       the weight that a channel gives to itself; 100% mixes nothing
  enhanced      how far the fused map moves without the enhanced stream, against that map's own size
  varying       the same, without each channel's mean over the picture, which a bias could have supplied
The first picture's maps are drawn in RUN_DIR/attention.png, and the gates through training in gates.png.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate
from torch import Tensor

from dental.engine.config import load_config
from dental.engine.loop import trained_model
from dental.errors import DentalError, exit_status
from dental.export.onnx_file import final_weights, sample_radiographs
from dental.imaging.view import to_channels, to_view
from dental.modeling.co_mask import without_means
from dental.modeling.dual_attention import DualAttention
from dental.reporting.style import plotting

Level = tuple[DualAttention, Tensor, Tensor]  # A fusion, with its original and enhanced maps.


def spread(attention: Tensor) -> Tensor:
    return torch.special.entr(attention).sum(2).exp().mean() / attention.shape[2]


def enhanced_part(fusion: DualAttention, original: Tensor, enhanced: Tensor) -> Tensor:
    """What the fused map loses when the enhanced stream is silent."""
    return fusion(original, enhanced) - fusion(original, torch.zeros_like(enhanced))


def figures(fusion: DualAttention, original: Tensor, enhanced: Tensor) -> dict[str, str]:
    position, channel = fusion.position.attention(enhanced), fusion.channel.attention(enhanced)
    fused, part = fusion(original, enhanced), enhanced_part(fusion, original, enhanced)
    learned = {
        "PAM gate": fusion.position.gate,
        "CAM gate": fusion.channel.gate,
        "PAM weight": fusion.weights[0],
        "CAM weight": fusion.weights[1],
    }
    shares = {
        "PAM spread": spread(position),
        "PAM alike": position.minimum(position.mean(1, keepdim=True)).sum(2).mean(),
        "CAM spread": spread(channel),
        "CAM own": channel.diagonal(dim1=1, dim2=2).mean(),
        "enhanced": part.norm() / fused.norm(),
        "varying": without_means(part).norm() / without_means(fused).norm(),
    }
    return {name: f"{value.item():.3f}" for name, value in learned.items()} | {
        name: f"{value.item():.1%}" for name, value in shares.items()
    }


def draw(image: Tensor, levels: dict[str, Level], path: Path) -> None:
    with plotting(path, 1.05 * (2 * len(levels) + 1)) as figure:
        axes = figure.subplots(2 * len(levels) + 1, 2)
        for axis in axes.flat:
            axis.set_axis_off()
        for axis, title, picture in zip(axes[0], ("radiograph", "enhancement"), image, strict=False):
            axis.imshow(picture, cmap="gray")
            axis.set_title(title, size="medium")
        for row, (name, (fusion, original, enhanced)) in zip(
            axes[1:].reshape(-1, 4), levels.items(), strict=True
        ):
            height, width = enhanced.shape[2:]
            position = fusion.position.attention(enhanced[:1])[0]
            position = position.view(height, width, *fusion.position.sources(enhanced).shape[2:])
            maps = {
                "PAM, upper left": position[height // 4, width // 4],
                "PAM, lower right": position[3 * height // 4, 3 * width // 4],
                "CAM": fusion.channel.attention(enhanced[:1])[0],
                "enhanced part": enhanced_part(fusion, original[:1], enhanced[:1])[0].norm(dim=0),
            }
            for axis, (title, values) in zip(row, maps.items(), strict=True):
                figure.colorbar(axis.imshow(values, vmin=0), ax=axis)
                axis.set_title(f"{name}: {title}", size="medium")


def draw_gates(metrics: Path, path: Path) -> None:
    rows = [json.loads(line) for line in metrics.read_text().splitlines()]
    with plotting(path, 2.2) as figure:
        axis = figure.subplots()
        for key in sorted({key for row in rows for key in row if key.startswith("gate/")}):
            level, kind = key.split(".")[-2:]
            steps, values = zip(*((row["iteration"], row[key]) for row in rows if key in row), strict=True)
            dashes = "-" if kind == "position" else "--"
            axis.plot(steps, values, dashes, c=f"C{level[1:]}", label=f"{level} {kind}")
        axis.axhline(0, color="grey", linewidth=0.8)
        axis.set(xlabel="step", ylabel="gate λ")
        figure.legend(loc="outside right upper")


@torch.no_grad()
def inspect(run: Path, paths: Sequence[Path]) -> int:
    weights = final_weights(run)
    cfg = load_config(weights.parent / "config.yaml")
    if cfg.model.get("backbone", {}).get("variant") != "co_mask":
        raise DentalError(f"{run}: has no attention to inspect; its model.backbone.variant is not co_mask.")
    model = trained_model(cfg, weights)
    spec = model.spec
    views = [to_view(picture.pixels, spec.size) for picture in sample_radiographs(cfg, spec, paths).values()]
    images = torch.from_numpy(np.stack([to_channels(view, spec.enhancement) for view in views]))
    original, enhanced = model.backbone.pyramids(model.normalised(images).tensor)
    levels = {
        name: (fusion, original[name], enhanced[name]) for name, fusion in model.backbone.fusions.items()
    }
    rows = [{"level": name} | figures(*level) for name, level in levels.items()]
    print(tabulate(rows, "keys", disable_numparse=True, stralign="right"))
    draw(images[0], levels, weights.parent / "attention.png")
    if (metrics := weights.parent / "metrics.json").exists():
        draw_gates(metrics, weights.parent / "gates.png")
    print(f"Over {len(images)} pictures. The first one's maps are in {weights.parent / 'attention.png'}.")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path, metavar="RUN_DIR", help="a finished run, or a checkpoint in one")
    parser.add_argument("radiographs", type=Path, nargs="*", metavar="RADIOGRAPH")
    options = parser.parse_args(arguments)
    return exit_status(lambda: inspect(options.run, options.radiographs))


if __name__ == "__main__":
    sys.exit(main())
