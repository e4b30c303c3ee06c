"""MkDocs hooks that make the site from the repository's own Markdown.

Every file keeps its path, so the same relative links work in the repository and on the site. The README is the home
page, and its tables under "Manual" are the navigation. A page of results that they lack is added to it.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]


def on_config(config: MkDocsConfig) -> None:
    manual = (ROOT / "README.md").read_text("utf-8").partition("\n## Manual\n")[2]
    sections: dict[str, list[dict[str, str] | str]] = {}
    for section in manual.split("\n### ")[1:]:
        rows = re.findall(r"^\| \[(.+?)\]\((.+?)\)", section, re.MULTILINE)
        sections[section.splitlines()[0]] = [{title: path} for title, path in rows]
    pages = [f"docs/{page.name}" for page in sorted((ROOT / "docs").glob("*-results.md"))]
    sections["Results"] += [page for page in pages if f"]({page})" not in manual]
    config.nav = [{"Overview": "README.md"}, *({title: entries} for title, entries in sections.items())]


def _linked(page: Path) -> list[Path]:
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    return [Path(os.path.normpath(page.parent / target)) for target in targets]


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add the manual's pages and whatever they link to, such as a report, and then that report's figures."""
    pending, seen = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")], set()
    while pending:
        path = pending.pop()
        if path not in seen and path.is_file():
            seen.add(path)
            files.append(File(path.relative_to(ROOT).as_posix(), str(ROOT), config.site_dir, config.use_directory_urls))
            pending += _linked(path) if path.suffix == ".md" else []


def on_page_content(html: str, page: Page, **_: object) -> None:
    """Keep the stored reports out of the search, where their repeated headings would bury the manual's pages."""
    if page.file.src_uri.startswith("artifacts/"):
        page.meta["search"] = {"exclude": True}


def on_page_markdown(markdown: str, **_: object) -> str:
    """In a table, GitHub needs a backslash before a bar even in code, where Python-Markdown would print it."""

    def unescaped(row: re.Match[str]) -> str:
        return re.sub(r"`[^`]*`", lambda code: code[0].replace(r"\|", "|"), row[0])

    return re.sub(r"^\|.*", unescaped, markdown, flags=re.MULTILINE)
