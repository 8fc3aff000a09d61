"""Turn the ISBI 2015 bitewings, published as masks of tissues, into isbi2015_all and isbi2015_teeth.

    ./run python datasets/prepare_isbi2015.py PATH/TO/PUBLISHED

The teeth are cut apart and numbered by readings/isbi2015.json, so they are model-labelled.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from tissues import closed, cut_apart
from tqdm import tqdm

from dental.anatomy.classes import CARIES, DIRECT, INDIRECT, ROOT_CANAL, class_order, is_tooth
from dental.anatomy.notation import TOOTH
from dental.errors import DentalError, exit_status
from dental.files import write_bytes
from dental.imaging.masks import Patch
from dental.imaging.read import read_header
from dental.labels.coco import write_coco
from dental.labels.dataset import Annotation, Dataset, Record
from dental.labels.load import datasets_root
from dental.labels.parsing import read_json, reading, some
from dental.labels.shapes import rectangle

READING = Path(__file__).with_name("readings") / "isbi2015.json"
TISSUES = (CARIES, "enamel", "dentin", "pulp", INDIRECT, DIRECT, ROOT_CANAL)  # Masks N_1 to N_7.
FINDINGS = (CARIES, INDIRECT, DIRECT, ROOT_CANAL)
SPECK = 2e-4  # A part smaller than this share of the picture is noise in a mask.
SPILL = 0.12  # A tooth that holds less of a finding than this has only caught its neighbour's edge.
CREDIT = {
    "description": "The ISBI 2015 bitewings of Wang et al. Findings are their annotators'. Single teeth "
    "are model-labelled: cut from their masks of tissues, and numbered by a vision model",
    "url": "https://doi.org/10.1016/j.media.2016.02.004",
}


def read_mask(path: Path) -> np.ndarray:
    """Published masks are white on black, or noisy colour on white. No tissue fills a film's corners."""
    with reading(path), Image.open(path) as image:
        pixels = np.asarray(image.convert("RGB"), np.int16)
    background = np.median(pixels[[0, 0, -1, -1], [0, -1, 0, -1]], 0).astype(np.int16)
    return np.abs(pixels - background).max(2) > 64


def by_tooth(finding: np.ndarray, teeth: list[np.ndarray]) -> Iterator[np.ndarray]:
    """A finding's mask as one object for each part of it on each tooth."""
    count, parts = cv2.connectedComponents(closed(finding))
    for part in (parts == n for n in range(1, count)):
        pieces = (part & tooth for tooth in teeth)
        yield from (piece for piece in pieces if piece.sum() > max(SPECK * part.size, SPILL * part.sum()))


def annotations(masks: dict[str, np.ndarray], read: dict[str, Any]) -> Iterator[Annotation]:
    whole = np.any(list(masks.values()), 0)
    size = whole.shape[1], whole.shape[0]
    seeds = [np.rint(np.multiply(tooth["points"], size)).tolist() for tooth in read["teeth"]]
    teeth = cut_apart(whole, whole & ~masks["enamel"], seeds)
    for tooth, mask in zip(read["teeth"], teeth, strict=True):
        if not mask.any():
            raise DentalError(
                f"bitewing {read['name']}: its masks lack a tooth. Are they the published ones?"
            )
        name = tooth.get("number") or TOOTH
        yield Annotation(name, Patch.tight(mask).to_rle(*size), ignored=tooth.get("ignored", False))
    for box in read["unlabelled"]:
        yield Annotation(TOOTH, [rectangle(*np.multiply(box, size * 2))], ignored=True, outlined=False)
    for name in FINDINGS:
        yield from (Annotation(name, Patch.tight(m).to_rle(*size)) for m in by_tooth(masks[name], teeth))


def convert(read: dict[str, Any], files: dict[str, Path], folder: Path) -> Record:
    """Copy a bitewing into a folder, and read its masks."""
    image = files[read["name"]]
    width, height = read_header(image)[:2]
    masks = {name: read_mask(files[f"{read['name']}_{k}"]) for k, name in enumerate(TISSUES, 1)}
    if any(mask.shape != (height, width) for mask in masks.values()):
        raise DentalError(f"{image}: is {width}×{height}, unlike one of its masks.")
    write_bytes(folder / image.name, image.read_bytes())
    labels = list(annotations(masks, read))
    return Record(int(read["name"]), image.name, folder / image.name, width, height, labels)


def prepare(source: Path, out: Path, partial: bool) -> int:
    images = (path for path in sorted(source.rglob("*")) if path.suffix.lower() in (".bmp", ".png", ".jpg"))
    files, pictures = {path.stem: path for path in images}, read_json(READING)["pictures"]
    whole = [
        p for p in pictures if all(p["name"] + end in files for end in ("", *(f"_{k}" for k in "1234567")))
    ]
    if not whole or (len(whole) < len(pictures) and not partial):
        missing = some([p["name"] for p in pictures if p not in whole])
        raise DentalError(f"{source}: lacks the image or masks of {missing}. --partial goes on without.")
    records = [convert(read, files, out / "all") for read in tqdm(whole, "Converting", disable=None)]
    classes = class_order(a.name for record in records for a in record.annotations)
    write_coco(Dataset("all", records, classes), out / "all.json", CREDIT)
    teeth = [
        replace(r, annotations=[replace(a, name=TOOTH) for a in r.annotations if is_tooth(a.name)])
        for r in records
    ]
    write_coco(Dataset("teeth", teeth, [TOOTH]), out / "teeth.json", CREDIT)
    rows = (f"{record.name},{read['patient']}\n" for record, read in zip(records, whole, strict=True))
    write_bytes(out / "patients.csv", "".join(["file,patient\n", *rows]).encode())
    print(f"{out.name}_all and {out.name}_teeth: {len(records)} radiographs")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", type=Path, help="the folder with RawImage and GroundTruthData")
    parser.add_argument(
        "--out", type=Path, default=datasets_root() / "isbi2015", help="(default: %(default)s)"
    )
    parser.add_argument("--partial", action="store_true", help="accept a download that lacks some bitewings")
    args = parser.parse_args()
    return exit_status(lambda: prepare(args.source, args.out, args.partial))


if __name__ == "__main__":
    sys.exit(main())
