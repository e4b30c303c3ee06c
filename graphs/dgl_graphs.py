"""The one module that imports DGL, and conversion between its graphs and forests."""

import os
import sys
import warnings
from functools import cache
from importlib import metadata
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from treeprobe.graphs.edge_lists import EDGE_FIELDS, NODE_FIELDS, forest_from_edges, integer_array
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Forest, GraphError
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.trees import build_tree

DGLGraph: TypeAlias = Any


@cache
def import_dgl() -> Any:
    """DGL, imported without output, without a file in the home folder, and whatever torch's version."""
    os.environ.setdefault("DGLBACKEND", "pytorch")
    try:
        # GraphBolt, which nothing here uses, loads only beside the torch that it was built for.
        if "dgl" not in sys.modules and metadata.version("dgl").startswith(("2.1", "2.2")):
            sys.modules.setdefault("dgl.graphbolt", ModuleType("dgl.graphbolt"))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            import dgl
    except metadata.PackageNotFoundError:
        cause = "DGL is not installed, and has no release for Python 3.13 or later"
        raise InputError(f"{cause}; use a Forest and another back end, or Python 3.12") from None
    except (ImportError, OSError) as error:
        raise InputError(f"DGL cannot be imported ({error}); reinstall it, or use another back end") from error
    return dgl


def to_dgl(forest: Forest) -> DGLGraph:
    """A graph with the forest's node numbers, batched by tree if each tree's nodes are consecutive.

    It has ``ndata`` "word" and "label" and ``edata`` "slot" and "relation", as far as the forest does.
    """
    import torch

    children, parents = forest.edges()
    graph = import_dgl().graph((torch.tensor(children), torch.tensor(parents)), num_nodes=len(forest))
    if len(forest.roots) > 1 and (np.diff(forest.tree) >= 0).all():
        sizes = torch.tensor(np.bincount(forest.tree))
        graph.set_batch_num_nodes(sizes)
        graph.set_batch_num_edges(sizes - 1)
    for name in NODE_FIELDS:
        if (values := getattr(forest, name)) is not None:
            graph.ndata[name] = torch.tensor(values)
    for name in EDGE_FIELDS:
        if (values := getattr(forest, name)) is not None:
            graph.edata[name] = torch.tensor(values[children])
    return graph


def from_dgl(graph: DGLGraph) -> Forest:
    """The forest of a graph or batch whose edges point from child to parent. The graph is not changed."""
    if not hasattr(graph, "is_homogeneous"):
        raise GraphError(f"expected a DGL graph or a Forest, received {type(graph).__name__}")
    if not graph.is_homogeneous:
        raise GraphError("the graph has several node or edge types; convert it with dgl.to_homogeneous")
    count = graph.num_nodes()
    children, parents = map(integer_array, graph.edges())
    if len(children) and (degrees := np.bincount(children)).max() > 1:
        raise GraphError(
            f"the graph is not a forest: node {degrees.argmax()} has {degrees.max()} parents; "
            "edges must point from child to parent, without self-loops or reverse edges"
        )
    return forest_from_edges(children, parents, count, graph.ndata, graph.edata, 'edata["slot"]')


def build_graph(sentence: Sentence, kind: str, branching: str = "right") -> DGLGraph:
    """A sentence's ``constituency``, ``dependency`` or ``head`` graph, ready for ``dgl.batch``."""
    return to_dgl(Forest.from_trees([build_tree(sentence, kind, branching)]))
