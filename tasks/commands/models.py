"""Commands for word vectors and encoders."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

from treeprobe.tasks.commands.options import EncoderOptions, Json, Layout, Overwrite
from treeprobe.tasks.commands.terminal import note, show
from treeprobe.tasks.reporting.tables import table

vectors = Typer(no_args_is_help=True, help="Check or train word vectors.")


@vectors.command("inspect")
def inspect_vectors(
    file: Annotated[Path, Argument(help="Vectors from GloVe, word2vec or fastText, as text or binary.")],
    as_json: Json = False,
) -> None:
    """Check a vector file, and give its size."""
    from treeprobe.models.words.vectors import read_vectors

    found = read_vectors(file)
    (words, width), repeats = found.table.shape, found.duplicates
    result = {"words": words, "width": width, "duplicates": repeats, "wordless": found.wordless}
    skipped = f"rows skipped: {repeats:,} for repeating a word, {found.wordless:,} for a blank word"
    show(result, as_json, f"{words:,} words of width {width}; {skipped}")


@vectors.command("train")
def train_vectors(
    text: Annotated[list[Path], Argument(help="Raw text, or CoNLL-U files whose words are read.")],
    out: Annotated[Path, Option(metavar="FILE", help="The word2vec text file to write.")],
    width: Annotated[int, Option(min=1, max=8192, metavar="N", help="Values in a vector.")] = 100,
    window: Annotated[int, Option(min=1, max=100, metavar="N", help="Context words on each side.")] = 2,
    epochs: Annotated[int, Option(min=1, metavar="N", help="Passes over the text.")] = 3,
    min_count: Annotated[
        int | None, Option(min=1, metavar="N", help="Drop rarer words. [default: 5, or 1 under a million words]")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, metavar="S", help="The random seed.")] = 0,
    threads: Annotated[int, Option(min=1, max=1024, metavar="N", help="More is faster; only 1 repeats exactly.")] = 1,
    layout: Layout = "paragraphs",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train lower-cased word2vec vectors."""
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
    more: Annotated[list[str] | None, Argument(metavar="[ENCODER]...", help="Your own too: FILE.py:CLASS.")] = None,
    check: Annotated[bool, Option("--check", help="Hold the named encoders to the contract instead.")] = False,
    options: EncoderOptions = None,
    as_json: Json = False,
) -> None:
    """List the encoders, with what they need, their options and their size at the default widths."""
    from treeprobe.models.encoders import describe_encoders

    if (check and not more) or (options and not check):
        raise BadParameter("write: treeprobe encoders --check ENCODER [--option NAME=VALUE]")
    if check:
        return _check(more or [], options or [], as_json)
    entries = describe_encoders(more or ())
    rows = [
        (
            entry["name"],
            " and ".join(entry["graphs"]) + ", labelled" * entry["labelled"] or "-",
            f"{entry['parameters']:,}",
            " ".join(f"{name}={json.dumps(value)}" for name, value in entry["options"].items()) or "-",
            entry["description"],
        )
        for entry in entries
    ]
    return show(entries, as_json, *table(("encoder", "needs", "parameters", "options", "description"), rows, 5))


def _check(names: list[str], options: list[str], as_json: bool) -> None:
    from treeprobe.models.encoders.options import parse_options
    from treeprobe.tasks.agreement import check_encoder

    found = {name: check_encoder(name, parse_options(options)) for name in names}
    entries = [{"name": name, "faults": faults} for name, faults in found.items()]
    rows = [(name, check, fault) for name, faults in found.items() for check, fault in faults.items()]
    show(entries, as_json, *table(("encoder", "check", "outcome"), [(*row[:2], row[2] or "passes") for row in rows], 3))
    if any(fault for *_, fault in rows):
        raise Exit(1)
