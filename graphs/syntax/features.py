"""A word's tag and UD features, whichever of them its sentence has."""

from collections.abc import Mapping
from functools import lru_cache

from treeprobe.graphs.sentence import Sentence

Features = Mapping[str, tuple[str, ...]]
"""Each feature's values: ``Person=1,2,3`` has three."""


@lru_cache(10_000)
def _parsed(text: str) -> Features:
    pairs = (feature.partition("=") for feature in text.split("|"))
    return {name: tuple(values.split(",")) for name, _, values in pairs if values}


def features_of(sentence: Sentence, word: int) -> Features:
    return _parsed(sentence.features[word]) if sentence.features else {}


def finest_tags(sentence: Sentence) -> tuple[str, ...]:
    return sentence.xpos or sentence.upos or ("_",) * len(sentence.words)


def has_penn_tags(sentence: Sentence) -> bool:
    """Only a finite verb's tag shows it, because other tag sets use NN too, and for plurals as well."""
    return not {"VBZ", "VBP", "VBD"}.isdisjoint(finest_tags(sentence))
