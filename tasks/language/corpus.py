"""Text as word numbers in files, which are mapped into memory and never read whole."""

import tempfile
import warnings
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, write_bytes
from treeprobe.graphs.text.paragraphs import END, warn_if_wrapped
from treeprobe.graphs.text.prose import read_sentences
from treeprobe.graphs.text.spelling import composed
from treeprobe.models.language.actions import ANY_LABEL, Bracket, Step
from treeprobe.models.language.vocabulary import UNKNOWN, Lexicon
from treeprobe.tasks.language.settings import Settings
from treeprobe.tasks.language.treebanks import Skipped, read_trees

TRAIN, VALID = "train.tokens", "valid.tokens"

Tokens = NDArray[np.uint32]

_BLOCK = 1 << 20
_MOST_LABELS = 250


def is_held_out(passage: int, one_in: int) -> bool:
    return one_in > 0 and passage % one_in == one_in - 1


def _blocks(stream: IO[bytes]) -> Iterator[Tokens]:
    stream.seek(0)
    while block := stream.read(4 * _BLOCK):
        yield np.frombuffer(block, np.uint32)


def _passages(
    path: StrPath, has_trees: bool, settings: Settings, skipped: Skipped
) -> Iterator[tuple[int, Sequence[Step]]]:
    """Yield each of a file's sentences, after the number of its passage. Each tree is a passage."""
    if has_trees:
        yield from enumerate(read_trees(path, settings, skipped))
        return
    warn_if_wrapped(path, settings.layout, settings.tokenised)
    passage = -1
    for passage, words in read_sentences(path, settings.tokenised, settings.layout):
        if settings.architecture == "rnng":
            skipped.without_tree += 1
        else:
            yield passage, words
    if passage < 0:
        raise InputError("has no words; check that it is the right file", path)


def _sentences(
    texts: Sequence[StrPath], trees: Sequence[StrPath], valid: Sequence[StrPath], settings: Settings, skipped: Skipped
) -> Iterator[tuple[str, Sequence[Step]]]:
    passages = 0
    for part, paths, has_trees in ((TRAIN, trees, True), (TRAIN, texts, False), (VALID, valid, bool(trees))):
        for path in paths:
            passage = -1
            for passage, steps in _passages(path, has_trees, settings, skipped):
                yield VALID if not valid and is_held_out(passages + passage, settings.hold_out) else part, steps
            passages += passage + 1


def _most_frequent(counts: dict[str, int], size: int, keep: Sequence[str]) -> list[str]:
    ranked = sorted((word for word in counts if counts[word]), key=lambda word: -counts[word])
    return list(dict.fromkeys([END, UNKNOWN, *filter(counts.get, map(composed, keep)), *ranked]))[:size]


def _new_lexicon(counts: dict[Step, int], size: int, keep: Sequence[str]) -> Lexicon:
    words = {step: total for step, total in counts.items() if isinstance(step, str)}
    chosen = _most_frequent(words, size, keep)
    return Lexicon([*chosen[:2], *sorted(chosen[2:], key=lambda word: -words[word])])


def _new_labels(counts: dict[Step, int]) -> list[str]:
    labels = {step.label: total for step, total in counts.items() if isinstance(step, Bracket) and step.label and total}
    return list(dict.fromkeys([ANY_LABEL, *sorted(labels, key=lambda label: -labels[label])]))[:_MOST_LABELS]


def _symbols(steps: Sequence[Step], lexicon: Lexicon) -> Tokens:
    """Each word's number, and each other action's as ``derivations`` numbers them."""
    brackets = {label: symbol for symbol, label in enumerate([None, *lexicon.labels], len(lexicon))}
    if lacking := [step.label for step in steps if isinstance(step, Bracket) and step.label not in brackets]:
        cause = f"the model lacks {len(lacking):,} of the phrase labels, such as {quote(lacking[0])}"
        warnings.warn(f"{cause}, and reads them as {ANY_LABEL}", stacklevel=3)

    def symbol(step: Step) -> int:
        if isinstance(step, str):
            return lexicon.ids.get(step, lexicon.unknown)
        return brackets.get(step.label, brackets[ANY_LABEL])

    return np.array(list(map(symbol, steps)), "<u4")


