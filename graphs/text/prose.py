"""Sentences from running text, found by rule: quick enough for a corpus that is too large to parse."""

import re
from collections.abc import Iterator

from treeprobe.graphs.io.files import StrPath, read_lines
from treeprobe.graphs.text.passages import DOCUMENT_MARK, Span, is_conllu, read_words, tokenise

END = "<eos>"
"""Ends a sentence. A line that ends with it is taken as tokenised."""

_BREAK = re.compile(r"""[.!?]["')\]\u201d\u2019]{0,3}(\s+)(?=["'(\[\u201c\u2018]{0,3}([^\W\d_]))""")
_ABBREVIATION = re.compile(
    r"\b(?:[^\W\d_]|Mr|Mrs|Ms|Dr|Prof|Rev|Fr|St|Mt|Jr|Sr|Gen|Col|Capt|Lt|Sgt|Gov|Sen|Rep|No|vs?|cf|ca|Inc|Co)\.$"
)


def _is_tokenised(line: str, tokenised: bool) -> bool:
    return tokenised or line.rstrip().endswith(END)


def _sentence_spans(line: str) -> Iterator[Span]:
    start = 0
    for match in _BREAK.finditer(line):
        stop = match.start() + 1
        if match[2].isupper() and not _ABBREVIATION.search(line, max(0, stop - 6), stop):
            yield start, match.start(1)
            start = match.end(1)
    yield start, len(line)


def split_line(line: str, tokenised: bool = False) -> list[list[str]]:
    """The words of each sentence in a paragraph. Tokenised text has a sentence a line, or ``<eos>`` after each."""
    if DOCUMENT_MARK.fullmatch(line):
        return []
    if _is_tokenised(line, tokenised):
        sentences = [part.split() for part in line.split(END)]
    else:
        sentences = [tokenise(line[start:stop]) for start, stop in _sentence_spans(line)]
    return [words for words in sentences if words]


def locate_words(line: str, tokenised: bool = False) -> list[tuple[list[str], list[int]]]:
    """``split_line``'s sentences, each with the place in the line at which each of its words starts."""
    # Neither change moves a character.
    plain = line.replace(END, " " * len(END)) if _is_tokenised(line, tokenised) else line.replace("\u2019", "'")
    located, place = [], 0
    for words in split_line(line, tokenised):
        starts = []
        for word in words:
            starts.append(plain.index(word, place))
            place = starts[-1] + len(word)
        located.append((words, starts))
    return located


def passage_lines(path: StrPath) -> Iterator[tuple[int, int, str]]:
    """Yield each line's number, passage (from 0) and text. A passage is a ``<doc>``, or a line outside any."""
    passage, inside = -1, False
    for number, line in read_lines(path):
        if mark := DOCUMENT_MARK.fullmatch(line):
            inside = not mark[1]
            passage += inside
        elif line.strip():
            passage += not inside
            yield number, passage, line


def read_sentences(path: StrPath, tokenised: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Yield each sentence's passage and words, from raw text, tokenised text or CoNLL-U."""
    if is_conllu(path):
        yield from enumerate(read_words(path))
        return
    for _, passage, line in passage_lines(path):
        for words in split_line(line, tokenised):
            yield passage, words
