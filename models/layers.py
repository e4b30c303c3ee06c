"""Tree-LSTM layers: a cell, run over a graph by one of the back ends."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.compiler import disable, is_dynamo_compiling

from treeprobe.graphs.conversion import Graph, as_forest
from treeprobe.graphs.edge_lists import integer_array
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.backends.base import Interpreter
from treeprobe.models.backends.choice import FUSED, TRITON, backend_for, find_backend
from treeprobe.models.backends.compiled import CompiledBackend
from treeprobe.models.backends.torch import TORCH
from treeprobe.models.cells import BinaryCell, ChildSumCell, LSTMCell, TreeCell
from treeprobe.models.device_forest import DeviceForest
from treeprobe.models.internals import has_call_hooks


def _indices(values: ArrayLike | Tensor | None, name: str) -> Indices | None:
    if values is None:
        return None
    array = integer_array(values) if isinstance(values, Tensor) else np.asarray(values)
    if array.ndim != 1 or (array.dtype.kind not in "iu" and len(array)):
        raise InputError(f"{name} must be a one-dimensional array of integers")
    return np.ascontiguousarray(array, np.int64)


class TreeLayer(nn.Module):
    """Runs any ``TreeCell`` over trees, from the leaves to the roots or the other way.

    ``backend`` is "dgl", "torch", "fused" or "triton"; None takes the fastest for the input's device. The last two
    compile the cell on first use. A cell that cannot be compiled runs on "torch", after one warning that says why.
    """

    def __init__(self, cell: TreeCell, backend: str | None = None):
        super().__init__()
        self.cell = cell
        self.backend = backend
        if backend is not None:
            find_backend(backend)

    def forward(
        self,
        graph: Graph,
        x: Tensor,
        *,
        rows: ArrayLike | Tensor | None = None,
        at: ArrayLike | Tensor | None = None,
        downward: bool = False,
    ) -> Tensor:
        """Each node's h, [nodes, hidden], in the graph's own node order.

        Args:
            graph: trees with edges from child to parent: a DGL graph or batch, a PyTorch Geometric ``Data``, ``Batch``
                or ``edge_index``, or a ``Forest``.
            x: [nodes, input], or any number of rows if ``rows`` is given.
            rows: for each node, its row of ``x``, or -1 for zeros. Nodes that share a row share its products.
            at: the nodes whose states to return, if not all of them.
            downward: send the messages from parent to child instead. The roots then skip ``reduce``, and every other
                node's mailbox holds one message, whose edge has that node's own slot and relation.
        """
        if is_dynamo_compiling():  # torch.compile would trace into the back ends' own compilers
            eager: Tensor = disable(TreeLayer.forward)(self, graph, x, rows=rows, at=at, downward=downward)
            return eager
        if isinstance(graph, DeviceForest):
            return self._run_on_device(graph, x, rows, at, downward)
        if x.dim() != 2:
            raise InputError(f"expected x of shape [nodes, input], received {list(x.shape)}")
        inputs = _indices(rows, "rows")
        forest = as_forest(graph, count := x.shape[0] if inputs is None else len(inputs))
        if count != len(forest):
            raise InputError(f"the graph has {len(forest)} nodes, but there are inputs for {count}")
        wanted, backend = _indices(at, "at"), backend_for(self.backend, x.device)
        if isinstance(backend, CompiledBackend):
            try:
                h = self._run_compiled(backend, forest, x, inputs, wanted, downward)
            except ValueError:
                self._check(forest, x, inputs, wanted)  # a back end makes these checks faster, but cannot word them
                raise
            if h is not None:
                return h
        self._check(forest, x, inputs, wanted)
        interpreter = backend if isinstance(backend, Interpreter) else TORCH
        return interpreter.run(self.cell, forest, x, inputs, wanted, downward)

    def _run_compiled(
        self,
        backend: CompiledBackend,
        forest: Forest,
        x: Tensor,
        rows: Indices | None,
        at: Indices | None,
        downward: bool,
    ) -> Tensor | None:
        return backend.run(self.cell, forest, x, rows, at, downward)

    @property
    def has_stock_cell(self) -> bool:
        """Whether the cell is one of the two Tree-LSTMs, in its own layer, and so has hand-written kernels."""
        return False

    def _run_on_device(self, forest: DeviceForest, x: Tensor, rows: Any, at: Any, downward: bool) -> Tensor:
        """A layout's forest and indices were checked when they were packed, and cannot be looked at now."""
        if (count := x.shape[0] if rows is None else len(rows)) != len(forest):
            raise InputError(f"the graph has {len(forest)} nodes, but there are inputs for {count}")
        if self.has_stock_cell and not downward:
            return TRITON.run_tree_lstm_on_device(self.cell, forest, x, rows, at)
        return TRITON.run_on_device(self.cell, forest, x, rows, at, downward)

    def _check(self, forest: Forest, x: Tensor, rows: Indices | None, at: Indices | None) -> None:
        for name, values, low, high in (("rows", rows, -1, len(x) - 1), ("at", at, 0, len(forest) - 1)):
            if values is not None and len(values) and (values.min() < low or values.max() > high):
                raise InputError(f"{name} must lie from {low} to {high}, but spans {values.min()} to {values.max()}")


