"""The ``treeprobe`` command. Each command imports what it needs when it runs, so that --help is quick."""

import gc
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated

import typer

from treeprobe.graphs.errors import InputError, advising_on_memory
from treeprobe.tasks.commands import (
    agreement,
    benchmark,
    classify,
    contrasts,
    coreference,
    explaining,
    lm,
    models,
    study,
    surprisal,
    treebanks,
)
from treeprobe.tasks.commands.options import ManyValues, NoLostValues
from treeprobe.tasks.commands.terminal import note

app = typer.Typer(
    cls=NoLostValues, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(agreement.demo)
app.command()(treebanks.inspect)
app.command()(treebanks.draw)
app.command()(treebanks.parse)
app.command()(treebanks.fetch)
app.command()(models.encoders)
app.command(cls=ManyValues)(benchmark.bench)
app.add_typer(models.vectors, name="vectors")
agreement.app.command()(study.study)
agreement.app.command()(explaining.explain)
agreement.app.command()(explaining.yardstick)
app.add_typer(agreement.app, name="agreement")
app.add_typer(classify.app, name="classify")
lm.app.command()(contrasts.pairs)
lm.app.command(cls=ManyValues)(contrasts.contrast)
lm.app.command()(surprisal.surprisal)
lm.app.command()(surprisal.suite)
app.add_typer(lm.app, name="lm")
app.add_typer(coreference.app, name="coreference")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("treeprobe"))
        raise typer.Exit


@app.callback()
def _treeprobe(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Fast Tree-LSTMs, and experiments on what syntax a neural network knows."""


@contextmanager
def _flushing() -> Iterator[None]:
    """Finish writing the results now, since Python would report a failure at exit with a traceback."""
    try:
        yield
    finally:
        try:
            print(end="", flush=True)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if not isinstance(error, BrokenPipeError):  # a reader such as `head` is free to stop early
                raise InputError(f"cannot be written ({error.strerror})", "standard output") from None


def main(arguments: list[str] | None = None) -> None:
    """Run a command. What a user can put right is told in one line, without a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # for terminals that lack a word's characters
    gc.set_threshold(50_000)  # at the default 700, collecting takes a fifth of importing torch and loading items
    with warnings.catch_warnings():
        note_once = cache(note)  # a file that is read twice would warn twice
        warnings.showwarning = lambda message, *_, **__: note_once(f"warning: {message}")
        try:
            with advising_on_memory(), _flushing():
                app(arguments, prog_name="treeprobe")
        except (InputError, OSError) as error:
            note(str(error))
            sys.exit(1)


if __name__ == "__main__":
    main()
