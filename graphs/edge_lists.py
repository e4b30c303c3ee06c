"""Forests from lists of edges, as DGL and PyTorch Geometric hold them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from treeprobe.graphs.forest import Forest, GraphError, Indices

NODE_FIELDS, EDGE_FIELDS = ("word", "label"), ("slot", "relation")
"""The arrays of a ``Forest`` that a graph carries under the same names."""


def integer_array(tensor: Any) -> Indices:
    """A tensor's values on the host. Inside ``torch.func.grad``, a tensor does not share its memory."""
    try:
        values: Indices = tensor.cpu().numpy()
    except RuntimeError:
        values = np.array(tensor.tolist(), None if tensor.numel() else np.int64)
    return values


def _whole_numbers(given: Any, count: int) -> Indices | None:
    """A tensor's values, if it holds one whole number for each of so many nodes or edges."""
    if not hasattr(given, "detach"):
        return None
    given = given.detach().cpu()
    fits = given.numel() == count and given.shape[:1] == (count,) and (given == given.long()).all()
    return integer_array(given.long().reshape(-1)) if fits else None


def forest_from_edges(
    children: Indices,
    parents: Indices,
    count: int,
    node_data: Mapping[str, Any],
    edge_data: Mapping[str, Any],
    slot: str,
) -> Forest:
    """The forest of ``count`` nodes, none with two parents. ``slot`` is how a message names that field."""

    def field(data: Mapping[str, Any], name: str, nodes: Indices) -> Indices | None:
        if name not in data:
            return None
        if (given := _whole_numbers(data[name], len(nodes))) is None:
            if name == "slot":
                raise GraphError(f"{slot} must hold one whole number for each edge")
            return None  # the caller's own feature, which happens to have one of our names
        values = np.zeros(count, np.int64)
        values[nodes] = given
        return values

    parent, nodes = np.full(count, -1, np.int64), np.arange(count)
    parent[children] = parents
    return replace(
        Forest.from_parents(parent, field(edge_data, "slot", children)),
        word=field(node_data, "word", nodes),
        label=field(node_data, "label", nodes),
        relation=field(edge_data, "relation", children),
    )
