"""A dataset under other class names."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from dental.anatomy.classes import class_order
from dental.labels.dataset import Annotation, Dataset, Record


def relabelled(dataset: Dataset, names: Mapping[str, str], wanted: Collection[str]) -> Dataset:
    """A copy with these names changed, and only the wanted classes."""

    def kinds(old: Collection[str]) -> frozenset[str]:
        return frozenset(new for name in old if (new := names.get(name, name)) in wanted)

    def annotations(record: Record) -> list[Annotation]:
        return [
            replace(a, name=name, has=kinds(a.has), unsure=kinds(a.unsure) - kinds(a.has))
            for a in record.annotations
            if (name := names.get(a.name, a.name)) in wanted
        ]

    ids = {names.get(name, name): number for name, number in reversed(dataset.category_ids.items())}
    return replace(
        dataset,
        records=[
            replace(r, annotations=annotations(r), unassessed=kinds(r.unassessed)) for r in dataset.records
        ],
        classes=class_order(kinds(dataset.classes)),
        by_tooth=class_order(kinds(dataset.by_tooth)),
        category_ids=ids,
    )
