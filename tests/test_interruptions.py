"""What is left when export or the set-up script is cut short."""

import os
import resource
import runpy
from pathlib import Path

import pytest

from dental.cli import main
from dental.labels.load import load_dataset

ROOT = Path(__file__).parents[1]


def test_export_onto_a_full_disk_keeps_the_earlier_model(demo, tmp_path, capsys):
    out, limits = tmp_path / "model.onnx", resource.getrlimit(resource.RLIMIT_FSIZE)
    out.write_bytes(b"earlier")
    image = load_dataset(demo[1]).records[0].image
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, limits[1]))
    try:
        status = main(["export", str(demo[0]), "--out", str(out), "--check-on", str(image)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1 and "cannot be written" in capsys.readouterr().err
    assert out.read_bytes() == b"earlier" and list(tmp_path.iterdir()) == [out]


def test_set_up_runs_again_only_after_an_interruption_or_a_change(tmp_path, monkeypatch):
    (tmp_path / "run").write_bytes((ROOT / "run").read_bytes())
    (tmp_path / "environment.yml").write_text("one")
    monkeypatch.setattr(os, "environ", {"DENTAL_BUILD": "cpu"})
    ensure, builds = runpy.run_path(str(tmp_path / "run"))["ensure_environment"], []

    def install(build):
        builds.append(build)
        if len(builds) == 1:
            raise KeyboardInterrupt

    ensure.__globals__["install"] = install
    with pytest.raises(KeyboardInterrupt):
        ensure()
    ensure()
    ensure()
    assert builds == ["cpu"] * 2
    (tmp_path / "environment.yml").write_text("two")
    ensure()
    os.environ["DENTAL_BUILD"] = "cuda"
    ensure()
    assert builds == ["cpu"] * 3 + ["cuda"]
