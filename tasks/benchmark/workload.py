"""The sentences that are timed."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import Paths, StrPath, as_paths
from treeprobe.graphs.sentence import Constituency, Dependencies, Sentence
from treeprobe.graphs.treebanks.treebank import read_treebank
from treeprobe.models.words.embedding import MASK
from treeprobe.tasks.agreement.items import read_items

MAX_SENTENCES = 20_000
"""A larger source is sampled down to this many."""


@dataclass(frozen=True)
class Workload:
    """The sentences that a benchmark is timed on, with the position of each one's focus word."""

    name: str
    sentences: list[Sentence]
    focus: list[int]
    """An item's masked verb, or else the middle word."""


def _random_sentences(count: int, seed: int) -> Iterator[Sentence]:
    """From 5 to 45 words drawn by Zipf's law from 10,000, with random neighbours joined until one tree is left."""
    rng = random.Random(seed)
    for _ in range(count):
        length = rng.randint(5, 45)
        spans, heads = [(word, word) for word in range(length)], [-1] * length  # each span's node and head
        phrases: list[tuple[str, list[int]]] = []
        while len(spans) > 1:
            place = rng.randrange(len(spans) - 1)
            (left, head), (right, dependent) = spans[place : place + 2]
            if rng.random() < 0.5:
                head, dependent = dependent, head
            heads[dependent] = head
            spans[place : place + 2] = [(~len(phrases), head)]
            phrases.append(("", [left, right]))
        words = tuple(f"w{int(10_000 ** rng.random())}" for _ in range(length))
        yield Sentence(words, Dependencies(tuple(heads)), Constituency.from_phrases(length, phrases))


def load_workload(
    *, conllu: StrPath | None = None, trees: StrPath | None = None, items: Paths = (), seed: int = 0
) -> Workload:
    """A treebank's sentences, agreement items, or, given neither, 4,096 generated trees."""
    items = as_paths(items)
    if items and (conllu or trees):
        raise InputError("time either a treebank or --items, not both")
    if items:
        pairs = ((item.masked_sentence(MASK), item.verb) for path in items for item in read_items(path))
    else:
        sentences = read_treebank(conllu, trees) if conllu or trees else _random_sentences(4096, seed)
        pairs = ((sentence, len(sentence.words) // 2) for sentence in sentences)
    rng, kept = random.Random(seed), []
    for seen, pair in enumerate(pairs):
        if seen < MAX_SENTENCES:
            kept.append(pair)
        elif (place := rng.randrange(seen + 1)) < MAX_SENTENCES:
            kept[place] = pair
    name = " + ".join(Path(path).name for path in (conllu, trees, *items) if path) or "generated trees"
    if not kept:
        raise InputError("has no items; name a file that has some", name)
    return Workload(name, [sentence for sentence, _ in kept], [focus for _, focus in kept])
