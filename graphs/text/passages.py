"""Raw text and the words of CoNLL-U files: as words, for what needs no parse, or as passages for a parser."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise

from treeprobe.graphs.errors import InputError, unknown_name
from treeprobe.graphs.io.files import MAX_LINE, StrPath, plain_name, read_lines
from treeprobe.graphs.text.splitting import sentence_breaks, tokenise
from treeprobe.graphs.treebanks.columns import opens_conllu
from treeprobe.graphs.treebanks.conllu import conllu_blocks, conllu_words
from treeprobe.graphs.treebanks.treebank import CONLLU_SUFFIXES

LAYOUTS = ("paragraphs", "wrapped", "sentences", "words")

MAX_PASSAGE = 20_000
"""The most characters that a tokeniser is given at once."""

Span = tuple[int, int]
"""Where a word starts in its line and where it ends, in characters from 0."""

DOCUMENT_MARK = re.compile(r"\s*<(/?)doc(\s[^<]*)?>\s*")
_DOCUMENT_NAMES = [re.compile(rf"""\s{name}\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""") for name in ("id", "title")]
_WEAKER_BREAKS = (re.compile(r".*(?:[.!?]\W?\s|\u3002)", re.DOTALL), re.compile(r".*\s", re.DOTALL))
_SPACED_WORD = re.compile(r"[^ \t\f\v]+")


def _open(path: StrPath) -> tuple[bool, Iterator[tuple[int, str]]]:
    """Whether a file is CoNLL-U, and its lines."""
    lines = read_lines(path)
    opening = []
    for numbered in lines:
        opening.append(numbered)
        if numbered[1].strip() and not numbered[1].startswith("#"):
            break
    named = plain_name(path).suffix.lower() in CONLLU_SUFFIXES
    return named or any(opens_conllu(line) for _, line in opening[:1] + opening[-1:]), chain(opening, lines)


def is_conllu(path: StrPath) -> bool:
    return _open(path)[0]


def read_words(path: StrPath) -> Iterator[list[str]]:
    """Yield the words of each CoNLL-U sentence, or of each line of raw text outside ``<doc>`` marks."""
    parsed, lines = _open(path)
    if parsed:
        yield from conllu_words(lines, path)
        return
    for _, line in lines:
        if not DOCUMENT_MARK.fullmatch(line) and (words := tokenise(line)):
            yield words


@dataclass(frozen=True)
class Passage:
    """Text for a parser: any number of sentences, or one. ``text`` starts at character ``start`` of its ``line``."""

    text: str
    line: int = 1
    start: int = 0
    document: str = ""
    one_sentence: bool = False
    words: tuple[str, ...] | None = None
    """The words of one sentence, where they are given."""
    spans: tuple[Span, ...] | None = None
    id: str = ""

    @classmethod
    def from_words(cls, words: tuple[str, ...], line: int = 1, document: str = "", id: str = "") -> "Passage":
        return cls(" ".join(words), line, 0, document, True, words, None, id)


def _text_lines(lines: Iterator[tuple[int, str]], stem: str) -> Iterator[Passage]:
    """Each line that is not blank, with the document that the ``<doc>`` marks put it in."""
    document, count = stem, 0
    for number, line in lines:
        if not DOCUMENT_MARK.fullmatch(line):
            if line.strip():
                yield Passage(line, number, document=document)
        elif line.lstrip().startswith("</"):
            document = stem
        else:
            count += 1
            names = ("".join(found.groups("")) for pattern in _DOCUMENT_NAMES if (found := pattern.search(line)))
            document = next(filter(str.strip, map(html.unescape, names)), f"{stem}-{count}")


def _unwrapped(lines: Iterator[Passage], path: StrPath) -> Iterator[Passage]:
    """Neighbouring lines joined by a space, under the first one's number."""
    group: list[Passage] = []
    size = 0
    for line in chain(lines, [None]):
        if group and (line is None or line.line > group[-1].line + 1):
            yield replace(group[0], text=" ".join(each.text for each in group))
            group, size = [], 0
        if line is not None:
            group.append(line)
            if (size := size + len(line.text)) > MAX_LINE:
                cause = f"the paragraph is over {MAX_LINE:,} characters long"
                raise InputError(f"{cause}; put blank lines between paragraphs", path, group[0].line)


def _pieces(paragraph: Passage) -> Iterator[Passage]:
    """A long paragraph is cut between sentences, or else (as in a script without capitals) at a stop or a space."""
    text, start = paragraph.text, 0
    while start < len(text):
        end = start + MAX_PASSAGE
        if end < len(text):
            weaker = (found.end() for pattern in _WEAKER_BREAKS if (found := pattern.match(text, start, end)))
            end = max((start + after for after in sentence_breaks(text[start:end])), default=next(weaker, end))
        if text[start:end].strip():
            yield replace(paragraph, text=text[start:end], start=start)
        start = end


def _with_words(line: Passage) -> Passage:
    if len(line.text) > MAX_PASSAGE:  # it will be skipped, and its words could fill the memory
        return replace(line, one_sentence=True)
    spans = tuple(found.span() for found in _SPACED_WORD.finditer(line.text))
    return replace(line, one_sentence=True, words=tuple(line.text[start:end] for start, end in spans), spans=spans)


def read_passages(path: StrPath, layout: str = "paragraphs") -> Iterator[Passage]:
    """Stream a text in one of the ``LAYOUTS``, or whatever the layout, a CoNLL-U file's words, ids and documents."""
    if layout not in LAYOUTS:
        raise InputError(unknown_name("layout", layout, LAYOUTS))
    parsed, lines = _open(path)
    if parsed:
        for block in conllu_blocks(lines, path):
            yield Passage.from_words(tuple(row[1] for row in block.rows), block.lines[0], block.document, block.id)
        return
    passages = _text_lines(lines, plain_name(path).stem)
    for passage in _unwrapped(passages, path) if layout == "wrapped" else passages:
        if layout == "words":
            yield _with_words(passage)
        elif layout == "sentences":
            yield replace(passage, one_sentence=True)
        else:
            yield from _pieces(passage)


def looks_wrapped(path: StrPath) -> bool:
    """Whether many of a text's first lines end without a stop, and go on in lower case on the next."""
    lines = [passage for passage in islice(read_passages(path, "sentences"), 500) if passage.words is None]
    broken = sum(
        after.line == line.line + 1 and line.text.rstrip()[-1] not in ".!?" and after.text.lstrip()[0].islower()
        for line, after in pairwise(lines)
    )
    return broken > len(lines) / 5
