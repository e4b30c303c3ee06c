"""An RNNG's stacks, one action at a time, for a search in which the trees are not known."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear

from treeprobe.models.language.rnng import RNNG

State = tuple[Tensor, Tensor]
"""h and c."""


class Stacks(NamedTuple):
    """A row for each stack. An action needs only a stack's top entry, and REDUCE the stack that ``outer`` names."""

    h: Tensor
    """[stacks, layers, hidden], as is ``c``."""
    c: Tensor
    phrase_h: Tensor
    """The innermost open phrase's children so far, composed."""
    phrase_c: Tensor
    label: Tensor
    """That phrase's label."""
    outer: Tensor
    """The search's number for the stack beneath that phrase's bracket, or -1."""
    size: Tensor
    opens: Tensor
    new_opens: Tensor
    """How many brackets have been opened since the last word."""

    def take(self, rows: Tensor) -> "Stacks":
        return Stacks(*(column.index_select(0, rows) for column in self))


def joined(parts: Sequence[Stacks]) -> Stacks:
    return Stacks(*map(torch.cat, zip(*parts, strict=True)))


def _finish(gates: Tensor, kept: Tensor) -> State:
    """An LSTM's new state, from its gates i, o and u and the memory that its forget gates have kept."""
    i, o, u = gates.chunk(3, 1)
    c = kept.addcmul_(i.sigmoid(), u.tanh())
    return c.tanh().mul_(o.sigmoid()), c


class Transitions:
    """What each action does to stacks, by the equations that ``RNNG`` sweeps."""

    def __init__(self, model: RNNG):
        self.model, self.phrases = model, model.compose.cell
        self.cells = [layer.get_submodule("cell") for layer in model.stack]
        self.label_gates = self._gates(model.labels.weight)
        self.label_phrase_gates = linear(model.labels.weight, self.phrases.W, self.phrases.b)

    def blank(self) -> Stacks:
        """One stack, on which generating ``<eos>`` gives the empty stack."""
        weight = self.model.actions.weight
        state, phrase = weight.new_zeros(1, len(self.cells), weight.shape[1]), self.model.labels.weight[:1] * 0
        zero = weight.new_zeros(1, dtype=torch.long)
        return Stacks(state, state, phrase, phrase, zero, zero - 1, zero, zero, zero)

    def _gates(self, x: Tensor, layer: int = 0) -> Tensor:
        cell = self.cells[layer]
        return linear(x, cell.get_parameter("W"), cell.get_parameter("b"))

    def _push(self, stacks: Stacks, rows: Tensor, gates: Tensor) -> State:
        """The states of entries with these input gates. Those on the same row share its recurrent product."""
        distinct, places = rows.unique(return_inverse=True)
        hs: list[Tensor] = []
        cs: list[Tensor] = []
        for layer, cell in enumerate(self.cells):
            if layer:
                gates = self._gates(hs[-1], layer)
            gates = linear(stacks.h[distinct, layer], cell.get_parameter("U")).index_select(0, places).add_(gates)
            iou, f = gates.split(3 * stacks.h.shape[2], 1)
            h, c = _finish(iou, f.sigmoid().mul_(stacks.c[:, layer].index_select(0, rows)))
            hs.append(h)
            cs.append(c)
        return torch.stack(hs, 1), torch.stack(cs, 1)

    def _add_child(self, below: Stacks, x: Tensor, child: State) -> Stacks:
        """Push a word or a finished phrase, which is also the latest child of the innermost open phrase."""
        width = x.shape[1]
        iou, f = self.label_phrase_gates[below.label].split(3 * width, 1)
        mixed, first, second = linear(torch.cat([below.phrase_h, child[0]], 1), self.phrases.U).split(
            [3 * width, width, width], 1
        )
        phrase = _finish(iou + mixed, (f + first).sigmoid() * below.phrase_c + (f + second).sigmoid() * child[1])
        state = self._push(below, torch.arange(len(x), device=x.device), self._gates(x))
        return Stacks(*state, *phrase, below.label, below.outer, below.size + 1, below.opens, below.new_opens * 0)

    def generate(self, stacks: Stacks, words: Tensor) -> Stacks:
        """After ``<eos>``, a stack is empty again."""
        x, ends = self.model.encoder(words), words == self.model.end
        leaf = _finish(linear(x, self.phrases.W, self.phrases.b)[:, : 3 * x.shape[1]], torch.zeros_like(x))
        h, c = (state.masked_fill(ends[:, None, None], 0) for state in (stacks.h, stacks.c))
        return self._add_child(stacks._replace(h=h, c=c, size=stacks.size.masked_fill(ends, -1)), x, leaf)

    def reduce(self, stacks: Stacks, rows: Tensor, numbered: Stacks) -> Stacks:
        """``numbered`` has the stacks that these rows' ``outer`` name."""
        phrase = stacks.phrase_h[rows], stacks.phrase_c[rows]
        return self._add_child(numbered.take(stacks.outer[rows]), phrase[0], phrase)

    def open(self, stacks: Stacks, rows: Tensor, labels: Tensor, first_number: int) -> Stacks:
        """``first_number`` is the search's number for the first of the stacks."""
        state = self._push(stacks, rows, self.label_gates.index_select(0, labels))
        nothing = stacks.phrase_h.new_zeros(len(rows), stacks.phrase_h.shape[1])
        counts = (column[rows] + 1 for column in (stacks.size, stacks.opens, stacks.new_opens))
        return Stacks(*state, nothing, nothing, labels, first_number + rows, *counts)
