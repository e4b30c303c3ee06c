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
from treeprobe.tasks.commands.help import App
from treeprobe.tasks.commands.options import ManyValues, NoLostValues
from treeprobe.tasks.commands.terminal import note

_START, _DATA, _MODELS, _EXPERIMENTS = "Start here", "Treebanks and other data", "Models", "Experiments"

app = App(cls=NoLostValues, pretty_exceptions_enable=False)
app.command(rich_help_panel=_START)(agreement.demo)
app.command(rich_help_panel=_DATA)(treebanks.fetch)
app.command(rich_help_panel=_DATA)(treebanks.parse)
app.command(rich_help_panel=_DATA)(treebanks.inspect)
app.command(rich_help_panel=_DATA)(treebanks.draw)
app.command(rich_help_panel=_MODELS)(models.encoders)
app.command(cls=ManyValues, rich_help_panel=_MODELS)(benchmark.bench)
app.add_typer(models.vectors, name="vectors", rich_help_panel=_MODELS)
agreement.app.command(rich_help_panel=agreement.TESTING)(study.study)
agreement.app.command(rich_help_panel=agreement.EXPLAINING)(explaining.explain)
agreement.app.command(rich_help_panel=agreement.EXPLAINING)(explaining.yardstick)
app.add_typer(agreement.app, name="agreement", rich_help_panel=_EXPERIMENTS)
app.add_typer(classify.app, name="classify", rich_help_panel=_EXPERIMENTS)
lm.app.command(rich_help_panel=lm.SCORE)(surprisal.surprisal)
lm.app.command(rich_help_panel=lm.TEST)(contrasts.pairs)
lm.app.command(cls=ManyValues, rich_help_panel=lm.TEST)(contrasts.contrast)
lm.app.command(rich_help_panel=lm.TEST)(surprisal.suite)
app.add_typer(lm.app, name="lm", rich_help_panel=_EXPERIMENTS)
app.add_typer(coreference.app, name="coreference", rich_help_panel=_EXPERIMENTS)


def _show_version(ctx: typer.Context, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        from importlib.metadata import version

        print(version("treeprobe"))
        raise typer.Exit


@app.callback()
def _treeprobe(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Fast Tree-LSTMs, and experiments on what syntax a neural network knows.

    Add --help to any command for its options and examples. In those, data/ is a folder that `treeprobe fetch` has
    filled, and artifacts/ is in treeprobe's source folder.

    Examples:
        treeprobe demo
        treeprobe agreement train --help
    """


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
