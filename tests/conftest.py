import os
import shutil
from pathlib import Path

import pytest

from dental.cli import main
from dental.data.phantoms import write_phantoms

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def private_state(tmp_path_factory):
    """Keeps the notes of `dental.locations` out of the user's own home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def phantom_labels(tmp_path_factory):
    """COCO files of a few small phantoms: (train, val)."""
    folder = tmp_path_factory.mktemp("phantoms")
    return write_phantoms(folder / "train", 6, 0, (256, 128)), write_phantoms(
        folder / "val", 3, 1, (256, 128)
    )


@pytest.fixture
def quick(phantom_labels, tmp_path):
    """Arguments of `dental train` for a model that takes a step in milliseconds and learns nothing."""
    return [
        "--config-file=fast/panoramic",
        f"data.train={phantom_labels[0]}",
        f"train.output_dir={tmp_path / 'run'}",
        "model.backbone.bottom_up.name=test_convnext",
        "model.backbone.out_channels=16",
        "model.roi_heads.width=24",
        "model.roi_heads.layers=1",
        "model.roi_heads.mask_head.width=8",
        "data.size=[128,96]",
        "data.batch_size=2",
        "train.pretrained=false",
        "train.cpu_processes=1",
        "train.evaluations=1",
        "train.device=cpu",
        "train.max_iter=2",
    ]


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The finished run of configs/demo.py, unchanged: (run folder, its validation labels)."""
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main(["train", "--config-file", str(ROOT / "configs/demo.py")]) == 0
        assert main(["export", "output/demo", "--out", "demo.onnx"]) == 0
    return folder / "output/demo", next(folder.glob("output/phantoms/seed1-*.json"))


@pytest.fixture(scope="session")
def demo_model(demo):
    return demo[0].parents[1] / "demo.onnx"


@pytest.fixture
def demo_copy(demo, tmp_path):
    """The demo's run folder, for a test to change."""
    return shutil.copytree(demo[0], tmp_path / "demo")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium and os.environ.get("CI") != "true":
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def legible(monkeypatch):
    """Checks each plot as it is saved: a column wide, no small text, none cut off and none on another.

    Gives the names of those that passed.
    """
    from matplotlib.text import Text

    from dental.reporting import style

    passed, drawn = set(), []
    monkeypatch.setattr(
        Text, "draw", lambda text, renderer, draw=Text.draw: drawn.append(text) or draw(text, renderer)
    )

    def check(path, real=style.replacing):
        if path.suffix == ".pdf":  # The PNG has just been drawn.
            texts = [text for text in dict.fromkeys(drawn) if text.get_visible() and text.get_text().strip()]
            page = texts[0].figure.bbox
            assert page.width / texts[0].figure.dpi <= 3.5 and min(text.get_size() for text in texts) >= 6
            texts[0].figure.draw_without_rendering()
            texts = [
                text for text in dict.fromkeys(drawn[-1 - drawn[::-1].index(texts[0]) :]) if text in texts
            ]
            boxes = [(text.get_text(), text.get_window_extent().padded(-1)) for text in texts]
            for n, (words, box) in enumerate(boxes):
                assert page.contains(*box.p0) and page.contains(*box.p1), (path.name, words)
                assert not [other for other, place in boxes[:n] if box.overlaps(place)], (path.name, words)
            passed.add(path.stem)
        drawn.clear()
        return real(path)

    monkeypatch.setattr(style, "replacing", check)
    return passed
