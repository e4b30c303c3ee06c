"""Tree-LSTM layers: a cell, run over a graph by one of the back ends."""

from typing import ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from treeprobe.graphs.dgl_graphs import DGLGraph, as_forest
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.backends import dgl as dgl_backend
from treeprobe.models.backends import torch as torch_backend
from treeprobe.models.backends.choice import check_backend, choose_backend, compiled_tree_lstm
from treeprobe.models.cells import BinaryCell, ChildSumCell, LSTMCell, TreeCell
from treeprobe.models.devices import send

_ONLY_STOCK_CELLS = "the {} back end runs only the two built-in layers and their own cells; choose torch or dgl"


def _indices(values: ArrayLike | Tensor | None, name: str) -> Indices | None:
    if values is None:
        return None
    array = values.cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)
    if array.ndim != 1 or (array.dtype.kind not in "iu" and len(array)):
        raise InputError(f"{name} must be a one-dimensional array of integers")
    return np.ascontiguousarray(array, np.int64)


class TreeLayer(nn.Module):
    """Runs any ``TreeCell`` from the leaves to the roots, on the ``dgl`` or ``torch`` back end."""

    def __init__(self, cell: TreeCell, backend: str | None = None):
        super().__init__()
        check_backend(backend)
        if backend in ("fused", "triton") and not isinstance(self, _TreeLSTM):
            raise InputError(_ONLY_STOCK_CELLS.format(backend))
        self.cell = cell
        self.backend = backend

    def forward(
        self,
        graph: Forest | DGLGraph,
        x: Tensor,
        *,
        rows: ArrayLike | Tensor | None = None,
        at: ArrayLike | Tensor | None = None,
    ) -> Tensor:
        """Each node's h, [nodes, hidden], in the graph's own node order.

        Args:
            graph: a DGL graph or batch of trees with edges from child to parent, or a ``Forest``.
            x: [nodes, input], or any number of rows if ``rows`` is given.
            rows: for each node, its row of ``x``, or -1 for zeros. Nodes that share a row share its products.
            at: the nodes whose states to return, if not all of them.
        """
        forest = as_forest(graph)
        if x.dim() != 2:
            raise InputError(f"expected x of shape [nodes, input], received {list(x.shape)}")
        inputs = _indices(rows, "rows")
        if (count := x.shape[0] if inputs is None else len(inputs)) != len(forest):
            raise InputError(f"the graph has {len(forest)} nodes, but there are inputs for {count}")
        return self._run(forest, x, inputs, _indices(at, "at"))

    def _check(self, forest: Forest, x: Tensor, rows: Indices | None, at: Indices | None) -> None:
        for name, values, low, high in (("rows", rows, -1, len(x) - 1), ("at", at, 0, len(forest) - 1)):
            if values is not None and len(values) and (values.min() < low or values.max() > high):
                raise InputError(f"{name} must lie from {low} to {high}, but spans {values.min()} to {values.max()}")

    def _run(self, forest: Forest, x: Tensor, rows: Indices | None, at: Indices | None) -> Tensor:
        self._check(forest, x, rows, at)
        if rows is not None:
            x = nn.functional.embedding(send(x.device, rows + 1)[0], nn.functional.pad(x, (0, 0, 1, 0)))
        if not len(forest):
            h = self.cell.prepare(x)["h"]
        else:
            h = (dgl_backend if self.backend == "dgl" else torch_backend).run(self.cell, forest, x)
        if len(forest) == len(forest.roots):
            # No edge used the recurrent weights. They get zeros, not None, as on the other back ends.
            h = h + sum(parameter.flatten()[:0].sum() for parameter in self.cell.parameters())
        return h if at is None else h.index_select(0, send(x.device, at)[0])


