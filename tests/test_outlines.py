"""datasets/: outlines derived for known findings, on phantoms whose true outlines are exact."""

import json

import numpy as np
import outline_panoramics
import outlines
import pytest

from dental.anatomy.attachment import teeth_under
from dental.anatomy.classes import DIRECT, IMPLANT, INDIRECT, PONTIC, ROOT_CANAL, is_tooth
from dental.anatomy.notation import UPPER
from dental.data.phantoms import draw_phantom, write_phantoms
from dental.imaging.masks import Patch
from dental.labels.load import load_dataset


def dice(a, b):
    return 2 * a.overlap(b) / (a.area + b.area)


@pytest.mark.parametrize(("kind", "least"), [(DIRECT, 0.8), (INDIRECT, 0.8), (ROOT_CANAL, 0.6)])
def test_an_outline_within_a_known_tooth_matches_the_true_one(kind, least):
    scores = []
    for seed in range(4):
        pixels, objects = draw_phantom(np.random.default_rng(seed), outlines.SIZE)
        teeth = [(name, mask) for name, mask in objects if is_tooth(name)]
        for truth in (mask for name, mask in objects if name == kind):
            number, tooth = teeth[teeth_under(truth, [mask for _, mask in teeth])[0]]
            found = outlines.on_tooth(pixels.astype(np.float32) / 255, tooth, number in UPPER, [kind])
            scores.append(dice(found[kind], truth) if found else 0)
    assert len(scores) > 3 and np.median(scores) > least


def test_a_tooth_without_any_edge_gets_no_outline():
    flat, tooth = np.full(outlines.SIZE[::-1], 0.5, np.float32), Patch(700, 400, np.ones((150, 60), bool))
    for kinds in ([DIRECT, ROOT_CANAL], [INDIRECT]):
        assert outlines.on_tooth(flat, tooth, False, kinds) == {}
    assert outlines.at_point(flat, IMPLANT, 730, 480, 30) is None


def test_a_point_grows_to_its_fixture_or_its_share_of_a_bridge():
    picture = np.full(outlines.SIZE[::-1], 0.3, np.float32)
    picture[460:530, 718:742] = picture[200:236, 300:520] = 0.9
    np.testing.assert_allclose(
        outlines.at_point(picture, IMPLANT, 730, 495, 30).box, (718, 460, 742, 530), atol=2
    )
    np.testing.assert_allclose(
        outlines.at_point(picture, PONTIC, 400, 218, 20).box, (380, 200, 420, 236), atol=2
    )


def test_readings_become_outlined_sets(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    own = load_dataset(write_phantoms(tmp_path / "ufba425/train", 1, 0, (1024, 512))).records[0]
    others = load_dataset(write_phantoms(tmp_path / "clinic/all", 2, 1, (1024, 512))).records

    def reading(record, **more):
        teeth = [a for a in record.annotations if is_tooth(a.name)]
        crowns = [Patch.from_rle(record.rle(a)) for a in record.annotations if a.name == INDIRECT]
        crowned = {
            n for crown in crowns for n in teeth_under(crown, [Patch.from_rle(record.rle(t)) for t in teeth])
        }
        listed = [
            dict(
                box=np.divide(t.box, (1024, 512) * 2).tolist(), number=t.name, has=[INDIRECT] * (n in crowned)
            )
            for n, t in enumerate(teeth)
        ]
        return dict(file=record.image.relative_to(tmp_path).as_posix(), teeth=listed, **more)

    pictures = [
        reading(own),
        reading(others[0], pontics=[[0.1, 0.1]]),
        reading(others[1], other=["primary teeth"]),
    ]
    (readings := tmp_path / "readings.json").write_text(json.dumps({"pictures": pictures}))
    assert outline_panoramics.main([f"--readings={readings}", f"--out={tmp_path / 'out'}"]) == 0
    (ufba,), (clinic,) = (load_dataset(tmp_path / f"out/{name}.json").records for name in ("ufba", "gaps"))
    assert [a.segmentation for a in ufba.annotations if is_tooth(a.name)] == [
        a.segmentation for a in own.annotations if is_tooth(a.name)
    ]
    assert {a.name for a in clinic.annotations if not is_tooth(a.name)} == {INDIRECT, PONTIC}
    assert np.mean([a.outlined for a in clinic.annotations]) > 0.8
    assert [path.name for path in (tmp_path / "out/children").iterdir()] == [others[1].image.name]
