"""Words from raw text or from a CoNLL-U file, for what needs no parse."""

import re
from collections.abc import Iterator
from itertools import chain

from treeprobe.graphs.conllu import conllu_words, is_word_line
from treeprobe.graphs.files import StrPath, plain_name, read_lines
from treeprobe.graphs.treebank import CONLLU_SUFFIXES

_DOCUMENT_MARK = re.compile(r"\s*</?doc(\s[^<]*)?>\s*")
_TOKEN = re.compile(
    r"""
      \d+(?:[.,]\d+)+                       # 3.14 and 10,000
    | \w+?(?=n't\b) | n't\b                 # does|n't
    | '(?:s|re|ve|ll|d|m)\b                 # it|'s
    | [\w\u0300-\u036f]+ | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)


def tokenise(text: str) -> list[str]:
    """Split text roughly as English treebanks do: punctuation, hyphens and clitics stand alone."""
    words = []
    for chunk in text.replace("\u2019", "'").split():
        if chunk.isalpha():
            words.append(chunk)
        else:
            words += _TOKEN.findall(chunk)
    return words


def read_words(path: StrPath) -> Iterator[list[str]]:
    """Yield the words of each CoNLL-U sentence, or of each line of raw text outside ``<doc>`` marks."""
    lines = read_lines(path)
    opening = []
    for numbered in lines:
        opening.append(numbered)
        if numbered[1].strip() and not numbered[1].startswith("#"):
            break
    everything = chain(opening, lines)
    if plain_name(path).suffix.lower() in CONLLU_SUFFIXES or (opening and is_word_line(opening[-1][1])):
        yield from conllu_words(everything, path)
        return
    for _, line in everything:
        if not _DOCUMENT_MARK.fullmatch(line) and (words := tokenise(line)):
            yield words
