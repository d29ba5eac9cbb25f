"""Imports run one way."""

import re

import pytest

from tests.helpers import ROOT

LAYERS = [
    ["data"],
    ["nn"],
    ["evaluation"],
    ["targets"],
    ["training"],
    ["rage", "rg", "baselines"],
    ["reporting"],
    ["commands"],
    ["comparing"],
    ["cli"],
]
LEVEL = {package: level for level, packages in enumerate(LAYERS) for package in packages}


@pytest.mark.parametrize("package", list(LEVEL)[:-1])
def test_a_package_imports_only_from_lower_ones(package):
    text = "".join(file.read_text() for file in (ROOT / "rage_lightning" / package).rglob("*.py"))
    imported = set(re.findall(r"from rage_lightning\.(\w+)", text)) & LEVEL.keys() - {package}
    assert all(LEVEL[other] < LEVEL[package] for other in imported)
    assert package != "nn" or not re.search(r"(from|import) lightning", text)