class _TreeLSTM(TreeLayer):
    cell: LSTMCell
    _binary: ClassVar[bool]

    def __init__(self, input_size: int, hidden_size: int, backend: str | None = None):
        if input_size < 1 or hidden_size < 1:
            raise InputError(f"sizes must be positive; received input {input_size} and hidden {hidden_size}")
        super().__init__((BinaryCell if self._binary else ChildSumCell)(input_size, hidden_size), backend)
        self.input_size, self.hidden_size = input_size, hidden_size

    @property
    def has_stock_cell(self) -> bool:
        return type(self.cell) is (BinaryCell if self._binary else ChildSumCell)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}, backend={self.backend!r}"

    def _check(self, forest: Forest, x: Tensor, rows: Indices | None, at: Indices | None) -> None:
        super()._check(forest, x, rows, at)
        if self._binary:
            forest.check_binary()

    def _run(self, forest: Forest, x: Tensor, rows: Indices | None, at: Indices | None) -> Tensor:
        cell, size = self.cell, self.hidden_size
        if not self.has_stock_cell:
            if self.backend in ("fused", "triton"):
                raise InputError(_ONLY_STOCK_CELLS.format(self.backend))
            return super()._run(forest, x, rows, at)
        w, u, b = cell.W, cell.U, cell.b
        if x.shape[1] != self.input_size:
            raise InputError(f"expected x with {self.input_size} columns, received {x.shape[1]}")
        recurrent = (5 * size, 2 * size) if self._binary else (4 * size, size)
        if (w.shape, u.shape, b.shape) != ((4 * size, self.input_size), recurrent, (4 * size,)):
            raise InputError("the cell's weights no longer have the layer's sizes")
        backend = choose_backend(self.backend, x.device)
        compiled = x.dtype == w.dtype == u.dtype == b.dtype == torch.float32 and len(forest)
        if backend in ("dgl", "torch") or not compiled:
            return super()._run(forest, x, rows, at)
        if not x.device == w.device == u.device == b.device:
            raise InputError(f"x is on {x.device} but the layer is on {w.device}; move one of them")
        rows = np.arange(len(forest)) if rows is None else rows
        at = np.arange(len(forest)) if at is None else at
        if backend != "fused" or (self._binary and forest.slot is None):
            self._check(forest, x, rows, at)
        try:
            return compiled_tree_lstm(backend)(x, w, u, b, forest, rows, at, self._binary)
        except ValueError:
            self._check(forest, x, rows, at)  # the fused planner makes these checks faster, but cannot word them
            raise


class BinaryTreeLSTM(_TreeLSTM):
    """The binary Tree-LSTM of Tai et al. (2015); equations 1-6 of Lepori et al. (2020)::

        i   = sigmoid(W_i x + U_i1 h_1 + U_i2 h_2 + b_i)       o likewise, and u with tanh
        f_k = sigmoid(W_f x + U_fk1 h_1 + U_fk2 h_2 + b_f)     for each child k
        c   = i * u + f_1 * c_1 + f_2 * c_2
        h   = o * tanh(c)

    ``graph.edata["slot"]`` is 0 for a left child and 1 for a right one. A missing child counts as zeros.
    ``backend`` is "dgl", "torch", "fused" or "triton"; None takes the fastest for the input's device.
    """

    _binary = True


class ChildSumTreeLSTM(_TreeLSTM):
    """The child-sum Tree-LSTM of Tai et al. (2015); equations 7-13 of Lepori et al. (2020)::

        s   = sum of the children's h_k
        i   = sigmoid(W_i x + U_i s + b_i)                     o likewise, and u with tanh
        f_k = sigmoid(W_f x + U_f h_k + b_f)                   for each child k
        c   = i * u + sum of f_k * c_k
        h   = o * tanh(c)

    ``backend`` is "dgl", "torch", "fused" or "triton"; None takes the fastest for the input's device.
    """

    _binary = False


def _compiled_layers(module: nn.Module) -> list[_TreeLSTM]:
    return [layer for layer in module.modules() if isinstance(layer, _TreeLSTM) and layer.has_stock_cell]


def has_compiled_layers(module: nn.Module) -> bool:
    """Whether any part of a module can run on the fused and triton back ends."""
    return bool(_compiled_layers(module))


def is_all_fused(module: nn.Module) -> bool:
    """Whether all of a module's weights are in Tree-LSTM layers that will run on the fused back end."""
    layers = _compiled_layers(module)
    fused = [layer for layer in layers if choose_backend(layer.backend, layer.cell.W.device) == "fused"]
    return {weight for layer in fused for weight in layer.parameters()} == set(module.parameters())
