"""Each folder of the checker imports only from those above it."""

import ast

import pytest

from workspace import ROOT

ORDER = [
    "arithmetic",
    "standard",
    "cases",
    "loading",
    "calling",
    "rehearsing",
    "recording",
    "judging",
    "diagnosis",
    "watching",
    "recognition",
    "running",
    "views",
]
CHECKER = ROOT / "conformance" / "rnnspec"


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", ORDER)
def test_imports_lead_upwards(folder):
    allowed = tuple(f"rnnspec.{each}." for each in ORDER[: ORDER.index(folder) + 1])
    imports = [(path.name, name) for path in (CHECKER / folder).glob("*.py") for name in imported_by(path)]
    assert [each for each in imports if each[1].startswith("rnnspec.") and not each[1].startswith(allowed)] == []


def test_every_folder_has_its_place():
    assert {path.parent.name for path in CHECKER.glob("*/*.py")} == set(ORDER)
