"""The ``dgl`` back end, which defines what the others must compute."""

import warnings
from typing import Any

import torch
from torch import Tensor

from treeprobe.graphs.dgl_graphs import DGLGraph, import_dgl, to_dgl
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Forest
from treeprobe.models.backends.base import Backend, Interpreter, is_built_in
from treeprobe.models.cells import Fields, TreeCell
from treeprobe.models.internals import is_transformed


def propagate(cell: TreeCell, graph: DGLGraph, x: Tensor) -> Tensor:
    """Fire every node after its children. The cell's fields are left in the graph."""

    def apply_node(nodes: Any) -> Fields:
        results = cell.apply_node(nodes)
        return results if is_built_in(cell) else {**nodes.data, **results}  # DGL would drop what reduce wrote

    graph.ndata.update(cell.prepare(x))
    with warnings.catch_warnings():
        # DGL remarks on the first frontier, whose leaves have no edges to pull along.
        warnings.filterwarnings("ignore", "The input graph for the user-defined edge function")
        import_dgl().prop_nodes_topo(graph, cell.message, cell.reduce, apply_node_func=apply_node)
    h: Tensor = graph.ndata["h"]
    return h


class DGLBackend(Interpreter):
    name = "dgl"

    def why_absent(self, device: torch.device) -> str | None:
        try:
            dgl = import_dgl()
        except InputError:
            return "DGL is not installed"
        try:
            dgl.graph(([0], [1])).to(device)
        except (dgl.DGLError, KeyError):
            return f"this build of DGL does not run on {device.type}"
        return None

    def on(self, device: torch.device) -> Backend:
        import_dgl()  # so that a command fails before it has read its inputs
        return self

    def states(self, cell: TreeCell, forest: Forest, x: Tensor, downward: bool) -> Tensor:
        dgl = import_dgl()
        try:
            graph = to_dgl(forest).to(x.device)
        except (dgl.DGLError, KeyError) as error:
            raise InputError(f"this build of DGL cannot run on {x.device}; use another back end") from error
        except RuntimeError as error:
            if is_transformed(x, *cell.parameters()):
                raise InputError('DGL cannot run inside torch.func.grad or its like; use backend="torch"') from error
            raise
        try:
            return propagate(cell, dgl.reverse(graph, copy_edata=True) if downward else graph, x)
        except KeyError as error:
            cause = f"{type(cell).__name__} reads the field {error}, which is missing"
            raise InputError(f"{cause}; its prepare must give every node field that the cell uses") from error
