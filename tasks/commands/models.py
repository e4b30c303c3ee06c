"""Commands for word vectors and encoders."""

import json
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit

from treeprobe.tasks.commands.help import (
    HARDWARE,
    MODEL,
    OUTPUT,
    TRAINING,
    App,
    option,
    switch,
)
from treeprobe.tasks.commands.options import EncoderOptions, Json, Layout, Overwrite
from treeprobe.tasks.commands.terminal import note, show
from treeprobe.tasks.reporting.tables import table

vectors = App(
    help="""Check or train word vectors.

    Examples:
        treeprobe vectors train articles.txt --out vectors.txt
        treeprobe vectors inspect vectors.txt
    """
)


@vectors.command("inspect")
def inspect_vectors(
    file: Annotated[Path, Argument(help="Check this GloVe, word2vec or fastText file, which may be text or binary.")],
    as_json: Json = False,
) -> None:
    """Check a file of word vectors, and count its words and dimensions.

    Examples:
        treeprobe vectors inspect data/glove/glove.6B.100d.txt
    """
    from treeprobe.models.words.vectors import read_vectors

    found = read_vectors(file)
    (words, width), repeats = found.table.shape, found.duplicates
    result = {"words": words, "width": width, "duplicates": repeats, "wordless": found.wordless}
    skipped = f"rows skipped: {repeats:,} for repeating a word, {found.wordless:,} for a blank word"
    show(result, as_json, f"{words:,} words of width {width}; {skipped}")


@vectors.command("train")
def train_vectors(
    text: Annotated[
        list[Path], Argument(help="Learn from these files of raw text, or from the words of these CoNLL-U files.")
    ],
    out: Annotated[Path, option(OUTPUT, "FILE", "Write the vectors to this file, in word2vec's text format.")],
    width: Annotated[int, option(TRAINING, "N", "Give each vector this many dimensions.", min=1, max=8192)] = 100,
    window: Annotated[
        int, option(TRAINING, "N", "Use this many words on each side of a word as its context.", min=1, max=100)
    ] = 2,
    epochs: Annotated[int, option(TRAINING, "N", "Make this many passes over the text.", min=1)] = 3,
    min_count: Annotated[
        int | None,
        option(
            TRAINING,
            "N",
            "Leave out words that occur fewer times than this.",
            default="5, or 1 for a text of under a million words",
            min=1,
        ),
    ] = None,
    seed: Annotated[int, option(TRAINING, "S", "Seed the initial vectors and the sampling.", min=0, max=2**32 - 1)] = 0,
    threads: Annotated[
        int,
        option(
            HARDWARE,
            "N",
            "Use this many CPU threads. More are faster, but only 1 gives the same vectors every time.",
            min=1,
            max=1024,
        ),
    ] = 1,
    layout: Layout = "paragraphs",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train word2vec vectors on your own text.

    The words are put in lower case. Use the vectors with `treeprobe agreement train --vectors FILE`. This needs
    pip install ".[vectors]".

    Examples:
        treeprobe vectors train data/wikipedia/articles.txt.xz --out vectors.txt
    """
    from treeprobe.graphs.io.files import check_output
    from treeprobe.models import train_vectors, write_vectors

    check_output(out, overwrite)
    trained = train_vectors(
        text, width=width, window=window, epochs=epochs, min_count=min_count, seed=seed, threads=threads,
        layout=layout, report=note,
    )  # fmt: skip
    write_vectors(trained, out, overwrite)
    words = len(trained.words)
    show({"words": words, "width": width}, as_json, f"wrote {words:,} words of width {width} to {out}")


def encoders(
    more: Annotated[
        list[str] | None,
        Argument(
            metavar="ENCODER",
            help="Add your own encoders to the list, each as FILE.py:CLASS. With --check, name the encoders to test.",
        ),
    ] = None,
    check: Annotated[
        bool,
        switch(
            MODEL,
            "--check",
            "Test the named encoders for correct shapes, batching, padding, gradients and saving, and that they "
            "cannot see the masked verb.",
        ),
    ] = False,
    options: EncoderOptions = None,
    as_json: Json = False,
) -> None:
    """List the sentence encoders, or test one of your own.

    An encoder is the network that turns a sentence into a vector, such as an LSTM or a Tree-LSTM. The list shows the
    parses that each one needs, its options, and its number of parameters at the default sizes.

    Your own encoder is a subclass of treeprobe.models.Encoder. To use a TreeCell of your own, name the encoder that
    runs it; docs/cells.md has an example.

    Examples:
        treeprobe encoders
        treeprobe encoders --check mine.py:Deep
    """
    from treeprobe.models.encoders import describe_encoders

    if (check and not more) or (options and not check):
        raise BadParameter("write: treeprobe encoders --check ENCODER [--option NAME=VALUE]")
    if check:
        return _check(more or [], options or [], as_json)
    entries = describe_encoders(more or ())
    return show(entries, as_json, *(line for entry in entries for line in _described(entry)))


def _described(entry: Mapping[str, Any]) -> Iterator[str]:
    """An encoder's name and needs, and indented under them its description and options."""
    graphs = [f"a labelled {kind} tree" if entry["labelled"] else f"a {kind} tree" for kind in entry["graphs"]]
    needs = " and ".join(graphs) or "no parse"
    options = " ".join(f"{name}={json.dumps(value)}" for name, value in entry["options"].items()) or "none"
    yield f"{entry['name']} (needs {needs})"
    for text in (entry["description"], f"Parameters: {entry['parameters']:,}. Options: {options}"):
        yield from textwrap.wrap(text, 80, initial_indent="    ", subsequent_indent="    ")


def _check(names: list[str], options: list[str], as_json: bool) -> None:
    from treeprobe.models.encoders.options import parse_options
    from treeprobe.tasks.agreement import check_encoder

    found = {name: check_encoder(name, parse_options(options)) for name in names}
    entries = [{"name": name, "faults": faults} for name, faults in found.items()]
    rows = [(name, check, fault) for name, faults in found.items() for check, fault in faults.items()]
    show(entries, as_json, *table(("encoder", "check", "outcome"), [(*row[:2], row[2] or "passes") for row in rows], 3))
    if any(fault for *_, fault in rows):
        raise Exit(1)
