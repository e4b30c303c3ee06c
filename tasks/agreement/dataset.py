"""Item files packed for an encoder, with the verb masked."""

import warnings
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.corpus import Corpus
from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.forest import Indices
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.trees import MissingParseError
from treeprobe.models.encoders import Encoder
from treeprobe.models.words.embedding import MASK
from treeprobe.tasks.agreement.flipping import flip_items
from treeprobe.tasks.agreement.generation import generate_items
from treeprobe.tasks.agreement.grammar import load_grammar
from treeprobe.tasks.agreement.items import Item, numbered_items, read_item_files, read_items
from treeprobe.tasks.agreement.settings import Settings
from treeprobe.tasks.classification.examples import SentencePacker

_FIRST_SEED = 2**33
"""Far from any that a user would choose, so that generated training items do not retrace a test set's draws."""

_ENGLISH = frozenset(("the", "of", "and", "to", "that", "with"))


@dataclass(frozen=True)
class Dataset:
    """An entry for each item. Only ``corpus`` reaches an encoder."""

    corpus: Corpus
    ids: list[str]
    plural: NDArray[np.bool_]
    attractors: Indices
    """-1 where unknown."""
    left_out: int = 0
    nouns: NDArray[np.int8] = field(default_factory=lambda: np.empty(0, np.int8))
    """For each word of the corpus, if the settings swap nouns: 0 for a singular noun, 1 for a plural, and else -1."""

    @property
    def targets(self) -> NDArray[np.bool_]:
        return self.plural

    def __len__(self) -> int:
        return len(self.ids)


class DatasetBuilder:
    def __init__(self, encoder: type[Encoder], settings: Settings):
        self._settings = settings
        self._corpus = SentencePacker(encoder, settings)
        self._ids: list[str] = []
        self._plural, self._attractors, self._nouns = array("b"), array("q"), array("b")

    def add(self, item: Item) -> None:
        self._corpus.add(item.masked_sentence(MASK), item.verb)
        self._ids.append(item.id)
        self._plural.append(item.plural)
        self._attractors.append(-1 if item.attractors is None else item.attractors)
        if self._settings.noun_swaps:
            numbers = item.noun_numbers()
            numbers.pop(item.verb, None)
            self._nouns.extend(numbers.get(word, -1) for word in range(len(item.sentence.words)))

    def build(self, left_out: int = 0) -> Dataset:
        if not self._ids:
            raise InputError(f"there are no items to use ({left_out:,} were left out)")
        plural, attractors = np.array(self._plural, np.bool_), np.array(self._attractors, np.int64)
        return Dataset(self._corpus.build(), self._ids, plural, attractors, left_out, np.array(self._nouns, np.int8))


def _look_english(paths: Sequence[StrPath]) -> bool:
    """Whether over a quarter of the first items have one of the commonest English words."""
    sample = [item.sentence.words for path in paths for item in islice(read_items(path), 200)]
    return sum(not _ENGLISH.isdisjoint(map(str.lower, words)) for words in sample) > len(sample) / 4


def _made_for_training(paths: Sequence[StrPath], settings: Settings) -> Iterator[Item]:
    if (settings.flips or settings.generated) and not _look_english(paths):
        cause = "flipped and generated items are for English, which these items do not look like"
        warnings.warn(f"{cause}; pass --flips 0 --generated 0", stacklevel=5)
    seed = settings.seed if settings.item_seed is None else settings.item_seed
    if settings.flips:
        flipped = list(flip_items(list(read_item_files(paths)), settings.flips, seed))
        if not flipped:
            warnings.warn("no item could be flipped; that needs nouns, lemmas and relations", stacklevel=5)
        yield from flipped
    if settings.generated:
        yield from generate_items(load_grammar("clauses"), settings.generated, _FIRST_SEED + seed)


def load_dataset(
    paths: Sequence[StrPath],
    encoder: type[Encoder],
    settings: Settings,
    *,
    only_attractors: bool = False,
    training: bool = False,
) -> Dataset:
    """Pool item files. ``only_attractors`` drops items known to have an agreeing noun before the verb.

    For ``training``, the flipped and generated items that the settings ask for are added.
    """
    builder, left_out = DatasetBuilder(encoder, settings), 0
    if len({Path(path).resolve() for path in paths}) < len(paths):
        warnings.warn("an item file is named more than once, so its items count more than once", stacklevel=2)
    for path in paths:
        line = 0
        for line, item in numbered_items(path):
            if only_attractors and item.only_attractors is False:
                left_out += 1
                continue
            try:
                builder.add(item)
            except MissingParseError as error:
                advice = "extract the items with both parses and their labels, or choose another encoder"
                raise type(error)(
                    f"item {quote(item.id)} {error}, which the encoder needs; {advice}", path, line
                ) from None
        if not line:
            raise InputError("has no items; check the counts that the command that wrote it printed", path)
    for item in _made_for_training(paths, settings) if training else ():
        builder.add(item)
    return builder.build(left_out)
