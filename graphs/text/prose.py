"""Sentences from running text, found by rule: quick enough for a corpus that is too large to parse."""

from collections.abc import Iterator
from itertools import pairwise

from treeprobe.graphs.io.files import StrPath, read_lines
from treeprobe.graphs.text.paragraphs import DOCUMENT_MARK, END, paragraphs
from treeprobe.graphs.text.passages import is_conllu, read_words
from treeprobe.graphs.text.spelling import composed
from treeprobe.graphs.text.splitting import sentence_breaks, tokenise


def _is_tokenised(line: str, tokenised: bool) -> bool:
    return tokenised or line.rstrip().endswith(END)


def split_line(line: str, tokenised: bool = False) -> list[list[str]]:
    """The words of each sentence in a paragraph. Tokenised text has a sentence a line, or ``<eos>`` after each."""
    if DOCUMENT_MARK.fullmatch(line):
        return []
    if _is_tokenised(line, tokenised):
        sentences = [part.split() for part in line.split(END)]
    else:
        starts = [0, *sentence_breaks(line), len(line)]
        sentences = [tokenise(line[start:stop]) for start, stop in pairwise(starts)]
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


def passage_lines(path: StrPath, layout: str = "paragraphs") -> Iterator[tuple[int, int, str]]:
    """Yield each paragraph's first line, passage (from 0) and text. Outside a ``<doc>``, each is a passage."""
    passage, inside = -1, False
    for number, line in paragraphs(read_lines(path), path, layout):
        if mark := DOCUMENT_MARK.fullmatch(line):
            inside = not mark[1]
            passage += inside
        elif line.strip():
            passage += not inside
            yield number, passage, line


def read_sentences(
    path: StrPath, tokenised: bool = False, layout: str = "paragraphs"
) -> Iterator[tuple[int, list[str]]]:
    """Yield each sentence's passage and words, in NFC, from raw text, tokenised text or CoNLL-U."""
    if is_conllu(path):
        yield from enumerate(read_words(path))
        return
    for _, passage, line in passage_lines(path, layout):
        for words in split_line(composed(line), tokenised):
            yield passage, words
