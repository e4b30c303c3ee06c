"""Sentences from running text, found by rule: quick enough for a corpus that is too large to parse."""

from collections.abc import Iterator
from itertools import pairwise

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, read_lines
from treeprobe.graphs.io.memory import Source, as_files
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.text.paragraphs import DOCUMENT_MARK, END, paragraphs
from treeprobe.graphs.text.passages import is_conllu, read_words
from treeprobe.graphs.text.spelling import composed
from treeprobe.graphs.text.splitting import sentence_breaks, tokenise
from treeprobe.graphs.treebanks.writers import conllu_text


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


def text_files(text: Source, role: str = "text") -> list[StrPath]:
    """Paths as they are, and sentences, each a ``Sentence`` or a list of words, as one file in memory."""
    return as_files(text, role, _as_conllu)


def _as_conllu(sentence: object) -> str:
    words = sentence.words if isinstance(sentence, Sentence) else sentence
    if not isinstance(words, list | tuple) or not words or not all(isinstance(word, str) and word for word in words):
        raise InputError(f"{quote(sentence)} is no sentence; give a Sentence or a list of words")
    return conllu_text(Sentence(tuple(words)))
