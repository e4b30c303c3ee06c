"""What every back end answers."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.cells import TreeCell
from treeprobe.models.devices import send


def is_built_in(cell: TreeCell) -> bool:
    """The package's own cells change nothing in place, and ``apply_node`` returns all that their messages read.

    That spares them some copying on the back ends that call a cell's functions.
    """
    return type(cell).__module__.startswith("treeprobe.models.")


class Backend(ABC):
    name: ClassVar[str]

    def why_absent(self, device: torch.device) -> str | None:
        """Why it cannot run on this device and machine, if it cannot."""
        return None

    def on(self, device: torch.device) -> "Backend":
        """The back end that runs when this one is asked for by name. It may warn or refuse."""
        return self

    @abstractmethod
    def run(
        self, cell: TreeCell, forest: Forest, x: Tensor, rows: Indices | None, at: Indices | None, downward: bool
    ) -> Tensor | None:
        """h at the nodes ``at``, or None to leave this call to ``torch``. The arguments are ``TreeLayer.forward``'s."""


class Interpreter(Backend):
    """A back end that calls the cell's own functions."""

    @abstractmethod
    def states(self, cell: TreeCell, forest: Forest, x: Tensor, downward: bool) -> Tensor:
        """Every node's h, from a row of ``x`` for each node. The forest is not empty."""

    def run(
        self, cell: TreeCell, forest: Forest, x: Tensor, rows: Indices | None, at: Indices | None, downward: bool
    ) -> Tensor:
        if rows is not None:
            x = nn.functional.embedding(send(x.device, rows + 1)[0], nn.functional.pad(x, (0, 0, 1, 0)))
        h = self.states(cell, forest, x, downward) if len(forest) else cell.prepare(x)["h"]
        if len(forest) == len(forest.roots):
            # No edge used the recurrent weights. They get zeros, not None, as on the compiled back ends.
            h = h + sum(parameter.flatten()[:0].sum() for parameter in cell.parameters())
        return h if at is None else h.index_select(0, send(x.device, at)[0])
