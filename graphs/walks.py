"""Ways through a forest other than from its leaves to its roots."""

from dataclasses import replace

import numpy as np

from treeprobe.graphs.forest import Forest, GraphError, Indices, starts


def word_nodes(forest: Forest, offsets: Indices) -> Indices:
    """The node of each word, with the sentences end to end: the lowest node that has it as its input."""
    if forest.word is None:
        raise GraphError('the graph has no ndata["word"]; give each node its word\'s position, or -1')
    fed = np.flatnonzero(forest.word >= 0)
    fed = fed[np.argsort(forest.height[fed], kind="stable")]
    words, first = np.unique(offsets[forest.tree[fed]] + forest.word[fed], return_index=True)
    if len(words) != offsets[-1]:
        raise GraphError("a word has no node; give each word one")
    return fed[first]


def paths_down(forest: Forest, targets: Indices) -> tuple[Indices, Indices]:
    """The nodes from a root down to each target, with the paths end to end; and each path's length."""
    levels, owners = [targets], [np.arange(len(targets))]
    while (going := forest.parent[levels[-1]] >= 0).any():
        owners.append(owners[-1][going])
        levels.append(forest.parent[levels[-1][going]])
    owner = np.concatenate(owners[::-1])
    return np.concatenate(levels[::-1])[np.argsort(owner, kind="stable")], np.bincount(owner)


def sisters(forest: Forest) -> Indices:
    """In binary trees, the other child of each node's parent, or -1."""
    children, parents = forest.edges()
    totals, found = np.zeros(len(forest), np.int64), np.full(len(forest), -1)
    np.add.at(totals, parents, children + 1)
    found[children] = totals[parents] - children - 2
    return found


def hung_from(forest: Forest, roots: Indices) -> Forest:
    """The same trees with one given node of each as its root. Labels stay with their nodes; slots are dropped."""
    nodes, lengths = paths_down(forest, roots)
    parent = forest.parent.copy()
    parent[nodes[:-1]] = nodes[1:]
    parent[nodes[starts(lengths)[1:] - 1]] = -1
    return replace(Forest.from_parents(parent), word=forest.word, label=forest.label, relation=forest.relation)


def places_from_head(forest: Forest) -> Indices:
    """In dependency trees: -1 for the nearest dependent on a head's left, 1 on its right, and so on; 0 for a root."""
    if forest.word is None or forest.slot is None:
        raise GraphError('the graph needs ndata["word"] and edata["slot"]; build it with build_graph')
    children, parents = forest.edges()
    on_left = forest.word[children] < forest.word[parents]
    places = np.zeros(len(forest), np.int64)
    places[children] = forest.slot[children] - np.bincount(parents[on_left], minlength=len(forest))[parents] + ~on_left
    return places
