"""Detectron2's own Mask R-CNN R50-FPN and trainer, as the peer of a training benchmark."""

import itertools
import statistics
import time
from typing import Any

import torch
from detectron2 import model_zoo
from detectron2.config import instantiate
from detectron2.structures import BitMasks, Instances
from detectron2.utils.events import EventStorage

from dental.engine.config import load_config
from dental.engine.launch import hide_library_warnings, keep_freed_memory, peak_memory_mb
from dental.engine.trainer import choose_precision


def with_stock_masks(sample: dict[str, Any]) -> dict[str, Any]:
    given = sample["instances"]
    frames = torch.tensor([[0, 0, *given.image_size[::-1]]] * len(given))
    masks = BitMasks(given.gt_masks.crop_and_resize(frames, given.image_size) > 0.5)
    return sample | {"instances": Instances(given.image_size, **given.get_fields() | {"gt_masks": masks})}


def time_training(config: str, settings: list[str], device: str, steps: int) -> tuple[float, float]:
    """Pictures a second and peak MB on one device, at this config's size, batch and precision.

    It repeats one batch, so its time leaves out loading.
    """
    hide_library_warnings()
    keep_freed_memory()
    cfg = load_config(config, [*settings, "data.workers=0"])
    batch = [with_stock_masks(sample) for sample in next(iter(instantiate(cfg.dataloader.train)))]
    batch = [{"image": x["image"][:1].expand(3, -1, -1), "instances": x["instances"]} for x in batch]
    described = model_zoo.get_config("common/models/mask_rcnn_fpn.py").model
    described.roi_heads.num_classes = instantiate(cfg.data.num_classes)
    described.pixel_std = [5000.0] * 3  # Random weights with frozen norms would otherwise overflow.
    model = instantiate(described).to(device)
    optimizer, precision = (
        torch.optim.SGD(model.parameters(), 1e-5, 0.9),
        choose_precision(cfg.train.precision, device),
    )
    ends = []
    with EventStorage():
        for _ in range(steps + 1):
            optimizer.zero_grad()
            with torch.autocast(device, precision, enabled=precision != torch.float32):
                loss = torch.stack([part.float() for part in model(batch).values()]).sum()
            loss.backward()
            optimizer.step()
            loss.item()  # As its trainer does, to log it.
            ends.append(time.perf_counter())
    return len(batch) / statistics.median(b - a for a, b in itertools.pairwise(ends)), peak_memory_mb(device)
