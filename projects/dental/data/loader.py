"""The loaders of `dataloader.train` and `dataloader.test`."""

import glob
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from detectron2.data import build_detection_test_loader
from detectron2.utils import comm
from torch.utils.data import DataLoader, Dataset

from dental.charting.spec import Spec
from dental.data.catalog import LabelledSet, load_sets
from dental.data.dicts import DatasetDict, picture_dict
from dental.data.mapper import EvaluationMapper, TrainingMapper
from dental.data.sampler import BatchNumbers, EpochOrder
from dental.data.sources import Source, check_reachable
from dental.errors import DentalError
from dental.imaging.read import find_radiographs, read_header
from dental.labels.dataset import Record

Batch = list[dict[str, Any]]


def pictures_to_decline(source: str) -> list[Record]:
    """Those in a folder, or that match a glob."""
    if not source:
        return []
    check_reachable(source, "data.out_of_scope")
    paths = find_radiographs(Path(source)) if Path(source).is_dir() else sorted(map(Path, glob.glob(source)))  # noqa: PTH207
    if not paths:
        raise DentalError(f"{source}: data.out_of_scope holds no radiograph.")
    return [Record(n, path.name, path, *read_header(path)[:2], []) for n, path in enumerate(paths)]


class Stream:
    """An endless run of mapped pictures from several sets."""

    def __init__(
        self, sets: Sequence[Any], weights: Sequence[float], mapper: TrainingMapper, seed: int
    ) -> None:
        self.sets, self.mapper, self.seed = sets, mapper, seed
        self.order = EpochOrder([len(dicts) for dicts in sets], weights, seed)

    def __getitem__(self, position: int) -> dict[str, Any]:
        source, index = self.order[position]
        rng = np.random.default_rng([self.seed, 1, position])
        return self.mapper(self.sets[source][index], rng, key=(self.seed, source, index))


@dataclass
class Batches(Dataset):
    """Batch n holds the stream's next `size` pictures; some also hold one that is `out_of_scope`."""

    stream: Stream
    size: int
    out_of_scope: Stream | None
    out_of_scope_period: int

    def __getitem__(self, number: int) -> Batch | DentalError:
        try:
            batch = [self.stream[number * self.size + n] for n in range(self.size)]
            turn, rest = divmod(number, self.out_of_scope_period)
            if self.out_of_scope is not None and rest == 0:
                batch.append(self.out_of_scope[turn] | {"out_of_scope": True})
        except DentalError as error:
            return error  # Raised in a worker, it would reach the user wrapped in a traceback.
        return batch


class TrainingLoader(DataLoader):
    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        for batch in super().__iter__():
            if isinstance(batch, DentalError):
                raise batch
            yield batch


def _unchanged(batch: Any) -> Any:
    return batch


def _start_worker(_: int) -> None:
    cv2.setNumThreads(1)


def build_train_loader(
    sets: Sequence[LabelledSet | Sequence[DatasetDict]],
    *,
    mapper: TrainingMapper,
    total_batch_size: int,
    seed: int = 0,
    num_workers: int | str = "auto",
    out_of_scope: str = "",
    out_of_scope_period: int = 12,
) -> TrainingLoader:
    """This process's endless batches. Its `sampler.start` says where they begin."""
    size = total_batch_size // comm.get_world_size()
    weights = [dicts.source.weight if isinstance(dicts, LabelledSet) else 1 for dicts in sets]
    to_decline = list(map(picture_dict, pictures_to_decline(out_of_scope)))
    batches = Batches(
        Stream(sets, weights, mapper, seed),
        size,
        Stream([to_decline], [1], mapper, seed + 1) if to_decline else None,
        math.ceil(out_of_scope_period / size) | 1,  # Odd, so that the extra picture falls to each process.
    )
    return TrainingLoader(
        batches,
        batch_size=None,
        sampler=BatchNumbers(),
        num_workers=4 * torch.cuda.is_available() if num_workers == "auto" else int(num_workers),
        collate_fn=_unchanged,
        pin_memory=torch.cuda.is_available(),
        worker_init_fn=_start_worker,
        generator=torch.Generator(),  # Else starting it would draw from the random numbers of a step.
    )


def picture_loader(sets: Sequence[Sequence[Record]], size: Sequence[int]) -> DataLoader:
    """The pictures of each set in turn, without labels. `set` gives a picture's set by its position."""
    dicts = [picture_dict(record) | {"set": n} for n, records in enumerate(sets) for record in records]
    if not dicts:
        raise DentalError("name the labels with data.val=PATH: a label file, or a labelled folder.")
    return build_detection_test_loader(dicts, mapper=EvaluationMapper(size))


def build_test_loader(sources: Sequence[Source], spec: Spec) -> DataLoader:
    sets = load_sets(sources, spec.all_classes)
    return picture_loader([loaded.dataset.records for loaded in sets], spec.reading_size)
