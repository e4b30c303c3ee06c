"""A study's sets, each read and parsed once and kept for all the jobs that use it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from treeprobe.graphs.io.files import StrPath, write_bytes
from treeprobe.models.devices import using_threads
from treeprobe.tasks.classification.study.jobs import ITEMS, Made
from treeprobe.tasks.labels.entries import Entry
from treeprobe.tasks.labels.parses import with_parses
from treeprobe.tasks.labels.readers import read_entries
from treeprobe.tasks.labels.settings import Settings
from treeprobe.tasks.labels.task import Labels
from treeprobe.tasks.running.steps import Job

_ENTRY = TypeAdapter(Entry)


def make_set(
    job: Job, source: Path, name: str, reading: dict[str, Any], graphs: list[str], parser: Path | None
) -> Made:
    """An entry keeps its line and its file's ``name`` for errors, but not the folder, so that the data can move."""
    settings = Settings(**reading)
    with using_threads(job.threads):
        entries = with_parses(read_entries(source, settings), graphs, parser, settings.language)
    with write_bytes(job.folder / ITEMS, overwrite=True) as stream:
        stream.writelines(_ENTRY.dump_json(replace(each, path=name), exclude_defaults=True) + b"\n" for each in entries)
    return {"items": len(entries), "skipped": {}}


def read_sets(files: Iterable[StrPath]) -> list[Entry]:
    return [_ENTRY.validate_json(line) for file in files for line in Path(file).read_bytes().splitlines()]


class StoredLabels(Labels):
    """The task over the files that ``make_set`` writes. Its runs are ordinary ones."""

    def entries(self, source: StrPath, settings: Settings, labelled: bool) -> list[Entry]:
        return read_sets([source])


STORED_LABELS = StoredLabels()
