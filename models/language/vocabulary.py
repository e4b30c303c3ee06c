"""A word-level language model's words."""

import re
from collections.abc import Sequence

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, read_lines
from treeprobe.graphs.text.paragraphs import END
from treeprobe.graphs.text.spelling import composed
from treeprobe.graphs.text.splitting import TITLES, tokenise

UNKNOWN = "<unk>"

_INNER_HYPHEN = re.compile(r"(?<=\w)-(?=\w)")


class Lexicon:
    """Cased words, numbered in order. ``<eos>`` and ``<unk>`` are among them. An RNNG also has phrase labels."""

    def __init__(self, words: Sequence[str], labels: Sequence[str] = ()):
        self.words, self.labels = list(words), list(labels)
        self.ids = {word: place for place, word in enumerate(self.words)}
        for place, word in enumerate(self.words):  # text is composed, and a stored word may not be
            self.ids.setdefault(composed(word), place)
        self.end, self.unknown = self.ids[END], self.ids[UNKNOWN]
        self._keeps_hyphens = sum(bool(_INNER_HYPHEN.search(word)) for word in self.words) > len(self.words) / 1000

    def __len__(self) -> int:
        return len(self.words)

    def knows(self, word: str) -> bool:
        return self.ids.get(composed(word), self.unknown) != self.unknown

    def split(self, text: str, final: bool = True) -> list[str]:
        """Text as the training corpus would have it: at hyphens too, unless hyphenated words are usual in it.

        It is not ``final`` if more of its sentence follows.
        """
        words: list[str] = []
        chunks = composed(text).split()
        for place, chunk in enumerate(chunks, 1):
            # "Mr." can be a word, but the full stop that ends a text stands alone, unless a name is to follow.
            inside = place < len(chunks) or not final
            if chunk in self.ids and (inside or not chunk.endswith(".") or chunk[:-1] in TITLES):
                words.append(chunk)
            elif self._keeps_hyphens:
                first, *others = map(tokenise, _INNER_HYPHEN.split(chunk))
                words += first
                for part in others:
                    words[-1:] = [f"{words[-1]}-{part[0]}", *part[1:]]
            else:
                words += tokenise(chunk)
        return words

    def encode(self, text: str, final: bool = True) -> list[int]:
        return [self.ids.get(word, self.unknown) for word in self.split(text, final)]


def read_lexicon(path: StrPath) -> Lexicon:
    """A vocabulary file with a word on each line, as Gulordava et al.'s vocab.txt."""
    lines: dict[str, int] = {}
    for number, line in read_lines(path):
        if not (word := line.strip(" \t")):
            continue
        if " " in word or "\t" in word:
            raise InputError(f"expected one word, but found {quote(word)}; give each word a line", path, number)
        if lines.setdefault(word, number) != number:
            raise InputError(f"{quote(word)} is also on line {lines[word]}; remove one of them", path, number)
    if missing := [word for word in (END, UNKNOWN) if word not in lines]:
        raise InputError(f"has no line {missing[0]}; check that it is a language model's vocabulary", path)
    return Lexicon(list(lines))
