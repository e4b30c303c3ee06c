"""Text as word numbers in files, which are mapped into memory and never read whole."""

import tempfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath, write_bytes
from treeprobe.graphs.text.paragraphs import END, warn_if_wrapped
from treeprobe.graphs.text.prose import read_sentences
from treeprobe.graphs.text.spelling import composed
from treeprobe.models.language.vocabulary import UNKNOWN, Lexicon
from treeprobe.tasks.language.settings import Settings

TRAIN, VALID = "train.tokens", "valid.tokens"

Tokens = NDArray[np.uint32]

_BLOCK = 1 << 20


def is_held_out(passage: int, one_in: int) -> bool:
    return one_in > 0 and passage % one_in == one_in - 1


def _blocks(stream: IO[bytes]) -> Iterator[Tokens]:
    stream.seek(0)
    while block := stream.read(4 * _BLOCK):
        yield np.frombuffer(block, np.uint32)


def _sentences(
    texts: Sequence[StrPath], valid: Sequence[StrPath], settings: Settings
) -> Iterator[tuple[str, list[str]]]:
    passages = 0
    for part, path in [*((TRAIN, path) for path in texts), *((VALID, path) for path in valid)]:
        warn_if_wrapped(path, settings.layout, settings.tokenised)
        passage = -1
        for passage, words in read_sentences(path, settings.tokenised, settings.layout):
            yield VALID if not valid and is_held_out(passages + passage, settings.hold_out) else part, words
        if passage < 0:
            raise InputError("has no words; check that it is the right file", path)
        passages += passage + 1


def _most_frequent(counts: dict[str, int], size: int, keep: Sequence[str]) -> list[str]:
    ranked = sorted((word for word in counts if counts[word]), key=lambda word: -counts[word])
    return list(dict.fromkeys([END, UNKNOWN, *filter(counts.get, map(composed, keep)), *ranked]))[:size]


def pack_corpus(
    texts: Sequence[StrPath],
    valid: Sequence[StrPath],
    folder: Path,
    settings: Settings,
    lexicon: Lexicon | None = None,
    keep: Sequence[str] = (),
    report: Callable[[str, int, int], None] | None = None,
) -> Lexicon:
    """Write the training and validation tokens into ``folder``, with ``<eos>`` after each sentence.

    Without a ``lexicon``, one is made of the most frequent training words and those of ``keep`` that occur.
    """
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    with ExitStack() as stack:
        drafts = {part: stack.enter_context(tempfile.TemporaryFile(dir=folder)) for part in (TRAIN, VALID)}
        for done, (part, words) in enumerate(_sentences(texts, valid, settings)):
            drafts[part].write(array("I", map(numbers.__getitem__, [*words, END])))
            if report is not None and done % 10_000 == 0:
                report(f"reading, {done:,} sentences so far", 0, 0)
        if lexicon is None:
            totals = np.zeros(len(numbers), np.int64)
            for block in _blocks(drafts[TRAIN]):
                totals += np.bincount(block, minlength=len(numbers))
            counts = dict(zip(numbers, totals.tolist()))
            chosen = _most_frequent(counts, settings.vocabulary_size, keep)
            lexicon = Lexicon([*chosen[:2], *sorted(chosen[2:], key=lambda word: -counts[word])])
        final = np.array([lexicon.ids.get(word, lexicon.unknown) for word in numbers], "<u4")
        for part, draft in drafts.items():
            with write_bytes(folder / part, overwrite=True) as stream:
                for block in _blocks(draft):
                    stream.write(final[block].tobytes())
    return lexicon


def map_tokens(path: Path) -> Tokens:
    return np.memmap(path, "<u4", "r") if path.stat().st_size else np.zeros(0, np.uint32)


class Windows:
    """A corpus cut into ``rows`` equal streams, which are read side by side ``steps`` words at a time."""

    def __init__(self, tokens: Tokens, end: int, rows: int, steps: int):
        self.tokens, self.steps = tokens, steps
        self.rows = min(rows, len(tokens))
        self.length = len(tokens) // self.rows
        blocks = range(0, len(tokens), _BLOCK)
        self._stops = np.concatenate([np.flatnonzero(tokens[at : at + _BLOCK] == end) + at + 1 for at in blocks])
        self._order = self._stops, np.zeros_like(self._stops)

    def __len__(self) -> int:
        return -(-self.length // self.steps)

    def shuffle(self, *seed: int) -> None:
        """Put the sentences in a random order, without moving them."""
        order = np.random.default_rng(seed).permutation(len(self._stops))
        stops = np.diff(self._stops, prepend=0)[order].cumsum()
        self._order = stops, self._stops[order] - stops

    def window(self, index: int, rows: slice = slice(None)) -> NDArray[np.int64]:
        """[steps + 1, rows] words, each to be predicted from those above it. The corpus opens with ``<eos>``."""
        times = np.arange(index * self.steps - 1, min((index + 1) * self.steps, self.length))
        places = (times[:, None] + self.length * np.arange(self.rows)[rows]) % len(self.tokens)
        stops, shifts = self._order
        return np.asarray(self.tokens[places + shifts[np.searchsorted(stops, places, "right")]], np.int64)
