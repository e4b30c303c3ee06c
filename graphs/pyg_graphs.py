"""Conversion between forests and PyTorch Geometric's graphs. Only ``to_pyg`` needs that library."""

import warnings
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from treeprobe.graphs.edge_lists import EDGE_FIELDS, NODE_FIELDS, forest_from_edges, integer_array
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Forest, GraphError, Indices, starts

PyGGraph: TypeAlias = Any
"""A ``Data``, a ``Batch``, or an ``edge_index`` alone."""


def is_pyg(graph: object) -> bool:
    return any(hasattr(graph, name) for name in ("edge_stores", "shape"))


def _edges(edge_index: Any) -> Indices:
    if not hasattr(edge_index, "shape"):
        raise GraphError("the graph has no edge_index; give it one of shape [2, edges], empty if it has no edges")
    if len(shape := list(edge_index.shape)) != 2 or shape[0] != 2 or getattr(edge_index, "is_sparse", False):
        advice = "transpose it" if shape[1:] == [2] else "list the children in its first row, and their parents below"
        raise GraphError(f"expected a dense edge_index of shape [2, edges], received {shape}; {advice}")
    edges = edge_index if isinstance(edge_index, np.ndarray) else integer_array(edge_index)
    if edges.size and edges.dtype.kind not in "iu":
        raise GraphError(f"edge_index must hold integers, not {edge_index.dtype}; convert it with .long()")
    return edges.astype(np.int64)


def _require_upward(children: Indices, parents: Indices, count: int) -> None:
    """Refuse edges that do not each point from a child to its one parent, and say how to repair the usual faults."""
    if len(loops := children[children == parents]):
        raise GraphError(f"node {loops[0]} has an edge to itself; drop such edges with remove_self_loops")
    if np.isin(parents * count + children, children * count + parents).any():
        advice = "keep only the edge from each child to its parent, and leave out to_undirected"
        raise GraphError(f"the graph is undirected, so it has no root; {advice}")
    if len(children) and (degrees := np.bincount(children)).max() > 1:
        cause = f"the graph is not a forest: node {degrees.argmax()} has {degrees.max()} parents"
        if np.bincount(parents).max() == 1:
            raise GraphError(f"{cause}; its edges point from parent to child, so reverse them with edge_index.flip(0)")
        raise GraphError(f"{cause}; give each node at most one edge, which points to its parent")


def from_pyg(graph: PyGGraph, node_count: int | None = None) -> Forest:
    """The forest of a ``Data``, ``Batch`` or ``edge_index`` whose edges point from child to parent.

    ``node_count`` serves where the graph does not say how many nodes it has. The default is as many as its edges name.
    """
    if hasattr(graph, "edge_types"):
        raise GraphError("the graph has several node or edge types; convert it with to_homogeneous()")
    data = {"edge_index": graph} if hasattr(graph, "shape") else graph.to_dict()
    children, parents = edges = _edges(data.get("edge_index"))
    if data.keys() & {"num_nodes", "x", "batch"}:  # without these, PyG would only guess from the edges
        node_count = graph.num_nodes
    count = int(edges.max(initial=-1)) + 1 if node_count is None else node_count
    if len(outside := edges[(edges < 0) | (edges >= count)]):
        raise GraphError(f"edge_index names node {outside[0]}, but there are {count} nodes, counted from 0")
    _require_upward(children, parents, count)
    return forest_from_edges(children, parents, count, data, data, "the tensor slot")


def to_pyg(forest: Forest) -> PyGGraph:
    """A ``Data`` with the forest's node numbers; or a ``Batch``, if it has several trees that lie end to end.

    It has ``word`` and ``label`` for the nodes and ``slot`` and ``relation`` for the edges, as far as the forest does.
    """
    import torch

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from torch_geometric.data import Batch, Data
    except ImportError as error:
        advice = 'in the checkout, run pip install ".[pyg]"'
        raise InputError(f"PyTorch Geometric cannot be imported ({error}); {advice}") from None

    def part(first: int, stop: int) -> PyGGraph:
        nodes = np.arange(first, stop)
        children = nodes[forest.parent[nodes] >= 0]
        arrays = {"edge_index": np.stack([children, forest.parent[children]]) - first}
        for names, places in ((NODE_FIELDS, nodes), (EDGE_FIELDS, children)):
            arrays |= {name: values[places] for name in names if (values := getattr(forest, name)) is not None}
        return Data(num_nodes=len(nodes), **{name: torch.from_numpy(values) for name, values in arrays.items()})

    if len(forest.roots) < 2 or (np.diff(forest.tree) < 0).any():
        return part(0, len(forest))
    return Batch.from_data_list([part(*ends) for ends in pairwise(starts(np.bincount(forest.tree)).tolist())])
