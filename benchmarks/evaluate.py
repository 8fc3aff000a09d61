"""`dental evaluate` beside `dental predict`, on the same radiographs. It may take twice as long, and no more.

    ./run python benchmarks/evaluate.py LABELS [--count 1000]

A smaller set is repeated under new names. Each command runs in a new process, with an empty cache.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from dental.labels.coco import write_coco
from dental.labels.load import load_dataset

MOST = 2.0


def repeated(source: str, count: int, folder: Path) -> Path:
    labels, records = load_dataset(source), []
    (folder / "images").mkdir()
    for number, record in zip(range(count), cycle(labels.records)):
        image = shutil.copyfile(record.image, folder / "images" / f"{number}{record.image.suffix}")
        records.append(replace(record, id=number, name=image.name, image=image))
    write_coco(replace(labels, records=records), folder / "labels.json")
    return folder / "labels.json"


def seconds(command: str, source: Path, folder: Path) -> float:
    arguments = [sys.executable, "-m", "dental", command, str(source), "--out", str(folder / command)]
    start = time.perf_counter()
    subprocess.run(
        arguments, check=True, capture_output=True, env=os.environ | {"XDG_CACHE_HOME": str(folder)}
    )
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labels")
    parser.add_argument("--count", type=int, default=1000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        labels = repeated(args.labels, args.count, folder := Path(scratch))
        charting, evaluating = (
            seconds("predict", folder / "images", folder),
            seconds("evaluate", labels, folder),
        )
    print(f"predict {charting:.0f} s, evaluate {evaluating:.0f} s: {evaluating / charting:.2f} times as long")
    return int(evaluating > MOST * charting)


if __name__ == "__main__":
    sys.exit(main())
