"""Sentences packed once into arrays, so that a batch is a few array operations."""

import struct
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Forest, Indices, starts
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.text.spelling import as_texts
from treeprobe.graphs.trees import build_tree

_MAX_LABELS = 32_767

NO_FOCUS = -1
"""The focus of a sentence that a task asks about as a whole."""


def runs(offsets: Indices, chosen: Indices) -> tuple[Indices, Indices, Indices]:
    """For the chosen runs of an array: their elements' places, their new offsets, each element's run."""
    first = offsets[chosen]
    sizes = offsets[chosen + 1] - first
    new_offsets = starts(sizes)
    owner = np.arange(len(chosen)).repeat(sizes)
    return np.arange(len(owner)) + (first - new_offsets[:-1])[owner], new_offsets, owner


@dataclass(frozen=True)
class _PackedTrees:
    offsets: Indices
    nodes: NDArray[np.int16]
    """A row for each node: parent, slot, height and word, then label and relation if they are kept."""

    def forest(self, chosen: Indices) -> Forest:
        places, offsets, tree = runs(self.offsets, chosen)
        parent, slot, height, word, *labels = self.nodes.take(places, axis=0).T.astype(np.int64, order="C")
        np.add(parent, offsets[tree], out=parent, where=parent >= 0)
        return Forest(parent, slot, height, tree, word, *labels)


@dataclass(frozen=True)
class Corpus:
    """The words and graphs of many sentences. Tags, lemmas and features are never packed."""

    types: list[str]
    """The distinct words."""
    labels: list[str]
    """The distinct node and edge labels, after "" for none."""
    tokens: NDArray[np.int32]
    """Each word's index in ``types``, with the sentences end to end."""
    offsets: Indices
    focus: Indices
    """The position, in each sentence, of the word that a task asks about, or -1 if it asks about the whole."""
    trees: dict[str, _PackedTrees]

    def __len__(self) -> int:
        return len(self.focus)

    def counts(self) -> Indices:
        """How often each of ``types`` occurs."""
        counts = np.zeros(len(self.types), np.int64)
        np.add.at(counts, self.tokens, 1)  # bincount would first copy the tokens to 64 bits
        return counts

    def unknown_label_share(self, known: Sequence[str]) -> float:
        """Of the labels that its nodes and edges carry, the share that is not among the known."""
        counts = np.zeros(len(self.labels), np.int64)
        for trees in self.trees.values():
            counts += np.bincount(trees.nodes[:, 4:].ravel(), minlength=len(counts))
        return float(counts[1:][~np.isin(self.labels[1:], known)].sum() / max(1, counts[1:].sum()))

    def places(self, chosen: Indices) -> Indices:
        """Where the chosen sentences' words are in ``tokens``."""
        return runs(self.offsets, chosen)[0]

    def words(self, chosen: Indices) -> tuple[NDArray[np.int32], Indices]:
        """The chosen sentences' tokens end to end, and where each sentence starts."""
        places, offsets, _ = runs(self.offsets, chosen)
        return self.tokens[places], offsets

    def forest(self, kind: str, chosen: Indices) -> Forest:
        """The chosen sentences' graphs, with label ids that index ``labels``."""
        return self.trees[kind].forest(chosen)


class CorpusBuilder:
    """Packs sentences as they stream past, at 4 bytes a word and 8 a node (12 with labels)."""

    def __init__(self, graphs: Sequence[str], *, labelled: bool = False, branching: str = "right"):
        self._labelled, self._branching = labelled, branching
        self._types: dict[str, int] = {}
        self._labels = {"": 0}
        self._tokens, self._lengths, self._focus = array("i"), array("q"), array("q")
        self._nodes = {kind: array("h") for kind in as_texts(graphs)}
        self._sizes = {kind: array("q") for kind in self._nodes}

    def add(self, sentence: Sentence, focus: int = 0) -> None:
        """Add a sentence with the position of its focus word, or -1 if it has none."""
        if not NO_FOCUS <= focus < len(sentence.words):
            raise InputError(f"focus {focus} is outside a sentence of {len(sentence.words)} words")
        trees = {kind: build_tree(sentence, kind, self._branching) for kind in self._nodes}
        for kind, tree in trees.items():
            columns = [tree.parents, tree.slots, tree.heights, tree.words]
            if self._labelled:
                columns += [_number(names, self._labels) for names in (tree.labels, tree.relations)]
                if len(self._labels) > _MAX_LABELS:
                    raise InputError(f"the graphs have over {_MAX_LABELS:,} distinct labels; simplify them")
            rows = [0] * (len(columns) * len(tree.parents))
            for place, column in enumerate(columns):
                rows[place :: len(columns)] = column
            self._nodes[kind].frombytes(struct.pack(f"{len(rows)}h", *rows))  # twice as fast as fromlist
            self._sizes[kind].append(len(tree.parents))
        self._tokens.fromlist(_number(sentence.words, self._types))
        self._lengths.append(len(sentence.words))
        self._focus.append(focus)

    def build(self) -> Corpus:
        """The corpus, which shares the builder's memory: nothing can be added afterwards."""
        width = 6 if self._labelled else 4
        trees = {
            kind: _PackedTrees(starts(self._sizes[kind]), np.frombuffer(nodes, np.int16).reshape(-1, width))
            for kind, nodes in self._nodes.items()
        }
        tokens, focus = np.frombuffer(self._tokens, np.int32), np.frombuffer(self._focus, np.int64)
        return Corpus(list(self._types), list(self._labels), tokens, starts(self._lengths), focus, trees)


def _number(names: Iterable[str], ids: dict[str, int]) -> list[int]:
    return [ids[name] if name in ids else ids.setdefault(name, len(ids)) for name in names]


def pack(
    sentences: Iterable[Sentence], graphs: Sequence[str], *, labelled: bool = False, branching: str = "right"
) -> Corpus:
    """Pack sentences with the focus on each one's middle word. ``CorpusBuilder`` lets you choose it."""
    builder = CorpusBuilder(graphs, labelled=labelled, branching=branching)
    for sentence in sentences:
        builder.add(sentence, len(sentence.words) // 2)
    return builder.build()
