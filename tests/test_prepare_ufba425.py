import importlib.util
from pathlib import Path

import numpy as np
import pytest

from dental.errors import DentalError
from dental.labels.load import load_dataset
from label_samples import HEIGHT, WIDTH, areas, encoded, picture, put

spec = importlib.util.spec_from_file_location(
    "ufba", Path(__file__).parents[1] / "datasets/prepare_ufba425.py"
)
ufba = importlib.util.module_from_spec(spec)
spec.loader.exec_module(ufba)


def test_the_lists_are_disjoint_and_hold_nothing_excluded():
    train, val = (set((ufba.LISTS / f"ufba425-{part}.txt").read_text().split()) for part in ("train", "val"))
    assert (len(train), len(val), len(train | val)) == (282, 55, 337)
    assert not any(name.startswith("cate6-") or name in ufba.COPIES for name in train | val)


def test_the_published_layout_becomes_registered_sets(tmp_path, monkeypatch):
    published = tmp_path / "repository" / "Dataset" / "bb_u_net_dataset"
    mask = np.zeros((HEIGHT, WIDTH), np.int32)
    mask[10:40, 20:30] = 17
    for n, name in enumerate(["cate3-00003", "cate4-00101", "cate4-00107", "cate6-00003", "cate9-99999"]):
        put(published / "panoramic_x_rays" / f"{name}.jpg", encoded(picture(n), "JPEG"))
        for tooth, pixels in (("46", mask), ("47", mask * 0), ("background", mask)):
            put(published / "labels" / "cate - export" / f"{name}_{tooth}.ome.tiff", encoded(pixels, "TIFF"))
    with pytest.raises(DentalError, match="lacks the image or masks of cate1-00002"):
        ufba.prepare(tmp_path / "repository", tmp_path / "ufba425", partial=False)
    ufba.prepare(tmp_path / "repository", tmp_path / "ufba425", partial=True)
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    for part, name in (("train", "cate3-00003"), ("val", "cate4-00101"), ("test", "cate9-99999")):
        (record,) = load_dataset(f"ufba425_{part}").records
        assert (record.name, areas(record), record.read().width) == (f"{name}.jpg", [("46", 300)], WIDTH)
    assert (tmp_path / "ufba425" / "mixed-dentition" / "cate6-00003.jpg").is_file()