class _TreeLSTM(TreeLayer):
    cell: LSTMCell
    _cell_class: ClassVar[type[BinaryCell | ChildSumCell]]

    def __init__(self, input_size: int, hidden_size: int, backend: str | None = None):
        if input_size < 1 or hidden_size < 1:
            raise InputError(f"sizes must be positive; received input {input_size} and hidden {hidden_size}")
        super().__init__(self._cell_class(input_size, hidden_size), backend)
        self.input_size, self.hidden_size = input_size, hidden_size

    @property
    def has_stock_cell(self) -> bool:
        return type(self.cell) is self._cell_class

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}, backend={self.backend!r}"

    def _run_compiled(
        self,
        backend: CompiledBackend,
        forest: Forest,
        x: Tensor,
        rows: Indices | None,
        at: Indices | None,
        downward: bool,
    ) -> Tensor | None:
        cell = self.cell
        if downward or type(cell) is not self._cell_class:  # a subclass may compute something else
            self._check(forest, x, rows, at)
            return super()._run_compiled(backend, forest, x, rows, at, downward)
        if x.shape[1] != self.input_size or not self._has_its_sizes(cell):
            return None  # and ``_check`` says which
        return backend.run_tree_lstm(cell, forest, x, rows, at)

    def _check(self, forest: Forest, x: Tensor, rows: Indices | None, at: Indices | None) -> None:
        cell = self.cell
        if type(cell) is self._cell_class:
            if x.shape[1] != self.input_size:
                raise InputError(f"expected x with {self.input_size} columns, received {x.shape[1]}")
            if not self._has_its_sizes(cell):
                raise InputError("the cell's weights no longer have the layer's sizes")
        super()._check(forest, x, rows, at)

    def _has_its_sizes(self, cell: LSTMCell) -> bool:
        size = self.hidden_size
        shapes = (4 * size, self.input_size), self._cell_class.recurrent_shape(size), (4 * size,)
        return (cell.W.shape, cell.U.shape, cell.b.shape) == shapes


class BinaryTreeLSTM(_TreeLSTM):
    """The binary Tree-LSTM of Tai et al. (2015); equations 1-6 of Lepori et al. (2020)::

        i   = sigmoid(W_i x + U_i1 h_1 + U_i2 h_2 + b_i)       o likewise, and u with tanh
        f_k = sigmoid(W_f x + U_fk1 h_1 + U_fk2 h_2 + b_f)     for each child k
        c   = i * u + f_1 * c_1 + f_2 * c_2
        h   = o * tanh(c)

    ``graph.edata["slot"]`` is 0 for a left child and 1 for a right one. A missing child counts as zeros.
    ``backend`` is "dgl", "torch", "fused" or "triton"; None takes the fastest for the input's device.
    """

    _cell_class = BinaryCell

    def _check(self, forest: Forest, x: Tensor, rows: Indices | None, at: Indices | None) -> None:
        super()._check(forest, x, rows, at)
        forest.check_binary()


class ChildSumTreeLSTM(_TreeLSTM):
    """The child-sum Tree-LSTM of Tai et al. (2015); equations 7-13 of Lepori et al. (2020)::

        s   = sum of the children's h_k
        i   = sigmoid(W_i x + U_i s + b_i)                     o likewise, and u with tanh
        f_k = sigmoid(W_f x + U_f h_k + b_f)                   for each child k
        c   = i * u + sum of f_k * c_k
        h   = o * tanh(c)

    ``backend`` is "dgl", "torch", "fused" or "triton"; None takes the fastest for the input's device.
    """

    _cell_class = ChildSumCell


def roots_side_by_side(layers: Sequence[nn.Module], x: Tensor, trees: Sequence[tuple[Any, Any]]) -> Tensor:
    """Each layer's states at the roots of its own forest, with its own rows of x, joined along the hidden axis.

    On the fused back end, plain child-sum layers of one size run as one sweep.
    """
    if (
        not is_dynamo_compiling()
        and type(trees[0][0]) is Forest
        and all(_can_join(layer, layers[0], x) for layer in layers)
    ):
        with suppress(ValueError):  # a bad index, which the layers will put into words
            if (h := FUSED.run_together([layer.cell for layer in layers], x, trees)) is not None:
                return h
    return torch.cat([layer(forest, x, rows=rows, at=forest.roots) for layer, (forest, rows) in zip(layers, trees)], 1)


def _can_join(layer: nn.Module, first: nn.Module, x: Tensor) -> bool:
    return (
        type(layer) is ChildSumTreeLSTM
        and type(first) is ChildSumTreeLSTM
        and layer.backend in (None, FUSED.name)
        and (layer.input_size, layer.hidden_size) == (x.shape[1], first.hidden_size)
        and type(cell := layer.cell) is ChildSumCell
        and layer._has_its_sizes(cell)
        and not has_call_hooks(layer)
    )


@contextmanager
def using_backend(module: nn.Module, name: str) -> Iterator[None]:
    """Run all of a module's tree layers on that back end."""
    before = {layer: layer.backend for layer in module.modules() if isinstance(layer, TreeLayer)}
    try:
        for layer in before:
            layer.backend = name
        yield
    finally:
        for layer, backend in before.items():
            layer.backend = backend


def custom_layers(module: nn.Module) -> list[TreeLayer]:
    """A module's tree layers whose cells have no hand-written kernels."""
    return [layer for layer in module.modules() if isinstance(layer, TreeLayer) and not layer.has_stock_cell]


def has_compiled_layers(module: nn.Module) -> bool:
    """Whether any part of a module can run on the fused and triton back ends."""
    return any(isinstance(layer, TreeLayer) for layer in module.modules())


def is_all_fused(module: nn.Module) -> bool:
    """Whether all of a module's weights are in Tree-LSTM layers that will run on the fused back end."""
    layers = [layer for layer in module.modules() if isinstance(layer, _TreeLSTM) and layer.has_stock_cell]
    fused = [layer for layer in layers if backend_for(layer.backend, layer.cell.W.device) is FUSED]
    return {weight for layer in fused for weight in layer.parameters()} == set(module.parameters())