def pack_corpus(
    texts: Sequence[StrPath],
    valid: Sequence[StrPath],
    folder: Path,
    settings: Settings,
    lexicon: Lexicon | None = None,
    keep: Sequence[str] = (),
    report: Callable[[str, int, int], None] | None = None,
    trees: Sequence[StrPath] = (),
    skipped: Skipped | None = None,
) -> Lexicon:
    """Write the training and validation tokens into ``folder``, with ``<eos>`` after each sentence.

    Without a ``lexicon``, one is made of the most frequent training words and those of ``keep`` that occur. If there
    are ``trees``, then ``valid`` are bracket files too. An RNNG's brackets stand among its words.
    """
    numbers: defaultdict[Step, int] = defaultdict(count().__next__)
    with ExitStack() as stack:
        drafts = {part: stack.enter_context(tempfile.TemporaryFile(dir=folder)) for part in (TRAIN, VALID)}
        for done, (part, steps) in enumerate(_sentences(texts, trees, valid, settings, skipped or Skipped())):
            drafts[part].write(array("I", map(numbers.__getitem__, [*steps, END])))
            if report is not None and done % 10_000 == 0:
                report(f"reading, {done:,} sentences so far", 0, 0)
        totals = np.zeros(len(numbers), np.int64)
        for block in _blocks(drafts[TRAIN]):
            totals += np.bincount(block, minlength=len(numbers))
        counts = dict(zip(numbers, totals.tolist()))
        if lexicon is None:
            lexicon = _new_lexicon(counts, settings.vocabulary_size, keep)
        if settings.architecture == "rnng" and not lexicon.labels:
            lexicon = Lexicon(lexicon.words, _new_labels(counts))
        final = _symbols(list(numbers), lexicon)
        for part, draft in drafts.items():
            with write_bytes(folder / part, overwrite=True) as stream:
                for block in _blocks(draft):
                    stream.write(final[block].tobytes())
    return lexicon


def map_tokens(path: Path) -> Tokens:
    return np.memmap(path, "<u4", "r") if path.stat().st_size else np.zeros(0, np.uint32)


def count_words(tokens: Tokens, words: int) -> int:
    """How many of the tokens are among the ``words`` words, and so are no brackets."""
    return sum(int((tokens[at : at + _BLOCK] < words).sum()) for at in range(0, len(tokens), _BLOCK))


class Sentences:
    """A corpus whose sentences can be read in a random order, without moving them."""

    def __init__(self, tokens: Tokens, end: int):
        self.tokens = tokens
        blocks = range(0, len(tokens), _BLOCK)
        self._stops = np.concatenate([np.flatnonzero(tokens[at : at + _BLOCK] == end) + at + 1 for at in blocks])
        self._order = self._stops, np.zeros_like(self._stops)

    def __len__(self) -> int:
        return len(self._stops)

    def shuffle(self, *seed: int) -> None:
        order = np.random.default_rng(seed).permutation(len(self._stops))
        stops = np.diff(self._stops, prepend=0)[order].cumsum()
        self._order = stops, self._stops[order] - stops

    def tokens_at(self, places: NDArray[np.integer]) -> NDArray[np.int64]:
        stops, shifts = self._order
        return np.asarray(self.tokens[places + shifts[np.searchsorted(stops, places, "right")]], np.int64)

    def read(self, sentences: range) -> NDArray[np.int64]:
        """The tokens of one or more neighbouring sentences."""
        stops = self._order[0]
        return self.tokens_at(np.arange(stops[sentences[0] - 1] if sentences[0] else 0, stops[sentences[-1]]))


class Windows:
    """A corpus cut into ``rows`` equal streams, which are read side by side ``steps`` words at a time."""

    def __init__(self, tokens: Tokens, end: int, rows: int, steps: int):
        self.sentences, self.steps = Sentences(tokens, end), steps
        self.rows = min(rows, len(tokens))
        self.length = len(tokens) // self.rows

    def __len__(self) -> int:
        return -(-self.length // self.steps)

    def shuffle(self, *seed: int) -> None:
        self.sentences.shuffle(*seed)

    def window(self, index: int, rows: slice = slice(None)) -> NDArray[np.int64]:
        """[steps + 1, rows] words, each to be predicted from those above it. The corpus opens with ``<eos>``."""
        times = np.arange(index * self.steps - 1, min((index + 1) * self.steps, self.length))
        places = times[:, None] + self.length * np.arange(self.rows)[rows]
        return self.sentences.tokens_at(places % len(self.sentences.tokens))
