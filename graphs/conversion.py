"""Any graph that a layer takes, as a forest."""

from typing import TypeAlias

from treeprobe.graphs.dgl_graphs import DGLGraph, from_dgl
from treeprobe.graphs.forest import Forest
from treeprobe.graphs.pyg_graphs import PyGGraph, from_pyg, is_pyg

Graph: TypeAlias = Forest | DGLGraph | PyGGraph


def as_forest(graph: Graph, node_count: int | None = None) -> Forest:
    """``node_count`` is for a graph that does not know its own, such as a bare ``edge_index``."""
    if isinstance(graph, Forest):
        return graph
    return from_pyg(graph, node_count) if is_pyg(graph) else from_dgl(graph)
