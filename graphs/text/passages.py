"""Raw text and the words of CoNLL-U files: as words, for what needs no parse, or as passages for a parser."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

from treeprobe.graphs.errors import require_known
from treeprobe.graphs.io.files import StrPath, plain_name, read_lines
from treeprobe.graphs.text.paragraphs import DOCUMENT_MARK, PROSE_LAYOUTS, paragraphs
from treeprobe.graphs.text.spelling import composed
from treeprobe.graphs.text.splitting import sentence_breaks, tokenise
from treeprobe.graphs.treebanks.columns import opens_conllu
from treeprobe.graphs.treebanks.conllu import conllu_blocks, conllu_words
from treeprobe.graphs.treebanks.treebank import CONLLU_SUFFIXES

LAYOUTS = (*PROSE_LAYOUTS, "sentences", "words")

MAX_PASSAGE = 20_000
"""The most characters that a tokeniser is given at once."""

Span = tuple[int, int]
"""Where a word starts in its line and where it ends, in characters from 0."""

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


def read_words(path: StrPath, layout: str = "paragraphs") -> Iterator[list[str]]:
    """Yield the words of each CoNLL-U sentence, or of each paragraph of raw text, in Unicode's NFC."""
    parsed, lines = _open(path)
    if parsed:
        yield from (list(map(composed, words)) for words in conllu_words(lines, path))
        return
    for _, text in paragraphs(lines, path, layout):
        if not DOCUMENT_MARK.fullmatch(text) and (words := tokenise(composed(text))):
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
        """A passage of one sentence that is already split into words."""
        return cls(" ".join(words), line, 0, document, True, words, None, id)


def _text_lines(lines: Iterator[tuple[int, str]], stem: str) -> Iterator[Passage]:
    """Each line or paragraph that is not blank, with the document that the ``<doc>`` marks put it in."""
    document, count = stem, 0
    for number, line in lines:
        if not DOCUMENT_MARK.fullmatch(line):
            if line.strip():
                yield Passage(line.replace("\n", " "), number, document=document)
        elif line.lstrip().startswith("</"):
            document = stem
        else:
            count += 1
            names = ("".join(found.groups("")) for pattern in _DOCUMENT_NAMES if (found := pattern.search(line)))
            document = next(filter(str.strip, map(html.unescape, names)), f"{stem}-{count}")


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
    require_known("layout", layout, LAYOUTS)
    parsed, lines = _open(path)
    if parsed:
        for block in conllu_blocks(lines, path):
            yield Passage.from_words(tuple(row[1] for row in block.rows), block.lines[0], block.document, block.id)
        return
    texts = paragraphs(lines, path, layout) if layout in PROSE_LAYOUTS else lines
    for passage in _text_lines(texts, plain_name(path).stem):
        if layout == "words":
            yield _with_words(passage)
        elif layout == "sentences":
            yield replace(passage, one_sentence=True)
        else:
            yield from _pieces(passage)
