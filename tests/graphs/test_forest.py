import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import sentences

from treeprobe import graphs
from treeprobe.graphs import GRAPH_KINDS, Forest, build_tree


def assert_same_forest(actual, expected):
    for name in ("parent", "slot", "height", "tree", "word"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), name)


@pytest.mark.parametrize("kind", GRAPH_KINDS)
@given(batch=st.lists(sentences(), min_size=1, max_size=4), data=st.data())
@pytest.mark.dgl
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
