"""A study's folder: its jobs, its current report, and each earlier report that this one replaced."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import remove_drafts, write_bytes
from treeprobe.tasks.reporting.markup import latex_table, page
from treeprobe.tasks.reporting.pages import Block, Grid, Picture
from treeprobe.tasks.reporting.results import Results
from treeprobe.tasks.running.storage import csv_text, sole_writer

_REPORT = ("report.html", "report.md", "results.json", "tables", "figures")
_MARK = ".treeprobe-study"


@dataclass(frozen=True)
class Report:
    title: str
    record: Mapping[str, Any]
    """What results.json holds."""
    blocks: Sequence[Block]
    tables: Mapping[str, str] = field(default_factory=dict)
    """The text of each CSV file, by its name."""


@contextmanager
def study_folder(folder: Path) -> Iterator[Path]:
    """Claim a folder for a study, and give the place for its jobs."""
    with sole_writer(folder):
        if not (folder / _MARK).exists():
            if taken := [name for name in (*_REPORT, "cells", "earlier") if (folder / name).exists()]:
                raise InputError(f"already holds a {taken[0]} that is no study's; choose another folder", folder)
            (folder / _MARK).touch()
        yield folder / "cells"


def csv_tables(record: Mapping[str, Any], *names: str) -> dict[str, str]:
    """A CSV file for each of these lists of rows that has any."""
    lists = {name: record[name] for name in names if record[name]}
    return {name: csv_text(list(rows[0]), (list(row.values()) for row in rows)) for name, rows in lists.items()}


def _json_text(record: Mapping[str, Any]) -> str:
    """With a row on each line, so that two versions can be compared."""
    dump = partial(json.dumps, ensure_ascii=False, allow_nan=False)

    def spelled(value: Any) -> str:
        return "[\n  " + ",\n  ".join(map(dump, value)) + "\n]" if isinstance(value, list) and value else dump(value)

    return "{\n" + ",\n".join(f"{dump(key)}: {spelled(value)}" for key, value in record.items()) + "\n}\n"


def write_report(folder: Path, report: Report) -> Results:
    """Write the pages with their tables and figures, and return the record with the paths of the reports.

    A report that differs from the new one moves to ``earlier/N``.
    """
    blocks = report.blocks
    written = {name: page(name, report.title, blocks) for name in ("report.html", "report.md")}
    written["results.json"] = _json_text(report.record)
    written |= {f"tables/{name}.csv": text for name, text in report.tables.items()}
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
    return Results({**report.record, "report": str(folder / "report.html"), "earlier_report": earlier and str(earlier)})
