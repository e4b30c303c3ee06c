"""A study's folder: its cells, its current report, and each earlier report that this one replaced."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import remove_drafts, write_bytes
from treeprobe.tasks.reporting.markup import html_page, latex_table, markdown_page
from treeprobe.tasks.reporting.pages import Block, Grid, Picture
from treeprobe.tasks.running.steps import Outcome
from treeprobe.tasks.running.storage import csv_text, sole_writer

_REPORT = ("report.html", "report.md", "results.json", "tables", "figures")
_MARK = ".treeprobe-study"


@contextmanager
def study_folder(folder: Path) -> Iterator[Path]:
    """Claim a folder for a study, and give the place for its cells."""
    with sole_writer(folder):
        if not (folder / _MARK).exists():
            if taken := [name for name in (*_REPORT, "cells", "earlier") if (folder / name).exists()]:
                raise InputError(f"already holds a {taken[0]} that is no study's; choose another folder", folder)
            (folder / _MARK).touch()
        yield folder / "cells"


def record_files(record: Mapping[str, Any], tables: Sequence[str]) -> dict[str, str]:
    """results.json, with a row on each line, and a CSV file for each of its lists of rows named in ``tables``."""

    def spelled(value: Any) -> str:
        if isinstance(value, list) and value:
            return (
                "[\n" + ",\n".join(f"  {json.dumps(row, ensure_ascii=False, allow_nan=False)}" for row in value) + "\n]"
            )
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    entries = (f"{json.dumps(key)}: {spelled(value)}" for key, value in record.items())
    files = {"results.json": "{\n" + ",\n".join(entries) + "\n}\n"}
    for name in tables:
        if rows := record[name]:
            files[f"tables/{name}.csv"] = csv_text(list(rows[0]), (list(row.values()) for row in rows))
    return files


def write_report(folder: Path, title: str, blocks: Sequence[Block], texts: Mapping[str, str]) -> Path | None:
    """Write the pages with their tables and figures, and ``texts``: results.json, and more files under tables/.

    A report that differs from the new one moves to ``earlier/N``, which is returned.
    """
    written = {"report.html": html_page(title, blocks), "report.md": markdown_page(title, blocks), **texts}
    written |= {f"tables/{block.name}.tex": latex_table(block) for block in blocks if isinstance(block, Grid)}
    files = {folder / name: text.encode() for name, text in written.items()}
    for block in blocks:
        if isinstance(block, Picture):
            files |= {folder / "figures" / f"{block.name}.{kind}": content for kind, content in block.files.items()}

    parts = [folder / name for name in _REPORT if (folder / name).exists()]
    present = [path for part in parts for path in (part.glob("[!.]*") if part.is_dir() else [part])]
    earlier = None
    if any(path not in files or path.read_bytes() != files[path] for path in present):
        earlier = next(path for number in count(1) if not (path := folder / "earlier" / str(number)).exists())
        earlier.mkdir(parents=True)
        for part in parts:
            part.rename(earlier / part.name)
    for path, content in files.items():
        remove_drafts(path)
        if not path.exists():
            with write_bytes(path) as stream:
                stream.write(content)
    return earlier


def whereabouts(folder: Path, earlier: Path | None, outcome: Outcome) -> dict[str, Any]:
    """What a study returns beside its results: where its reports are, and how many cells it ran."""
    cells = {"ran": outcome.ran, "finished": len({done.folder for done in outcome.finished.values()})}
    return {"report": str(folder / "report.html"), "earlier_report": earlier and str(earlier), "cells": cells}
