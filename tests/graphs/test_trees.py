from xml.etree import ElementTree

import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import sentences

from treeprobe import graphs
from treeprobe.graphs import GRAPH_KINDS, Constituency, Dependencies, Forest, Sentence, build_tree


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


def assert_same_forest(actual, expected):
    for name in ("parent", "slot", "height", "tree", "word"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), name)


@pytest.mark.parametrize("kind", GRAPH_KINDS)
@given(batch=st.lists(sentences(), min_size=1, max_size=4), data=st.data())
def test_a_packed_batch_equals_dgl_batching_the_same_sentences(kind, batch, data):
    chosen = np.array(data.draw(st.lists(st.integers(0, len(batch) - 1), min_size=1, max_size=5)))
    corpus = graphs.pack(batch, [kind], labelled=True)
    forest = corpus.forest(kind, chosen)
    batched = graphs.import_dgl().batch([graphs.build_graph(batch[place], kind) for place in chosen])
    assert_same_forest(forest, graphs.from_dgl(batched))
    assert_same_forest(forest, graphs.from_dgl(graphs.to_dgl(forest)))
    assert graphs.to_dgl(forest).batch_num_nodes().tolist() == batched.batch_num_nodes().tolist()
    trees = [build_tree(batch[place], kind) for place in chosen]
    assert [corpus.labels[n] for n in forest.label] == [label for tree in trees for label in tree.labels]
    assert [corpus.labels[n] for n in forest.relation] == [name for tree in trees for name in tree.relations]
    assert [corpus.types[n] for n in corpus.words(chosen)[0]] == [w for place in chosen for w in batch[place].words]


def test_chains_equal_their_parents_spelled_out():
    assert_same_forest(Forest.from_chains([3, 1, 2]), Forest.from_parents([1, 2, -1, -1, 5, -1], [0] * 6))


def test_networkx_gets_the_edges_and_their_names(inputs):
    sentence = next(graphs.read_treebank(inputs / "plain.conllu"))
    graph = graphs.to_networkx(sentence, "dependency")
    assert networkx.is_arborescence(graph.reverse())
    assert list(graph.edges(data="relation")) == [(0, 1, "det"), (1, 2, "nsubj"), (3, 2, "punct")]
    assert graph.nodes[2]["form"] == "swims"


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


def test_an_outline_shows_labels_and_heads(inputs):
    sentence = next(graphs.read_treebank(inputs / "plain.conllu", inputs / "plain.mrg"))
    assert graphs.draw_text(build_tree(sentence, "head"), sentence.words).splitlines() == [
        "S [swims]", "├─ NP [otter]", "│  ├─ The", "│  └─ otter", "└─ @S [swims]", "   ├─ swims (VP)", "   └─ .",
    ]  # fmt: skip


def test_words_stay_text_in_drawings():
    sentence = Sentence(("<script>&", "\x1b[31m"), Dependencies((-1, 0)))
    tree = build_tree(sentence, "dependency")
    texts = ElementTree.fromstring(graphs.draw_svg(tree, sentence.words)).findall("{*}text")
    assert [text.text for text in texts] == ["<script>&", "\\x1b[31m"]
    assert "\x1b" not in graphs.draw_text(tree, sentence.words)
