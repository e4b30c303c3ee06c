"""The three graphs of a sentence: binarised constituency, head-lexicalised and dependency."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from treeprobe.graphs.errors import InputError, require_known
from treeprobe.graphs.sentence import Constituency, Dependencies, Sentence

BRANCHINGS = ("right", "left")


class MissingParseError(InputError):
    """A graph was asked of a sentence that lacks the parse it is built from."""


@dataclass(frozen=True)
class Tree:
    """One sentence's graph, a list entry for each node. Node i is word i, and any phrases follow."""

    parents: list[int]
    """-1 for the root."""
    slots: list[int]
    """The node's place among its siblings, from 0 at the left."""
    heights: list[int]
    """0 for a leaf, else one more than its highest child: the frontier in which the node fires."""
    words: list[int]
    """The position of the word that is the node's input, or -1 for none."""
    labels: list[str]
    """The phrase label, or "". Words carry no tag, since tags tell number."""
    relations: list[str]
    """The label of the edge to the parent, or ""."""
    forms: Sequence[str] = field(default=(), compare=False, repr=False)
    """The sentence's words, for drawing."""

    def _repr_svg_(self) -> str:
        from treeprobe.graphs.drawing import draw_svg  # which imports this module

        return draw_svg(self, self.forms or [str(word) for word in range(max(self.words) + 1)])


def as_parsed(constituency: Constituency, forms: Sequence[str] = ()) -> Tree:
    """The tree with its wide phrases and unary chains."""
    nodes, count = range(len(constituency.parents)), constituency.word_count
    slots, heights = [0] * len(nodes), [0] * len(nodes)
    for node, children in enumerate(constituency.children()):
        for slot, child in enumerate(children):
            slots[child], heights[node] = slot, max(heights[node], heights[child] + 1)
    words = [node if node < count else -1 for node in nodes]
    labels = list(map(constituency.label, nodes))
    return Tree(list(constituency.parents), slots, heights, words, labels, [""] * len(nodes), forms)


def binarise(constituency: Constituency, branching: str = "right", forms: Sequence[str] = ()) -> Tree:
    """Collapse unary chains, keeping their top label, and split wide phrases into pairs labelled ``@X``."""
    require_known("branching", branching, BRANCHINGS)
    count = constituency.word_count
    size = 2 * count - 1
    parents, slots, heights, labels = [-1] * size, [0] * size, [0] * size, [""] * size
    stands_for = list(range(count))
    new, rightwards = count, branching == "right"
    for label, children in zip(constituency.labels, constituency.children()[count:]):
        if rightwards:
            children.reverse()
        node, first_new = stands_for[children[0]], new
        for child in children[1:]:
            other = stands_for[child]
            parents[node] = parents[other] = new
            slots[node if rightwards else other] = 1
            heights[new] = (heights[node] if heights[node] > heights[other] else heights[other]) + 1
            if node >= first_new:
                labels[node] = label and f"@{label}"
            node = new
            new += 1
        labels[node] = label
        stands_for.append(node)
    return Tree(parents, slots, heights, [*range(count), *[-1] * (count - 1)], labels, [""] * size, forms)


def with_heads(tree: Tree, dependencies: Dependencies) -> Tree:
    """Give each phrase the word of its span that is shallowest in the dependency tree, leftmost on a tie."""
    depths = dependencies.depths()
    words = list(tree.words)
    for node, parent in enumerate(tree.parents[:-1]):  # children come before their parents
        word, rival = words[node], words[parent]
        if rival < 0 or (depths[word], word) < (depths[rival], rival):
            words[parent] = word
    return replace(tree, words=words)


def dependency_tree(dependencies: Dependencies, forms: Sequence[str] = ()) -> Tree:
    heads, count = dependencies.heads, len(dependencies.heads)
    slots, dependents, heights = [0] * count, [0] * count, [0] * count
    for word, head in enumerate(heads):
        if head >= 0:
            slots[word] = dependents[head]
            dependents[head] += 1
    ready = [word for word in range(count) if not dependents[word]]
    for word in ready:  # grows as heads become ready, lowest first
        if (head := heads[word]) >= 0:
            dependents[head] -= 1
            if not dependents[head]:
                heights[head] = heights[word] + 1
                ready.append(head)
    relations = list(dependencies.relations or [""] * count)
    return Tree(list(heads), slots, heights, list(range(count)), [""] * count, relations, forms)


def _constituency(sentence: Sentence) -> Constituency:
    if sentence.constituency is None:
        raise MissingParseError("has no constituency parse (--trees)")
    return sentence.constituency


def _dependencies(sentence: Sentence) -> Dependencies:
    if sentence.dependencies is None:
        raise MissingParseError("has no dependency parse (--conllu)")
    return sentence.dependencies


_BUILDERS: dict[str, Callable[[Sentence, str], Tree]] = {
    "constituency": lambda sentence, branching: binarise(_constituency(sentence), branching, sentence.words),
    "dependency": lambda sentence, _: dependency_tree(_dependencies(sentence), sentence.words),
    "head": lambda sentence, branching: with_heads(
        binarise(_constituency(sentence), branching, sentence.words), _dependencies(sentence)
    ),
}
GRAPH_KINDS = tuple(_BUILDERS)
"""The names of the graphs that a sentence can be turned into."""


def build_tree(sentence: Sentence, kind: str, branching: str = "right") -> Tree:
    """The sentence's ``constituency``, ``dependency`` or ``head`` graph."""
    require_known("graph", kind, GRAPH_KINDS)
    return _BUILDERS[kind](sentence, branching)
