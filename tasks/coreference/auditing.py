"""The pronoun and name pairs of a treebank, and a drawing of any one of them."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TypedDict, cast

from treeprobe.graphs.drawing import draw_svg, draw_text
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath, check_output, write_text
from treeprobe.graphs.io.memory import Source
from treeprobe.graphs.sentence import Constituency, Sentence
from treeprobe.graphs.syntax.c_command import CCommand
from treeprobe.graphs.treebanks.treebank import read_treebank
from treeprobe.graphs.trees import as_parsed
from treeprobe.tasks.coreference.evidence import corpus_interaction
from treeprobe.tasks.coreference.materials import PRONOUNS, read_names
from treeprobe.tasks.coreference.pairs import Pair, Search
from treeprobe.tasks.reporting.results import Results

_PRONOUN, _DOMAIN, _COMMANDED, _FREE = "#f6d58e", "#fbeed0", "#f4b49b", "#a9dfcf"
_GIVEN = "<sentences>"
"""How a message names sentences that are in memory."""


class ListedPair(TypedDict):
    """A ``Pair``'s fields, after its own number and its sentence's, both from 1."""

    pair: int
    sentence: int
    pronoun: str
    name: str
    commands: bool
    match: bool
    person: bool
    bound: bool
    pronoun_place: int
    name_place: int


def draw_pair(words: Sequence[str], constituency: Constituency, pair: Pair, relation: str) -> tuple[str, str]:
    """An outline and an SVG picture, which mark the pronoun, the phrase that it commands within, and the name."""
    tree, domain = as_parsed(constituency), CCommand(words, constituency, relation).domain(pair.pronoun_place)
    tree.labels[pair.pronoun_place], tree.labels[pair.name_place] = "pronoun", "commanded" if pair.commands else "free"
    colours = {pair.pronoun_place: _PRONOUN, pair.name_place: _COMMANDED if pair.commands else _FREE}
    if domain is not None:
        tree.labels[domain], colours[domain] = f"{tree.labels[domain]}: domain", _DOMAIN
    return draw_text(tree, words), draw_svg(tree, words, colours)


def _parsed(trees: StrPath | Iterable[Sentence]) -> Iterator[tuple[Sequence[str], Constituency]]:
    for number, sentence in enumerate(read_treebank(trees=trees) if isinstance(trees, str | PathLike) else trees, 1):
        if not isinstance(sentence, Sentence) or not sentence.constituency:
            raise InputError("is no Sentence with a constituency tree; make one with sentence_from", _GIVEN, number)
        yield sentence.words, sentence.constituency


def audit(
    trees: StrPath | Iterable[Sentence],
    *,
    names: Source | None = None,
    pronouns: Sequence[str] = tuple(PRONOUNS),
    command: str = "extended",
    draw: int | None = None,
    out: StrPath | None = None,
    overwrite: bool = False,
) -> Results:
    """List each pronoun with each later name of its sentence, and measure the corpus's interaction.

    ``draw`` is a pair's number, from 1. Its outline is returned, and its picture written to the SVG file ``out``.
    """
    search = Search(read_names(names), pronouns, command)
    if out is not None:
        if draw is None or Path(out).suffix.lower() != ".svg":
            raise InputError("--out is for a drawing; pass --draw N, and a name that ends in .svg", out)
        check_output(out, overwrite)
    number, groups, listed, drawing = 0, [], list[ListedPair](), None
    for number, (words, constituency) in enumerate(_parsed(trees), 1):
        pairs = search.pairs(words, constituency)
        groups += [pairs] if pairs else []
        for pair in pairs:
            listed.append(cast(ListedPair, {"pair": len(listed) + 1, "sentence": number, **vars(pair)}))
            if len(listed) == draw:
                drawing = draw_pair(words, constituency, pair, command)
    if draw is not None and drawing is None:
        where = trees if isinstance(trees, str | PathLike) else _GIVEN
        raise InputError(f"has {len(listed):,} pairs, so there is no pair {draw:,}; list them without --draw", where)
    if drawing and out is not None:
        write_text(out, drawing[1], overwrite)
    no_person, outline = sum(not pair["person"] for pair in listed), drawing[0] if drawing else None
    found = corpus_interaction(groups)
    counts = {"command": command, "sentences": number, "no_person": no_person}
    return Results({**counts, **found, "pairs": listed, "drawing": outline}, "pairs")
