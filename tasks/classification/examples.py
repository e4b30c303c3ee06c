"""Labelled sentences, packed as a model with given settings sees them."""

import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol

from typing_extensions import TypeVar

from treeprobe.graphs.corpus import Corpus, CorpusBuilder, runs
from treeprobe.graphs.forest import Indices
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.syntax.controls import with_control_trees
from treeprobe.graphs.trees import MissingParseError
from treeprobe.models.encoders import Encoder
from treeprobe.models.words.embedding import UNKNOWN
from treeprobe.tasks.classification.metrics import Classes
from treeprobe.tasks.classification.settings import Settings


class Examples(Protocol):
    """An entry for each example. Only ``corpus`` reaches an encoder."""

    @property
    def corpus(self) -> Corpus: ...
    @property
    def ids(self) -> list[str]: ...
    @property
    def targets(self) -> Classes: ...


E = TypeVar("E", bound=Examples, default=Any)


@dataclass(frozen=True)
class NodeTargets:
    """A class, or -1 for none, for each node of the first kind of graph that the encoder reads."""

    classes: Indices
    offsets: Indices
    """Where each sentence's nodes begin, then the number of nodes."""

    def of(self, chosen: Indices) -> Indices:
        return self.classes[runs(self.offsets, chosen)[0]]


class UnlabelledError(MissingParseError):
    """An encoder that reads labels was given trees without any."""


@lru_cache(100_000)
def _unless_punctuation(word: str) -> str:
    return UNKNOWN if all(unicodedata.category(char)[0] == "P" or char == "`" for char in word) else word


def apply_controls(sentence: Sentence, settings: Settings) -> Sentence:
    """The sentence with its punctuation hidden and its trees replaced or corrupted, as far as the settings ask."""
    if settings.hide_punctuation:
        sentence = replace(sentence, words=tuple(map(_unless_punctuation, sentence.words)))
    return with_control_trees(sentence, settings.control, settings.corruption, settings.seed, settings.branching)


class SentencePacker(CorpusBuilder):
    """Packs the graphs that an encoder reads, after ``apply_controls``."""

    def __init__(self, encoder: type[Encoder], settings: Settings):
        super().__init__(encoder.graphs, labelled=encoder.labelled, branching=settings.branching)
        self._settings = settings
        self._need_labels = encoder.graphs if encoder.labelled and settings.control == "none" else ()

    def add(self, sentence: Sentence, focus: int = 0) -> None:
        for kind in self._need_labels:
            arcs, tree = sentence.dependencies, sentence.constituency
            if (
                (arcs and not arcs.relations)
                if kind == "dependency"
                else (tree and tree.labels and not any(tree.labels))
            ):
                raise UnlabelledError(f"has no labels on its {kind} tree")
        super().add(apply_controls(sentence, self._settings), focus)
