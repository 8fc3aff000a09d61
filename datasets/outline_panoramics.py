"""Turn readings of panoramics into outlined training sets for the shipped models.

    python datasets/outline_panoramics.py --teacher teacher.onnx --out datasets/outlined

The readings give each tooth's box, number and findings, and the middle of each implant and pontic. This adds
outlines: UFBA-425's own for its teeth, the teacher's for all other teeth, and derived ones for findings. All
but UFBA-425's teeth are model-labelled. It writes:

    ufba.json     UFBA-425
    gaps.json     other clinics' mouths with an implant, a pontic, or a gap between two teeth
    others.json   the rest
    children/     mixed dentitions, for the model to decline; and children-held-out/
"""

import argparse
import json
import shutil
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import outlines
from tqdm import tqdm

from dental.anatomy.classes import class_order, fills_a_gap, is_tooth
from dental.anatomy.notation import LOWER, UPPER
from dental.charting.tooth_crops import in_upper_jaw
from dental.errors import exit_status
from dental.imaging.boxes import best_pairs, box_iou
from dental.imaging.masks import Patch
from dental.imaging.view import Size, to_view
from dental.labels.by_tooth import read_by_tooth
from dental.labels.coco import write_coco
from dental.labels.dataset import Annotation, Record
from dental.labels.load import datasets_root, load_dataset
from dental.predict import Model

READINGS = Path(__file__).parent / "readings" / "panoramics.json"
SAME_TOOTH = 0.5
CREDIT = "Model-labelled, but for UFBA-425's teeth. Each radiograph keeps its own credit and terms."


def resized(mask: Patch, before: Size, after: Size) -> Patch:
    across, down = np.divide(after, before)
    x0, y0, x1, y1 = np.rint(np.multiply(mask.box, (across, down) * 2)).astype(int).tolist()
    size = max(1, min(x1, after[0]) - x0), max(1, min(y1, after[1]) - y0)
    return Patch.tight(cv2.resize(mask.pixels.astype(np.float32), size) > 0.5, x0, y0)


def matches(first: Sequence[Annotation], second: Sequence[Annotation]) -> dict[int, int]:
    overlaps = box_iou([a.box for a in first], [a.box for a in second])
    return dict(best_pairs(overlaps * (overlaps >= SAME_TOOTH)))


def with_findings(
    own: Sequence[Annotation], read: Sequence[Annotation], kinds: Sequence[str]
) -> list[Annotation]:
    """A dataset's own teeth, with what the reading says of each."""
    pairs = matches(own, read)
    return [
        replace(tooth, has=read[pairs[n]].has, unsure=read[pairs[n]].unsure)
        if n in pairs
        else replace(tooth, unsure=frozenset(kinds))
        for n, tooth in enumerate(own)
    ]


def with_outlines(read: Sequence[Annotation], record: Record, teacher: Model) -> list[Annotation]:
    """The reading's teeth. One that the teacher does not see keeps its box."""
    chart = teacher.predict(record.image)
    seen = chart.teeth + [d.left_out for d in chart.doubts if d.left_out and is_tooth(d.left_out.name)]
    drawn = [Annotation(tooth.name, tooth.mask.to_rle(record.width, record.height)) for tooth in seen]
    pairs = matches(read, drawn)
    return [
        replace(tooth, segmentation=drawn[pairs[n]].segmentation, outlined=True) if n in pairs else tooth
        for n, tooth in enumerate(read)
    ]


def findings(
    record: Record, teeth: Sequence[Annotation], points: Sequence[Annotation]
) -> Iterator[Annotation]:
    picture, size = to_view(record.read().pixels, outlines.SIZE), (record.width, record.height)

    def annotation(name: str, mask: Patch) -> Annotation:
        return Annotation(name, resized(mask, outlines.SIZE, size).to_rle(*size))

    boxes = np.reshape([tooth.box for tooth in teeth], (-1, 4))
    for tooth, upper in zip(
        teeth, in_upper_jaw([t.name for t in teeth], boxes) if teeth else (), strict=True
    ):
        if tooth.has and tooth.outlined:
            mask = resized(Patch.from_rle(record.rle(tooth)), size, outlines.SIZE)
            for kind, found in outlines.on_tooth(picture, mask, upper, tooth.has).items():
                yield annotation(kind, found)
    middles = np.reshape([point.box for point in points], (-1, 2, 2)).mean(1) / size * outlines.SIZE
    for point, (x, y) in zip(points, middles, strict=True):
        distances = np.sort(np.hypot(*(middles - (x, y)).T))
        grown = outlines.at_point(picture, point.name, x, y, max(12, min([*distances[1:], np.inf]) / 2))
        yield annotation(point.name, grown) if grown else point


def has_gap(record: Record) -> bool:
    names = {annotation.name for annotation in record.annotations}
    rows = ([n for n, number in enumerate(row) if number in names] for row in (UPPER, LOWER))
    return any(map(fills_a_gap, names)) or any(not row or row[-1] - row[0] >= len(row) for row in rows)


def keep_child(path: Path, out: Path) -> None:
    """Three in ten are held out, to measure how many are declined."""
    folder = out / ("children-held-out" if path.stem[-1] in "789" else "children")
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(path, folder / path.name)


def build(readings: Path, root: Path, teacher: Model, out: Path) -> int:
    content = json.loads(readings.read_bytes())
    dataset = read_by_tooth(root / readings.name, content)
    children = {p["file"] for p in content["pictures"] if "primary teeth" in p.get("other", ())}
    ufba = {record.image.resolve(): record for record in load_dataset("ufba425_train").records}
    parts: dict[str, list[Record]] = defaultdict(list)
    for record in tqdm(dataset.records, unit="radiograph", disable=None):
        teeth = [a for a in record.annotations if is_tooth(a.name)]
        points = [a for a in record.annotations if not is_tooth(a.name)]
        if own := ufba.get(record.image.resolve()):
            given = [a for a in own.annotations if is_tooth(a.name)]
            teeth, record.complete = with_findings(given, teeth, dataset.by_tooth), True
        elif record.name in children:
            keep_child(record.image, out)
            continue
        else:
            teeth = with_outlines(teeth, record, teacher)
        record.annotations = [*teeth, *(a for a in findings(record, teeth, points) if a.box[2] > a.box[0])]
        parts["ufba" if own else "gaps" if has_gap(record) else "others"].append(record)
    for name, records in parts.items():
        counts = Counter(a.name for record in records for a in record.annotations)
        part = replace(dataset, records=records, classes=class_order(counts))
        write_coco(part, out / f"{name}.json", {"description": CREDIT})
        outlined = ", ".join(f"{count} {kind}" for kind, count in counts.items() if not is_tooth(kind))
        print(f"{name}.json: {len(records)} radiographs; {outlined}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--teacher", type=Path, metavar="MODEL.onnx", help="default: the shipped model")
    parser.add_argument("--readings", type=Path, default=READINGS, metavar="FILE.json")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    args = parser.parse_args(arguments)
    return exit_status(lambda: build(args.readings, datasets_root(), Model(args.teacher), args.out))


if __name__ == "__main__":
    sys.exit(main())
