"""Compiled index work for batches. In NumPy it is dozens of calls, which outlast a one-sentence sweep."""

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.forest import Indices
from treeprobe.models.backends.fused.compiler import kernel


@kernel
def gather_words(
    chosen: Indices, starts: Indices, types: NDArray[np.int32], all_focus: Indices, type_rows: Indices
) -> tuple[Indices, Indices, Indices, Indices]:
    """The chosen sentences' distinct table rows, each word's place among those, their offsets and focus words."""
    total = 0
    for sentence in chosen:
        if not 0 <= sentence < len(all_focus):
            raise IndexError("a chosen sentence is outside the corpus")
        total += starts[sentence + 1] - starts[sentence]
    size = 16
    while size < 2 * total:
        size *= 2
    seen, rows, tokens = np.zeros(size, np.int64), np.zeros(total, np.int64), np.zeros(total, np.int64)
    offsets, focus = np.zeros(len(chosen) + 1, np.int64), np.zeros(len(chosen), np.int64)
    count = word = 0
    for number in range(len(chosen)):
        for place in range(starts[chosen[number]], starts[chosen[number] + 1]):
            row = type_rows[types[place]]
            cell = (row * 0x9E3779B1 >> 8) & (size - 1)  # a hash table of places in rows, counted from 1
            while seen[cell] and rows[seen[cell] - 1] != row:
                cell = (cell + 1) & (size - 1)
            if not seen[cell]:
                rows[count] = row
                count += 1
                seen[cell] = count
            tokens[word] = seen[cell] - 1
            word += 1
        offsets[number + 1], focus[number] = word, all_focus[chosen[number]]
    return rows[:count], tokens, offsets, focus


@kernel
def gather_nodes(chosen: Indices, starts: Indices, nodes: NDArray[np.int16], label_ids: Indices) -> Indices:
    """``Corpus.forest``'s arrays, as rows in the order of ``Forest``'s fields, for sentences known to exist."""
    total = 0
    for sentence in chosen:
        total += starts[sentence + 1] - starts[sentence]
    columns = np.zeros((nodes.shape[1] + 1, total), np.int64)
    node = 0
    for tree in range(len(chosen)):
        first = node
        for place in range(starts[chosen[tree]], starts[chosen[tree] + 1]):
            columns[0, node] = nodes[place, 0] + first if nodes[place, 0] >= 0 else -1
            columns[1, node], columns[2, node] = nodes[place, 1], nodes[place, 2]
            columns[3, node], columns[4, node] = tree, nodes[place, 3]
            for column in range(4, nodes.shape[1]):
                columns[column + 1, node] = label_ids[nodes[place, column]]
            node += 1
    return columns


@kernel
def node_rows(word: Indices, tree: Indices, tokens: Indices, offsets: Indices) -> Indices:
    """The token of each node's word, or -1."""
    rows = np.zeros(len(word), np.int64)
    for node in range(len(word)):
        if node >= len(tree) or not 0 <= tree[node] < len(offsets) - 1:
            raise IndexError("there are more trees than sentences")
        place = offsets[tree[node]] + word[node]
        if word[node] >= 0 and not 0 <= place < min(offsets[tree[node] + 1], len(tokens)):
            raise IndexError("a node's word is beyond its sentence")
        rows[node] = tokens[place] if word[node] >= 0 else -1
    return rows


@kernel
def gather_chains(tokens: Indices, offsets: Indices, focus: Indices, backwards: bool) -> Indices:
    """Chains from one end of each sentence to its focus, as rows of parents, heights, trees and tokens.

    Where the focus is -1, the chain goes on to the other end.
    """
    if len(offsets) != len(focus) + 1 or offsets[0] < 0 or offsets[-1] > len(tokens):
        raise IndexError("the batch's offsets do not fit its words")
    total, sizes = 0, np.zeros(len(focus), np.int64)
    for tree in range(len(focus)):
        length = offsets[tree + 1] - offsets[tree]
        if length < 1 or not -1 <= focus[tree] < length:
            raise IndexError("a focus is outside its sentence")
        sizes[tree] = length if focus[tree] < 0 else length - focus[tree] if backwards else focus[tree] + 1
        total += sizes[tree]
    columns = np.zeros((4, total), np.int64)
    node = 0
    for tree in range(len(focus)):
        start, step = (offsets[tree + 1] - 1, -1) if backwards else (offsets[tree], 1)
        for height in range(sizes[tree]):
            columns[0, node], columns[1, node], columns[2, node] = node + 1, height, tree
            columns[3, node] = tokens[start + step * height]
            node += 1
        columns[0, node - 1] = -1
    return columns
