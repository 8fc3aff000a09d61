"""Training batches as a pure function of the seed and the step, so that a resumed run repeats exactly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from torch.utils.data import DataLoader, Dataset

from dental.data.sample import Augmentation, Sample, load_sample
from dental.data.targets import to_model_input
from dental.errors import DentalError
from dental.imaging.read import read_header
from dental.imaging.view import Size
from dental.labels.dataset import Record

CACHE_BYTES = 400 * 2**20  # Of decoded radiographs, in each loading process.


def unlabelled(paths: Sequence[Path]) -> list[Record]:
    headers = map(read_header, paths)
    return [
        Record(n, p.name, p, h.width, h.height, [])
        for n, (p, h) in enumerate(zip(paths, headers, strict=True))
    ]


@dataclass
class Stream:
    """An endless run of augmented samples: every record once in each epoch, in a seeded order."""

    records: Sequence[Record]
    size: Size
    augmentations: Sequence[Augmentation]
    seed: int
    _cache: dict[int, Sample] = field(default_factory=dict)
    _cached_bytes: int = 0

    def _load(self, index: int) -> Sample:
        if index in self._cache:
            return self._cache[index]
        sample = load_sample(self.records[index], self.size)
        if self._cached_bytes < CACHE_BYTES:
            self._cache[index] = sample
            self._cached_bytes += sample.image.nbytes + sum(s.mask.pixels.nbytes for s in sample.shapes)
        return sample

    def __getitem__(self, position: int) -> Sample:
        epoch, offset = divmod(position, len(self.records))
        order = np.random.default_rng([self.seed, 0, epoch]).permutation(len(self.records))
        sample = self._load(int(order[offset]))
        rng = np.random.default_rng([self.seed, 1, position])
        for augment in self.augmentations:
            sample = augment(sample, rng)
        return sample


@dataclass
class Batches(Dataset):
    """Batch n holds the stream's next `size` samples; some also end with a picture to decline."""

    stream: Stream
    size: int
    classes: Sequence[str] = ()
    enhancement: Mapping[str, float] | None = None
    out_of_scope: Stream | None = None
    out_of_scope_period: int = 1

    def __getitem__(self, number: int) -> list[dict[str, Any]] | DentalError:
        try:
            samples = [self.stream[number * self.size + n] for n in range(self.size)]
            batch = [to_model_input(sample, self.classes, self.enhancement) for sample in samples]
            turn, rest = divmod(number, self.out_of_scope_period)
            if self.out_of_scope is not None and rest == 0:
                batch.append(
                    {"image": to_model_input(self.out_of_scope[turn], (), self.enhancement)["image"]}
                )
        except DentalError as error:
            return error  # Raised in a worker, it would reach the user wrapped in a traceback.
        return batch


def _unchanged(batch: Any) -> Any:
    return batch


def _start_worker(_: int) -> None:
    cv2.setNumThreads(1)


def build_loader(batches: Batches, numbers: range, workers: int) -> DataLoader:
    """Load these batches in order, in `workers` processes or, with none, in this one."""
    return DataLoader(
        batches,
        batch_size=None,
        sampler=numbers,
        num_workers=workers,
        collate_fn=_unchanged,
        worker_init_fn=_start_worker,
    )
