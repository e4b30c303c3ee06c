"""A sentence's graph as a networkx graph."""

from typing import Any

from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.trees import build_tree


def to_networkx(sentence: Sentence, kind: str, branching: str = "right") -> Any:
    """A ``DiGraph`` with the DGL graph's node numbers and edges, and its labels as text.

    Nodes have ``word`` (a position, or -1), ``form`` and ``label``; edges have ``slot`` and ``relation``.
    """
    import networkx

    tree = build_tree(sentence, kind, branching)
    graph = networkx.DiGraph(id=sentence.id, kind=kind)
    for node, (word, label) in enumerate(zip(tree.words, tree.labels)):
        graph.add_node(node, word=word, form=sentence.words[word] if word >= 0 else "", label=label)
    for node, parent in enumerate(tree.parents):
        if parent >= 0:
            graph.add_edge(node, parent, slot=tree.slots[node], relation=tree.relations[node])
    return graph
