"""Sentences in, graphs out: readers, binarising, heads, DGL graphs, batching and drawing."""

from treeprobe.graphs.corpus import Corpus, CorpusBuilder, pack
from treeprobe.graphs.dgl_graphs import as_forest, build_graph, from_dgl, import_dgl, to_dgl
from treeprobe.graphs.drawing import draw_svg, draw_text
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.export import to_networkx
from treeprobe.graphs.forest import Forest, GraphError
from treeprobe.graphs.sentence import Constituency, Dependencies, Sentence
from treeprobe.graphs.text import read_words
from treeprobe.graphs.treebank import read_treebank
from treeprobe.graphs.trees import GRAPH_KINDS, Tree, build_tree

__all__ = [
    "GRAPH_KINDS",
    "Constituency",
    "Corpus",
    "CorpusBuilder",
    "Dependencies",
    "Forest",
    "GraphError",
    "InputError",
    "Sentence",
    "Tree",
    "as_forest",
    "build_graph",
    "build_tree",
    "draw_svg",
    "draw_text",
    "from_dgl",
    "import_dgl",
    "pack",
    "read_treebank",
    "read_words",
    "to_dgl",
    "to_networkx",
]
