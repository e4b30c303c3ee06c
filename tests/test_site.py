"""The documentation site builds without a warning, is complete, and needs no network."""

import json
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest
from command_lines import COMMANDS
from mkdocs.commands.build import build
from mkdocs.config import load_config

from treeprobe import tasks

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_site_has_every_page_command_and_name_and_needs_no_network(tmp_path):
    build(load_config(str(ROOT / "docs/site/mkdocs.yml"), site_dir=str(tmp_path)))  # strict: a broken link is an error
    pages = {path.relative_to(tmp_path).as_posix(): path.read_text("utf-8") for path in tmp_path.rglob("*.html")}

    navigation = re.findall(r'href="([^"]+)" class="md-nav__link', pages["index.html"])
    assert {f"docs/{page.stem}.html" for page in (ROOT / "docs").glob("*.md")} <= set(navigation)

    def headings(name):
        return set(re.findall(r"<h[23] [^>]*>([^<]+)", pages[f"reference/{name}.html"]))

    assert {f"treeprobe {heading}" for heading in headings("commands")} == set(COMMANDS) - {"treeprobe"}
    for package in ["graphs", "models", *(f"tasks.{name}" for name in tasks.__all__)]:
        assert headings(f"treeprobe.{package}") == set(import_module(f"treeprobe.{package}").__all__)

    indexed = json.loads((tmp_path / "search/search_index.json").read_text("utf-8"))["docs"]
    assert {entry["location"].partition("/")[0] for entry in indexed} >= {"docs", "reference"}
    assert [entry["location"] for entry in indexed if entry["location"].startswith("artifacts/")] == []

    remote = r'<(?:script|link|img)[^>]* (?:src|href)="(?:https?:)?//'
    assert [name for name, page in pages.items() if re.search(remote, page)] == []


def test_the_python_reference_shows_no_internals_of_types_or_markup():
    reference = runpy.run_path(str(ROOT / "docs/site/reference.py"))
    paragraphs = [text for name in reference["PACKAGES"] for text in reference["package_page"](import_module(name))]
    assert any("rows: ArrayLike | torch.Tensor | None = None" in text for text in paragraphs)
    assert [text for text in paragraphs if re.search(r"_SupportsArray|NoneType|Annotated|::$|extra\\_repr", text)] == []


def test_every_exported_name_has_a_docstring():
    reference = runpy.run_path(str(ROOT / "docs/site/reference.py"))
    names = [(package, name) for package in map(import_module, reference["PACKAGES"]) for name in package.__all__]
    assert len(names) > 100
    assert [name for package, name in names if not reference["docstring"](package, name)] == []
