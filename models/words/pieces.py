"""From a treebank's words to the pieces that a Hugging Face model reads."""

import re
from collections.abc import Sequence
from typing import Any

from treeprobe.graphs.text.spelling import composed
from treeprobe.graphs.treebanks.brackets import unescape
from treeprobe.models.language.regions import JOINS
from treeprobe.models.words.embedding import MASK, UNKNOWN

_QUOTES = {"``": '"', "''": '"', "`": "'"}
_ESCAPED = re.compile(r"\\(?=[/*])")
_OPENS = frozenset(("(", "[", "{", "``", "`", "\u201c", "$"))


def as_written(words: Sequence[str]) -> list[str]:
    """Each word as running text has it: without Penn escapes, and after its space if it has one."""
    written, joined = [], True
    for word in map(unescape, words):
        space = "" if joined or word == "''" or JOINS.match(word) else " "
        text = _QUOTES.get(word) or _ESCAPED.sub("", composed(word))
        written.append(word if word in (MASK, UNKNOWN) else space + text)
        joined = word in _OPENS
    return written


class Splitter:
    """Splits each word on its own, so that no piece spans two words, and a masked word is always one piece."""

    def __init__(self, tokenizer: Any):
        self._tokenizer = tokenizer
        stand_ins = (tokenizer.unk_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id, 0)
        self._unknown = [next(piece for piece in stand_ins if piece is not None)]
        # A masked model has learned to read round its mask, and has hardly ever seen its unknown token.
        hidden = self._unknown if tokenizer.mask_token_id is None else [tokenizer.mask_token_id]
        self._known = {MASK: hidden, UNKNOWN: hidden}
        self._plain, marked = self._encoded("a"), tokenizer("a")["input_ids"]
        place = marked.index(self._plain[0])
        self.opening: list[int] = marked[:place]
        self.closing: list[int] = marked[place + len(self._plain) :]
        if not self.opening and tokenizer.bos_token_id is not None:
            self.opening = [tokenizer.bos_token_id]  # a causal model's first state is unlike all its others

    def _encoded(self, text: str) -> list[int]:
        encoded = self._tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        return list(encoded["input_ids"])

    def _split(self, text: str) -> list[int]:
        if text not in self._known:
            # Tokenizers differ in what they make of a space that opens a text, so the word is given one to follow.
            pieces = self._encoded(f"a{text}")[len(self._plain) :] if text.startswith(" ") else self._encoded(text)
            self._known[text] = pieces or self._unknown
        return self._known[text]

    def __call__(self, words: Sequence[str]) -> list[list[int]]:
        """Each word's pieces, of which there is at least one."""
        return [self._split(text) for text in as_written(words)]
