"""An encoder's layouts for a whole corpus, worked out once on the host."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from treeprobe.graphs.corpus import runs
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Forest, Indices, starts
from treeprobe.models.backends.triton.forests import node_columns
from treeprobe.models.batch import Batcher
from treeprobe.models.encoders.layouts import Layout, LayoutEncoder
from treeprobe.models.layers import custom_layers
from treeprobe.models.resident.likeness import likeness_of

WORDS = "\0words"
"""The name of the table of words, which no layout can have."""

_SENTENCES_AT_ONCE = 4096


@dataclass(frozen=True)
class Table:
    """A run of rows for each sentence: one for each word, or for each node of a layout."""

    values: NDArray[Any]
    sizes: Indices
    counted_in: tuple[str | None, ...]
    """For each column, the table whose rows it names, counting from the sentence's first; or None for plain numbers."""

    def of(self, sentences: Indices) -> NDArray[Any]:
        """These sentences' rows, end to end."""
        return self.values.take(runs(starts(self.sizes), sentences)[0], axis=0)


@dataclass(frozen=True)
class PackedLayout(Table):
    """The columns are the first four fields of a ``DeviceForest``, any relations, the layout's rows, and any marks."""

    roots: Indices
    leaves: Indices
    row_shape: tuple[int, ...]
    marked: bool
    levels: int
    chains: bool
    binary: bool
    likeness: Forest


def _sizes(name: str, layout: Layout, sentences: int) -> Indices:
    forest = layout.forest
    if len(forest.roots) != sentences or (np.diff(forest.tree) < 0).any():
        raise InputError(f"the layout {name} must have one tree for each sentence, with the trees end to end")
    return np.bincount(forest.tree, minlength=sentences)


def _pack_layout(name: str, layout: Layout, sizes: dict[str, Indices], with_relations: bool) -> PackedLayout:
    forest, source = layout.forest if with_relations else replace(layout.forest, relation=None), layout.source or WORDS
    try:
        columns, binary = [*node_columns(forest, binary=True)], True
    except ValueError:
        columns, binary = [*node_columns(forest, binary=False)], False
    height, chains = columns[0], bool(columns[2].max() < 0)
    inputs = np.asarray(layout.rows).reshape(len(forest), -1).T
    relations = [] if forest.relation is None else [forest.relation]
    columns += [*relations, *inputs] if layout.marks is None else [*relations, *inputs, np.asarray(layout.marks)]
    counted_in = (None, name, name, None, *[None] * len(relations), *[source] * len(inputs), None)[: len(columns)]
    for place, table in enumerate(counted_in):
        if table is not None:
            local, given = columns[place] - starts(sizes[table])[forest.tree], columns[place] != -1
            if (given & ((local < 0) | (local >= sizes[table][forest.tree]))).any():
                raise InputError(f"a node of the layout {name} reads a row outside its own sentence")
            columns[place] = np.where(given, local, -1)
    values = np.stack(columns, 1)
    if values.dtype.kind != "i":
        raise InputError(f"the rows and marks of the layout {name} must be whole numbers")
    return PackedLayout(
        values.astype(np.int16 if np.abs(values).max() < 2**15 else np.int32), sizes[name], counted_in,
        roots=forest.roots - starts(sizes[name])[:-1], leaves=np.bincount(forest.tree[height == 0]),
        row_shape=np.shape(layout.rows)[1:], marked=layout.marks is not None, levels=int(height.max()) + 1,
        chains=chains, binary=binary, likeness=likeness_of([forest]),
    )  # fmt: skip


def _join(parts: Sequence[PackedLayout]) -> PackedLayout:
    arrays: dict[str, Any] = {
        field: np.concatenate([getattr(part, field) for part in parts])
        for field in ("values", "sizes", "roots", "leaves")
    }
    chains, binary = all(part.chains for part in parts), all(part.binary for part in parts)
    levels, likeness = max(part.levels for part in parts), likeness_of([part.likeness for part in parts])
    return replace(parts[0], **arrays, levels=levels, chains=chains, binary=binary, likeness=likeness)


@torch.no_grad()
def pack_layouts(encoder: LayoutEncoder, batcher: Batcher) -> dict[str, PackedLayout]:
    parts: dict[str, list[PackedLayout]] = {}
    with_relations = bool(custom_layers(encoder))  # the built-in cells never read them
    for first in range(0, len(batcher.corpus), _SENTENCES_AT_ONCE):
        batch = batcher(np.arange(first, min(first + _SENTENCES_AT_ONCE, len(batcher.corpus))))
        # With a row for each word, a layout's rows say which word each node reads.
        layouts = encoder.layouts(replace(batch, tokens=np.arange(len(batch.tokens))))
        sizes = {WORDS: batch.lengths} | {name: _sizes(name, each, len(batch)) for name, each in layouts.items()}
        for name, layout in layouts.items():
            parts.setdefault(name, []).append(_pack_layout(name, layout, sizes, with_relations))
    return {name: _join(each) for name, each in parts.items()}
