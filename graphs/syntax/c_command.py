"""c-command, on a tree as it was parsed. Traces are gone once a tree is read, and punctuation is left out here."""

from collections.abc import Sequence
from typing import Any

import networkx

from treeprobe.graphs.errors import require_known
from treeprobe.graphs.sentence import Constituency

RELATIONS = ("strict", "extended")


def check_relation(relation: str) -> None:
    require_known("kind of command", relation, RELATIONS)


class CCommand:
    """What each word of one sentence commands.

    ``strict``: a word commands all that is under the first branching node above it.
    ``extended``: the object of *to* also commands the VP that its PP belongs to, directly or through an ADJP.
    """

    def __init__(self, words: Sequence[str], tree: Constituency, relation: str = "extended"):
        check_relation(relation)
        self._words, self._tree, self._extended = words, tree, relation == "extended"
        self.graph: Any = networkx.DiGraph()
        """Edges from parent to child, over the words that are no punctuation and the phrases that hold one."""
        self.graph.add_nodes_from(place for place, word in enumerate(words) if any(map(str.isalnum, word)))
        for node, parent in enumerate(tree.parents):  # children come before their parents
            if node in self.graph and parent >= 0:
                self.graph.add_edge(parent, node)

    def _ancestors(self, node: int) -> list[int]:
        return [parent for _, parent in networkx.bfs_edges(self.graph, node, reverse=True)]

    def _branches(self, node: int) -> bool:
        return bool(self.graph.out_degree(node) > 1)

    def _is_object_of_to(self, word: int, phrase: int) -> bool:
        before = next((place for place in reversed(range(word)) if place in self.graph), None)
        if before is None or self._tree.label(phrase) != "PP" or self._words[before].lower() != "to":
            return False
        return next(filter(self._branches, self._ancestors(before))) == phrase

    def domain(self, word: int) -> int | None:
        """The phrase whose other words this word commands, if there is one."""
        above = iter(self._ancestors(word) if word in self.graph else ())
        first = next(filter(self._branches, above), None)
        if first is not None and self._extended and self._is_object_of_to(word, first):
            for phrase in above:
                if self._tree.label(phrase) == "VP":
                    return phrase
                if self._tree.label(phrase) != "ADJP" and self._branches(phrase):
                    break
        return first

    def commanded(self, word: int) -> set[int]:
        """The positions of the words that this word commands."""
        domain = self.domain(word)
        under = () if domain is None else networkx.descendants(self.graph, domain)
        return {node for node in under if node < len(self._words) and node != word}
