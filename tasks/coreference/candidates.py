"""The few sentences of a text in which a pronoun comes before a name. Only these are parsed."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import islice

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath, read_lines, write_bytes
from treeprobe.graphs.sentence import Constituency, Sentence
from treeprobe.graphs.text.paragraphs import warn_if_wrapped
from treeprobe.graphs.text.parser import Parser
from treeprobe.graphs.text.parser_models import Models, find_models
from treeprobe.graphs.text.passages import is_conllu
from treeprobe.graphs.text.prose import locate_words, passage_lines
from treeprobe.tasks.coreference.pairs import Pair, Search

MAX_WORDS = 150
"""A longer sentence is mostly a list, which parses slowly and badly."""

_BATCH = 500


@dataclass(frozen=True)
class Candidate:
    line: int
    passage: int
    words: tuple[str, ...]
    starts: tuple[int, ...]
    """Where each word starts in its line."""
    tree: Constituency | None = None
    lines: tuple[int, ...] = ()
    """Each word's line, if the sentence goes on past the ``line`` on which it starts."""

    def place(self, word: int) -> tuple[int, int]:
        """A word's line, and where it starts in that line."""
        return self.lines[word] if self.lines else self.line, self.starts[word]

    def pairs(self, search: Search) -> list[Pair]:
        return search.pairs(self.words, self.tree) if self.tree else []


def find_candidates(
    text: StrPath, search: Search, tokenised: bool = False, layout: str = "paragraphs"
) -> Iterator[Candidate]:
    if is_conllu(text):
        raise InputError("is CoNLL-U, and only text is rewritten; save its sentences one a line", text)
    warn_if_wrapped(text, layout, tokenised)
    pronoun = re.compile(rf"\b(?:{'|'.join(f'[{p[0].upper()}{p[0]}]{p[1:]}' for p in search.pronouns)})\b")
    for number, passage, paragraph in passage_lines(text, layout):
        if pronoun.search(paragraph):
            openings = [0, *(found.end() for found in re.finditer("\n", paragraph))]
            for words, places in locate_words(paragraph, tokenised):
                if search.has_pair(words):
                    rows = [bisect_right(openings, place) - 1 for place in places]
                    starts = tuple(place - openings[row] for place, row in zip(places, rows))
                    lines = tuple(number + row for row in rows) if rows[-1] > rows[0] else ()
                    yield Candidate(number + rows[0], passage, tuple(words), starts, lines=lines)


def find_tree_models(folder: StrPath | None) -> Models:
    if not (models := find_models(folder)).has_trees:
        raise InputError("has no constituency model, and c-command needs trees; add one", models.folder)
    return models


def parse_candidates(candidates: Iterable[Candidate], parser: Parser, max_words: int) -> Iterator[Candidate]:
    """Each candidate with its tree, or with none if it is too long or the parser fails on it."""
    waiting = iter(candidates)
    while batch := list(islice(waiting, _BATCH)):
        short = [place for place, candidate in enumerate(batch) if len(candidate.words) <= max_words]
        parsed = parser.bracket(parser.tag([Sentence(batch[place].words) for place in short]))
        trees = dict(zip(short, parsed, strict=True))
        yield from (replace(candidate, tree=trees.get(place)) for place, candidate in enumerate(batch))


def write_candidates(path: StrPath, candidates: Iterable[Candidate]) -> int:
    count = 0
    with write_bytes(path, overwrite=True) as stream:
        for count, candidate in enumerate(candidates, 1):  # noqa: B007
            stream.write(f"{json.dumps(asdict(candidate))}\n".encode())
    return count


def read_candidates(path: StrPath) -> Iterator[Candidate]:
    for _, line in read_lines(path):
        entry = json.loads(line)
        tree = entry["tree"] and Constituency(tuple(entry["tree"]["parents"]), tuple(entry["tree"]["labels"]))
        starts, lines = tuple(entry["starts"]), tuple(entry.get("lines", ()))
        yield Candidate(entry["line"], entry["passage"], tuple(entry["words"]), starts, tree, lines)
