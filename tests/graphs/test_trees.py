import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import sentences

from treeprobe import graphs
from treeprobe.graphs import GRAPH_KINDS, Constituency, Dependencies, Sentence, build_tree


def nested(tree, node=None):
    node = tree.parents.index(-1) if node is None else node
    children = sorted((n for n, parent in enumerate(tree.parents) if parent == node), key=tree.slots.__getitem__)
    return tuple(nested(tree, child) for child in children) or node


def plain_binarise(tree, node, branching):
    parts = [plain_binarise(tree, child, branching) for child in tree.children()[node]] or [node]
    while len(parts) > 1:
        parts = [*parts[:-2], tuple(parts[-2:])] if branching == "right" else [tuple(parts[:2]), *parts[2:]]
    return parts[0]


def leaves(shape):
    return [shape] if isinstance(shape, int) else [leaf for part in shape for leaf in leaves(part)]


@given(sentences(), st.sampled_from(["right", "left"]))
def test_binarising_equals_the_recursive_definition(sentence, branching):
    shape = nested(build_tree(sentence, "constituency", branching))
    assert shape == plain_binarise(sentence.constituency, len(sentence.constituency.parents) - 1, branching)
    assert leaves(shape) == list(range(len(sentence.words)))


@given(sentences())
def test_a_phrase_takes_its_shallowest_word_and_the_leftmost_on_a_tie(sentence):
    def depth(word):
        return 0 if word < 0 else 1 + depth(sentence.dependencies.heads[word])

    tree = build_tree(sentence, "head")
    assert tree.words == [min(leaves(nested(tree, node)), key=depth) for node in range(len(tree.parents))]


def test_labels_survive_binarising_and_words_get_no_tag(inputs):
    sentence = next(graphs.read_treebank(trees=inputs / "plain.mrg"))
    assert build_tree(sentence, "constituency").labels == ["", "", "VP", "", "NP", "@S", "S"]


@pytest.mark.parametrize("kind", GRAPH_KINDS)
def test_the_deepest_allowed_tree_needs_no_recursion(kind):
    count = 10_000
    phrases = [("X", [count - 2 - n, ~(n - 1) if n else count - 1]) for n in range(count - 1)]
    sentence = Sentence(
        ("x",) * count, Dependencies(tuple(range(-1, count - 1))), Constituency.from_phrases(count, phrases)
    )
    tree = build_tree(sentence, kind)
    assert graphs.pack([sentence], [kind]).forest(kind, np.array([0])).height.max() == count - 1
    assert len(graphs.draw_text(tree, sentence.words).splitlines()) == len(tree.parents)
    assert graphs.draw_svg(tree, sentence.words).count("<path") == len(tree.parents) - 1
