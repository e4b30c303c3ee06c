"""Results on stdout and progress on stderr. Users' text is never read as markup or as control codes."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from treeprobe.graphs.errors import printable
from treeprobe.graphs.progress import listening

_LOG_SECONDS = 10


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def note_bounds(*conventions: Any) -> None:
    """Say, once for each size of beam, what the scores of any models that search for parses are."""
    if searching := [each for each in conventions if "beam" in each]:
        from treeprobe.models.language.scoring import bounds_note

        for line in dict.fromkeys(map(bounds_note, searching)):
            note(f"note: {line}")


def show(result: Any, as_json: bool, *lines: str) -> None:
    """Print a result as JSON, or else the lines that say it to a person."""
    print(json.dumps(result, allow_nan=False) if as_json else "\n".join(map(printable, lines)))


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Gives ``update(text, done, total)``: a bar on a terminal, and a line every ten seconds in a log."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    live = sys.stderr.isatty()
    columns = BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False)
    task, due = bar.add_task("loading", total=None), 0.0

    def update(text: str, done: int, total: int) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + (0.2 if live else _LOG_SECONDS)
            if live:
                bar.update(task, description=printable(text), completed=done, total=total or None, refresh=True)
            else:
                note(f"{text} ({done:,} of {total:,})" if total else text)

    with bar if live else nullcontext(), listening(update):
        yield update
