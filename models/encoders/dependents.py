"""Child-sum Tree-LSTMs that are told how each word depends on its head, which the paper's cannot see."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.graphs.walks import hung_from, places_from_head
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import EncoderConfig, lookup
from treeprobe.models.encoders.focus import focus_or_root
from treeprobe.models.encoders.layouts import Layout, LayoutEncoder
from treeprobe.models.encoders.stacks import STACK_OPTIONS, Stack
from treeprobe.models.layers import ChildSumTreeLSTM

_MARK_SIZE = 16
_FURTHEST = 4
_PLACES = 2 * _FURTHEST + 1


class _MarkedEncoder(LayoutEncoder):
    """A word's input is its vector beside a learned one for its mark, so its state tells its head what it is."""

    graphs: ClassVar[tuple[str, ...]] = ("dependency",)
    stack_options = STACK_OPTIONS

    def __init__(self, config: EncoderConfig, mark_count: int):
        super().__init__(config)
        self.marks = nn.Parameter(torch.randn(mark_count, _MARK_SIZE))
        self.marks.detach()[: self.labelled] = 0  # no relation, or one that training never saw
        self.layer = ChildSumTreeLSTM(config.input_size + _MARK_SIZE, config.hidden_size, config.backend)
        self.layer_stack = Stack(config, ChildSumTreeLSTM)

    def marked(self, batch: Batch, forest: Forest) -> tuple[Forest, Indices]:
        """The trees to run over, and each node's mark."""
        raise NotImplementedError

    def layouts(self, batch: Batch) -> dict[str, Layout]:
        forest, marks = self.marked(batch, batch.forest("dependency"))
        return {"marked": Layout(forest, batch.rows(forest), marks)}

    def _states(self, vectors: Tensor, tree: Layout, roots: bool) -> Tensor:
        stack = self.layer_stack
        x = torch.cat([lookup(stack.drop(vectors), tree.rows), lookup(self.marks, tree.marks)], 1)
        return stack.run(self.layer, tree.forest, x, at=tree.forest.roots if roots else None)

    def encode(self, vectors: Tensor, layouts: Mapping[str, Layout]) -> Tensor:
        return self._states(vectors, layouts["marked"], roots=True)

    def node_states(self, batch: Batch) -> Tensor:
        return self._states(batch.vectors, self.layouts(batch)["marked"], roots=False)


def _places(forest: Forest) -> Indices:
    places: Indices = places_from_head(forest).clip(-_FURTHEST, _FURTHEST) + _FURTHEST
    return places


class TypedEncoder(_MarkedEncoder):
    """Child-sum over dependencies, with each word's relation to its head."""

    labelled = True

    def __init__(self, config: EncoderConfig):
        super().__init__(config, config.label_count)

    def marked(self, batch: Batch, forest: Forest) -> tuple[Forest, Indices]:
        return forest, forest.relations()


class OrderedEncoder(_MarkedEncoder):
    """Child-sum over dependencies, with each word's side of its head and its order there."""

    def __init__(self, config: EncoderConfig):
        super().__init__(config, _PLACES)

    def marked(self, batch: Batch, forest: Forest) -> tuple[Forest, Indices]:
        return forest, _places(forest)


class RerootedEncoder(_MarkedEncoder):
    """As ordered, over the tree hung from the mask, and so read there.

    A word also knows whether its edge was reversed, and on which side of the mask it stands. Without a mask, the
    root takes its place.
    """

    def __init__(self, config: EncoderConfig):
        super().__init__(config, 4 * _PLACES)

    def marked(self, batch: Batch, forest: Forest) -> tuple[Forest, Indices]:
        roots, positions = focus_or_root(batch, forest), np.asarray(forest.word)
        hung, before = hung_from(forest, roots), positions < positions[roots][forest.tree]
        return hung, 4 * _places(forest) + 2 * (hung.parent != forest.parent) + before
