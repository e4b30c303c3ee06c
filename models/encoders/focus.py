"""Reading a sentence at its focus word, and what stands in for that word where there is none."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from treeprobe.graphs.corpus import NO_FOCUS
from treeprobe.graphs.forest import Forest, Indices, starts
from treeprobe.graphs.walks import word_nodes
from treeprobe.models.batch import Batch
from treeprobe.models.devices import send
from treeprobe.models.encoders.base import Encoder, lookup


def focus_or_root(batch: Batch, forest: Forest) -> Indices:
    """[sentences]: the focus word's node, or else the root."""
    focused = word_nodes(forest, batch.offsets)[batch.offsets[:-1] + batch.focus]
    return np.where(batch.has_focus, focused, forest.roots)


def focus_or_mean(batch: Batch, states: Tensor, rows: Indices | None = None) -> Tensor:
    """[sentences, width]: the focus word's state, or else the mean over the words.

    ``rows`` gives each word's row of ``states``, if they are not the words in order.
    """
    rows = np.arange(len(batch.tokens)) if rows is None else rows
    if batch.has_focus.all():
        return lookup(states, rows[batch.focus_words])
    read = np.repeat(~batch.has_focus, batch.lengths)
    read[batch.given_focus_words] = True
    places, firsts = send(states.device, rows[read], starts(np.where(batch.has_focus, 1, batch.lengths))[:-1])
    return nn.functional.embedding_bag(places, states, firsts, mode="mean")


@torch.no_grad()
def depends_on_focus(encoder: Encoder, batch: Batch) -> bool:
    """Whether the encoder's vectors for these sentences, with random words, change as their focus moves."""
    device, words = batch.vectors.device, len(batch.tokens)
    vectors = torch.randn(words, batch.vectors.shape[1], generator=torch.Generator().manual_seed(0))
    batch = replace(batch, vectors=vectors.to(batch.vectors), tokens=np.arange(words))

    def encoded(focus: Indices) -> Tensor:
        with torch.random.fork_rng([device] * (device.type == "cuda")):
            out: Tensor = encoder(replace(batch, focus=focus))
        return out

    modes = {module: module.training for module in encoder.modules()}
    encoder.eval()
    try:
        first = encoded(np.zeros(len(batch), np.int64))
        others = batch.lengths // 2, batch.lengths - 1, np.full(len(batch), NO_FOCUS)
        return not all(torch.allclose(first, encoded(focus), 1e-4, 1e-5, equal_nan=True) for focus in others)
    finally:
        for module, training in modes.items():
            module.training = training
