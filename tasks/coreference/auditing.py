"""The pronoun and name pairs of a treebank, and a drawing of any one of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict, cast

from treeprobe.graphs.drawing import draw_svg, draw_text
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath, check_output, write_text
from treeprobe.graphs.sentence import Constituency
from treeprobe.graphs.syntax.c_command import CCommand
from treeprobe.graphs.treebanks.treebank import read_treebank
from treeprobe.graphs.trees import Tree
from treeprobe.tasks.coreference.evidence import Evidence, corpus_interaction
from treeprobe.tasks.coreference.materials import PRONOUNS, read_names
from treeprobe.tasks.coreference.pairs import Pair, Search

_PRONOUN, _DOMAIN, _COMMANDED, _FREE = "#f6d58e", "#fbeed0", "#f4b49b", "#a9dfcf"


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


class Audit(Evidence):
    command: str
    sentences: int
    no_person: int
    pairs: list[ListedPair]
    drawing: str | None


def _as_parsed(constituency: Constituency) -> Tree:
    """The tree with its wide phrases and unary chains, on which command is decided."""
    nodes, count = range(len(constituency.parents)), constituency.word_count
    slots, heights = [0] * len(nodes), [0] * len(nodes)
    for node, children in enumerate(constituency.children()):
        for slot, child in enumerate(children):
            slots[child], heights[node] = slot, max(heights[node], heights[child] + 1)
    words = [node if node < count else -1 for node in nodes]
    return Tree(
        list(constituency.parents), slots, heights, words, list(map(constituency.label, nodes)), [""] * len(nodes)
    )


def draw_pair(words: Sequence[str], constituency: Constituency, pair: Pair, relation: str) -> tuple[str, str]:
    """An outline and an SVG picture, which mark the pronoun, the phrase that it commands within, and the name."""
    tree, domain = _as_parsed(constituency), CCommand(words, constituency, relation).domain(pair.pronoun_place)
    tree.labels[pair.pronoun_place], tree.labels[pair.name_place] = "pronoun", "commanded" if pair.commands else "free"
    colours = {pair.pronoun_place: _PRONOUN, pair.name_place: _COMMANDED if pair.commands else _FREE}
    if domain is not None:
        tree.labels[domain], colours[domain] = f"{tree.labels[domain]}: domain", _DOMAIN
    return draw_text(tree, words), draw_svg(tree, words, colours)


def audit(
    trees: StrPath,
    *,
    names: StrPath | None = None,
    pronouns: Sequence[str] = tuple(PRONOUNS),
    command: str = "extended",
    draw: int | None = None,
    out: StrPath | None = None,
    overwrite: bool = False,
) -> Audit:
    """List each pronoun with each later name of its sentence, and measure the corpus's interaction.

    ``draw`` is a pair's number, from 1. Its outline is returned, and its picture written to the SVG file ``out``.
    """
    search = Search(read_names(names), pronouns, command)
    if out is not None:
        if draw is None or Path(out).suffix.lower() != ".svg":
            raise InputError("--out is for a drawing; pass --draw N, and a name that ends in .svg", out)
        check_output(out, overwrite)
    number, groups, listed, drawing = 0, [], list[ListedPair](), None
    for number, sentence in enumerate(read_treebank(trees=trees), 1):
        assert sentence.constituency
        pairs = search.pairs(sentence.words, sentence.constituency)
        groups += [pairs] if pairs else []
        for pair in pairs:
            listed.append(cast(ListedPair, {"pair": len(listed) + 1, "sentence": number, **vars(pair)}))
            if len(listed) == draw:
                drawing = draw_pair(sentence.words, sentence.constituency, pair, command)
    if draw is not None and drawing is None:
        raise InputError(f"has {len(listed):,} pairs, so there is no pair {draw:,}; list them without --draw", trees)
    if drawing and out is not None:
        write_text(out, drawing[1], overwrite)
    no_person, outline = sum(not pair["person"] for pair in listed), drawing[0] if drawing else None
    found = corpus_interaction(groups)
    return Audit(command=command, sentences=number, no_person=no_person, **found, pairs=listed, drawing=outline)
