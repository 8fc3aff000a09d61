"""Imports run one way, and the lower layers stay free of PyTorch."""

import ast
from pathlib import Path

import pytest

from dental.cli import TRAINING_PACKAGES

ROOT = Path(__file__).parents[1]
BASE = {"errors", "files", "machine", "anatomy", "imaging"}
LIGHT = {
    "anatomy": BASE,
    "imaging": BASE,
    "labels": BASE,
    "inference": BASE | {"labels"},
    "predict": BASE | {"labels", "inference"},
}
HEAVY = {
    "data": BASE | {"labels"},
    "modeling": BASE,
    "engine": BASE | {"labels", "inference", "data", "modeling", "configs"},
}
EXCEPTIONS = {"export.py": {"predict"}}  # Its check runs the exported model.


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", LIGHT | HEAVY)
def test_a_layer_imports_only_those_below_it(layer):
    paths = list((ROOT / "projects/dental" / layer).glob("*.py"))
    assert paths
    for path in paths:
        modules = list(imported(path))
        allowed = (LIGHT | HEAVY)[layer] | {layer} | EXCEPTIONS.get(path.name, set())
        assert {module[1] for module in modules if module[0] == "dental"} <= allowed, path
        assert layer in HEAVY or not {module[0] for module in modules} & TRAINING_PACKAGES, path
