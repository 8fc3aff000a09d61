"""Imports run one way, and the lower layers stay free of PyTorch."""

import ast
from pathlib import Path

import pytest

from dental.cli import TRAINING_PACKAGES

ROOT = Path(__file__).parents[1]
BASE = {"errors", "files", "locations", "machine", "configs"}
LIGHT = [
    "imaging",
    "anatomy",
    "labels",
    "charting",
    "scoring",
    "reporting",
    "outputs",
    "predict",
    "review",
    "comparison",
]
LAYERS = [*LIGHT, "data", "modeling", "evaluation", "engine", "export", "studies"]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_before_it(layer):
    paths = list((ROOT / "projects/dental" / layer).rglob("*.py"))
    assert paths
    for path in paths:
        modules = list(imported(path))
        allowed = BASE.union(LAYERS[: LAYERS.index(layer) + 1])
        assert {module[1] for module in modules if module[0] == "dental"} <= allowed, path
        assert layer not in LIGHT or not {module[0] for module in modules} & TRAINING_PACKAGES, path
