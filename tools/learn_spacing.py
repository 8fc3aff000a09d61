"""Learn the prior on the spacing of teeth from numbered panoramics. Their pictures are not needed.

python tools/learn_spacing.py ufba425_train AKUDENTAL/ --out projects/dental/models/spacing.json
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np

from dental.anatomy.notation import LOWER, PERMANENT, UPPER
from dental.anatomy.spacing import UNSEEN, mouth_width, pair_kind, usual_distance
from dental.files import write_json
from dental.labels.audit.quadrants import renumber
from dental.labels.dataset import Record
from dental.labels.load import load_dataset


def learn(records: Iterable[Record]) -> dict[str, tuple[float, float, int]]:
    """For each kind of pair: the median and spread of its distance beyond the usual one, and its count."""
    seen = defaultdict(list)
    for record in records:
        if teeth := {a.name: a.box for a in record.annotations if a.name in PERMANENT}:
            unit = mouth_width(list(teeth), np.array(list(teeth.values())))
            x = {number: (box[0] + box[2]) / 2 / unit for number, box in teeth.items()}
            for row in (UPPER, LOWER):
                for a, b in pairwise(number for number in row if number in teeth):
                    seen[pair_kind(a, b)].append(x[b] - x[a] - usual_distance(a, b))
    table = {}
    for kind, values in sorted(seen.items()):
        low, middle, high = np.percentile(values, (16, 50, 84)).tolist()
        spread = max((high - low) / 2, UNSEEN[1] / len(values) ** 0.5)
        table[kind] = round(middle, 4), round(spread, 4), len(values)
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labels", nargs="+", help="swapped quadrants are put right")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    datasets = list(map(load_dataset, args.labels))
    for dataset in datasets:
        renumber(dataset)
    write_json(args.out, learn(record for dataset in datasets for record in dataset.records))
