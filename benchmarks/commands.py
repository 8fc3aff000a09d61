"""Time and peak memory of the commands, each from a cold start, on small and ten times larger inputs.

./run python benchmarks/commands.py [--images FOLDER]

Prediction repeats the full-size panoramics in FOLDER, or else phantoms. The rest use phantoms.
"""

import argparse
import itertools
import shutil
import tempfile
from pathlib import Path

from check import measure
from speed import phantom_files

from dental.data.phantoms import write_phantoms
from dental.imaging.read import find_radiographs


def dental(title: str, *arguments: str | Path) -> None:
    measure(title, "-m", "dental", *arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--images", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        images = find_radiographs(args.images) if args.images else phantom_files(folder)
        for count in (1, 100, 1000):
            (inputs := folder / f"in{count}").mkdir()
            for n, image in zip(range(count), itertools.cycle(images)):
                shutil.copy(image, inputs / f"{n}{image.suffix}")
            dental(f"predict, {count}", "predict", inputs, "--out", folder / f"out{count}")
        small, large = (write_phantoms(folder / f"set{count}", count, count) for count in (25, 250))
        train = "train", "--config-file=fast/finetune", f"train.output_dir={folder / 'run'}"
        dental("train, one step", *train, f"data.train={small}", "train.max_iter=1")
        dental("export", "export", folder / "run", "--out", folder / "model.onnx")
        for count, labels in ((25, small), (250, large)):
            dental(f"split, {count}", "split", labels, "--out", folder / f"split{count}")
            dental(f"train --eval-only, {count}", *train, "--eval-only", f"data.val={labels}")


if __name__ == "__main__":
    main()
