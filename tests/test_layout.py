import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["graphs", "models", "tasks"]
SOURCES = [path.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("*.py")]


def imports(path):
    for node in ast.walk(ast.parse((ROOT / path).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def test_every_folder_of_source_is_packaged():
    listed = re.search(r"^packages = \[(.*?)\]", (ROOT / "pyproject.toml").read_text(), re.DOTALL | re.MULTILINE)[1]
    assert set(re.findall(r'"(.+?)"', listed)) == {
        "treeprobe",
        *(".".join(("treeprobe", *p.parent.parts)) for p in SOURCES),
    }


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    later = tuple(f"treeprobe.{name}" for name in [*LAYERS, "cli"][LAYERS.index(layer) + 1 :])
    assert [(p, name) for p in SOURCES if p.parts[0] == layer for name in imports(p) if name.startswith(later)] == []


TASK_ORDER = [
    "reporting", "running", "fetching", "parsing", "language", "probing", "classification", "benchmark", "agreement",
    "labels", "coreference", "commands",
]  # fmt: skip
"""A folder imports only from those before it."""


def folders_imported(path):
    """``from treeprobe.tasks import agreement`` counts too."""
    text = (ROOT / path).read_text("utf-8")
    return set(re.findall(r"^ *(?:from|import) treeprobe\.tasks(?:\.| import )(\w+)", text, re.MULTILINE))


def test_imports_run_one_way_inside_tasks():
    rank = {folder: number for number, folder in enumerate(TASK_ORDER)}
    sources = [path for path in SOURCES if path.parts[0] == "tasks" and len(path.parts) > 2]
    imported = {(path, folder) for path in sources for folder in folders_imported(path) if folder != path.parts[1]}
    backwards = {(path.as_posix(), folder) for path, folder in imported if rank[folder] > rank[path.parts[1]]}
    # The first reads item files, and the second keeps released names in their package.
    assert backwards == {("tasks/benchmark/workload.py", "agreement"), ("tasks/language/pairs.py", "probing")}
    experiments = {"agreement", "labels", "coreference"}
    assert [(path, folder) for path, folder in imported if {path.parts[1], folder} <= experiments] == []


def test_one_module_imports_dgl():
    assert [p.name for p in SOURCES if any(name.split(".")[0] == "dgl" for name in imports(p))] == ["dgl_graphs.py"]
