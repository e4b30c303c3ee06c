"""Counting useful arithmetic: the matrix products that the equations need and a contender performs."""

import numpy as np

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.bilstm import chains_to_focus


def _layer_flops(forest: Forest, rows: Indices, binary: bool, width: int, size: int, contender: str) -> tuple[int, int]:
    """Forward operations in input products, and in recurrent ones."""
    inner, fed, below_root = forest.height > 0, rows >= 0, forest.parent >= 0
    if contender in ("fused", "triton", "resident"):  # one input product for each distinct word
        inputs, forgetting = len(np.unique(rows[fed])), len(np.unique(rows[fed & inner]))
    else:
        inputs, forgetting = int(fed.sum()), int((fed & inner).sum())
    if binary:
        squares = 10 * int(inner.sum())
    else:
        leaves = rows[below_root & ~inner]
        lifted = int((below_root & inner).sum()) + len(np.unique(leaves) if contender == "fused" else leaves)
        squares = 3 * int(inner.sum()) + lifted
    return 2 * (3 * inputs + forgetting) * width * size, 2 * squares * size * size


def useful_flops(batch: Batch, size: int, contender: str, training: bool) -> int:
    """Without padding, zero inputs, leaves' forget gates, or what a BiLSTM computes beyond the focus.

    Work that a contender shares counts once. Going backwards, a recurrent product costs two more and
    an input product one more, since the word vectors are frozen.
    """
    if batch.graphs:
        (kind,) = batch.graphs
        layers = [(batch.forest(kind), batch.rows(batch.forest(kind)), kind != "dependency")]
    else:
        layers = [(chains, rows, False) for chains, rows in chains_to_focus(batch)]
    counts = [_layer_flops(*layer, batch.vectors.shape[1], size, contender) for layer in layers]
    return sum(2 * inputs + 3 * recurrent if training else inputs + recurrent for inputs, recurrent in counts)
