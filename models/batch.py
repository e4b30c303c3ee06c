"""What an encoder is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from treeprobe.graphs.conversion import as_forest
from treeprobe.graphs.corpus import NO_FOCUS, Corpus
from treeprobe.graphs.dgl_graphs import DGLGraph, to_dgl
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Forest, Indices
from treeprobe.graphs.walks import word_nodes
from treeprobe.models.words.embedding import Embedding


@cache
def _gathering() -> Any:
    """The compiled index work, imported on first use because Numba is slow to load."""
    from treeprobe.models.backends.fused import gathering

    return gathering


@dataclass(frozen=True)
class Batch:
    """Sentences laid end to end: their words' vectors, their graphs and at most one focus word each.

    The index arrays are NumPy arrays on the host; only ``vectors`` is on the model's device.
    """

    vectors: Tensor
    """[rows, width]. Words with the same vector of a table share one row, so that it is multiplied only once."""
    tokens: Indices
    """[words]: each word's row of ``vectors``."""
    offsets: Indices
    """[sentences + 1]: sentence s has the words from ``offsets[s]`` to ``offsets[s + 1]``."""
    focus: Indices
    """[sentences]: the position, in each sentence, of the word in question (the mask), or -1 if there is none."""
    graphs: Mapping[str, Forest | DGLGraph] = field(default_factory=dict)
    """The graphs that the encoder declared, by kind: each a forest or a batched DGL graph."""

    def __post_init__(self) -> None:
        for name in ("tokens", "offsets", "focus"):
            if type(values := getattr(self, name)) is not np.ndarray:  # a list or a tensor will do
                object.__setattr__(self, name, np.asarray(values, np.int64))

    def __len__(self) -> int:
        """The number of sentences."""
        return len(self.focus)

    @property
    def lengths(self) -> Indices:
        """Each sentence's number of words."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def has_focus(self) -> NDArray[np.bool_]:
        """[sentences]: whether each has a focus word."""
        flags: NDArray[np.bool_] = self.focus != NO_FOCUS
        return flags

    @property
    def given_focus_words(self) -> Indices:
        """``focus_words`` of just the sentences that have one."""
        return (self.offsets[:-1] + self.focus)[self.has_focus]

    @property
    def focus_words(self) -> Indices:
        """[sentences]: each focus word's place among all the words. Every sentence must have one."""
        if not self.has_focus.all():
            cause = "the encoder reads at the focus word, but a sentence has none"
            raise InputError(f"{cause}; give each sentence one, or read with focus_or_mean or focus_or_root")
        return self.offsets[:-1] + self.focus

    def focus_nodes(self, forest: Forest) -> Indices:
        """[sentences]: each focus word's node."""
        return word_nodes(forest, self.offsets)[self.focus_words]

    def forest(self, kind: str) -> Forest:
        """The graphs of one kind, a tree for each sentence."""
        forest = as_forest(self._graph(kind))
        if len(forest.roots) != len(self):
            raise InputError(f"the batch has {len(self)} sentences but {len(forest.roots)} {kind} trees")
        return forest

    def dgl_graph(self, kind: str) -> DGLGraph:
        """The graphs of one kind as a batched DGL graph, which the caller is free to write fields to."""
        graph = self._graph(kind)
        return to_dgl(graph) if isinstance(graph, Forest) else graph.local_var()

    def rows(self, forest: Forest) -> Indices:
        """[nodes]: each node's row of ``vectors``, or -1 where it has no input."""
        if forest.word is None:
            raise InputError('the graph has no ndata["word"]; give each node its word\'s position, or -1')
        try:
            rows: Indices = _gathering().node_rows(forest.word, forest.tree, self.tokens, self.offsets)
        except IndexError as error:
            raise InputError(f"{error}; keep graphs and sentences in one order") from None
        return rows

    def _graph(self, kind: str) -> Forest | DGLGraph:
        if kind not in self.graphs:
            raise InputError(f"the batch has no {kind} graphs; it has {', '.join(self.graphs) or 'none'}")
        return self.graphs[kind]


class Batcher:
    """Makes batches from a corpus, with a model's vectors and its numbering of labels."""

    def __init__(self, corpus: Corpus, embedding: Embedding, labels: Sequence[str] = ("",)):
        self.corpus, self.embedding = corpus, embedding
        self.type_rows = embedding.vocabulary.rows(corpus.types)
        """For each of the corpus's distinct words, its row of the vocabulary."""
        self._in_context = embedding.in_context(corpus)
        ids = {label: number for number, label in enumerate(labels)}
        self._label_ids = np.array([ids.get(label, 0) for label in corpus.labels], np.int64)

    def __call__(self, chosen: ArrayLike) -> Batch:
        """The batch of the sentences with these numbers."""
        corpus, numbers = self.corpus, np.ascontiguousarray(chosen, np.int64)
        words = _gathering().gather_words(numbers, corpus.offsets, corpus.tokens, corpus.focus, self.type_rows)
        rows, tokens, offsets, focus = words
        graphs = {
            kind: Forest(*_gathering().gather_nodes(numbers, trees.offsets, trees.nodes, self._label_ids))
            for kind, trees in corpus.trees.items()
        }
        if self._in_context is not None:
            return Batch(self._in_context(numbers), np.arange(len(tokens)), offsets, focus, graphs)
        return Batch(self.embedding(rows), tokens, offsets, focus, graphs)
