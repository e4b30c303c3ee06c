import sys

import numpy as np
import pytest
import torch

from treeprobe import graphs
from treeprobe.models import BinaryTreeLSTM, ChildSumTreeLSTM

EDGES = torch.tensor([[0, 1], [2, 2]])


@pytest.fixture
def pyg():
    return pytest.importorskip("torch_geometric.data")


@pytest.fixture
def forest(inputs):
    sentences = [*graphs.read_treebank(trees=inputs / "plain.mrg"), graphs.sentence_from(trees="(S (VB Go))")]
    return graphs.pack(sentences, ["constituency"], labelled=True).forest("constituency", np.array([1, 2, 0]))


@pytest.mark.slow
def test_a_batch_keeps_all_of_a_forest_and_gives_its_states(pyg, forest):
    batch, x, layer = graphs.to_pyg(forest), torch.randn(len(forest), 3), BinaryTreeLSTM(3, 4)
    assert (isinstance(batch, pyg.Batch), batch.batch.tolist()) == (True, forest.tree.tolist())
    for name in ("parent", "slot", "height", "word", "label", "relation"):
        assert getattr(graphs.from_pyg(batch), name).tolist() == getattr(forest, name).tolist()
    expected, first = layer(forest, x), batch[0]
    assert torch.equal(layer(batch, x), expected)
    torch.testing.assert_close(layer(first, x[: first.num_nodes]), expected[: first.num_nodes])


def test_an_edge_index_takes_its_node_count_from_the_inputs():
    layer, x, forest = ChildSumTreeLSTM(3, 4), torch.randn(4, 3), graphs.Forest.from_parents([2, 2, -1, -1])
    assert torch.equal(layer(EDGES, x), layer(forest, x))
    assert torch.equal(layer(EDGES.numpy(), x[:2], rows=[0, 1, 1, 0]), layer(forest, x[:2], rows=[0, 1, 1, 0]))
    assert layer(torch.empty(2, 0), x[:1]).shape == (1, 4)


@pytest.mark.slow
def test_so_does_a_graph_that_does_not_state_its_own(pyg):
    layer, x = ChildSumTreeLSTM(3, 4), torch.randn(4, 3)
    assert torch.equal(layer(pyg.Data(edge_index=EDGES, label="mine"), x), layer(EDGES, x))
    with pytest.raises(graphs.InputError, match="has 3 nodes, but there are inputs for 4"):
        layer(pyg.Data(x[:3], EDGES), x)
    with pytest.raises(graphs.GraphError, match="to_homogeneous"):
        layer(pyg.HeteroData(), x)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (EDGES, r"Data\(edge_index=..., slot=...\)"),
        (EDGES.flip(0), r"edge_index.flip\(0\)"),
        (torch.cat([EDGES, EDGES.flip(0)], 1), "is undirected"),
        (torch.tensor([[0, 1], [2, 1]]), "remove_self_loops"),
        (torch.tensor([[0, 0, 1], [1, 2, 2]]), "at most one edge"),
        (torch.tensor([[0, 1, 2], [1, 2, 0]]), "cycle"),
        (EDGES + 1, "names node 3, but there are 3"),
        (EDGES - 1, "names node -1"),
        (EDGES.float(), "must hold integers"),
        (torch.tensor([[0, 3], [1, 3], [2, 3]]), "transpose it"),
    ],
)
def test_wrong_edges_get_their_fix(edges, message):
    with pytest.raises(graphs.GraphError, match=message):
        BinaryTreeLSTM(3, 4)(edges, torch.randn(3, 3))


def test_without_the_library_only_to_pyg_fails(forest, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_geometric.data", None)
    with pytest.raises(graphs.InputError, match=r"pip install \"\.\[pyg\]\""):
        graphs.to_pyg(forest)
    assert graphs.as_forest(EDGES).parent.tolist() == [2, 2, -1]
