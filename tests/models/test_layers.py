from importlib.util import find_spec

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import FORESTS, LAYERS, assert_close, assert_matches_equations, forest_of
from torch.autograd import forward_ad

from treeprobe.graphs import Forest, GraphError, InputError, import_dgl
from treeprobe.models import BinaryTreeLSTM, ChildSumTreeLSTM, TreeCell, TreeLayer, internals
from treeprobe.models.devices import using_threads
from treeprobe.models.layers import roots_side_by_side

backends = pytest.mark.parametrize("backend", ["dgl", "torch", "fused"])
cells = pytest.mark.parametrize("cell", LAYERS)


def graph_with_shuffled_edges(forest):
    children = np.random.default_rng(1).permutation(forest.edges()[0])
    graph = import_dgl().graph((children, forest.parent[children]), num_nodes=len(forest))
    graph.edata["slot"] = torch.tensor(forest.slot[children])
    return graph


@backends
@cells
@pytest.mark.parametrize("shape", FORESTS)
def test_states_and_gradients_equal_the_equations(backend, cell, shape):
    forest = forest_of(cell, FORESTS[shape])
    graph = graph_with_shuffled_edges(forest) if find_spec("dgl") else forest
    assert_matches_equations(cell, LAYERS[cell](7, 19, backend), forest, graph)


TREES = st.lists(st.tuples(st.sampled_from(["chain", "fan", "random"]), st.integers(1, 12)), min_size=1, max_size=4)


@pytest.mark.slow
@backends
@cells
@settings(max_examples=20)
@given(trees=TREES, width=st.integers(1, 40), size=st.integers(1, 40), seed=st.integers(0, 999))
def test_any_sizes_with_shared_inputs_and_chosen_outputs(backend, cell, trees, width, size, seed):
    torch.manual_seed(seed)
    forest, random = forest_of(cell, trees, seed), np.random.default_rng(seed)
    rows, at = random.integers(-1, 5, len(forest)), random.integers(0, len(forest), 6)
    assert_matches_equations(cell, LAYERS[cell](width, size, backend), forest, rows=rows, at=at)


@backends
@cells
def test_saturated_gates_equal_the_equations(backend, cell):
    layer = LAYERS[cell](6, 16, backend)
    with torch.no_grad():
        layer.cell.W *= 40
    assert_matches_equations(cell, layer, forest_of(cell, FORESTS["mixed"]))


@backends
@cells
def test_every_gate_of_every_parameter_gets_a_gradient(backend, cell):
    layer, forest = LAYERS[cell](4, 5, backend), forest_of(cell, [("fan", 7)])
    layer(forest, torch.randn(7, 4), at=forest.roots).sum().backward()
    assert all((parameter.grad != 0).all() for parameter in layer.parameters())


@backends
@cells
@pytest.mark.dgl
def test_batched_equals_unbatched_and_the_graph_is_left_alone(backend, cell):
    layer = LAYERS[cell](4, 9, backend)
    graphs = [graph_with_shuffled_edges(forest_of(cell, [tree])) for tree in FORESTS["mixed"]]
    xs = [torch.randn(graph.num_nodes(), 4) for graph in graphs]
    batch = import_dgl().batch(graphs)
    assert_close(layer(batch, torch.cat(xs)), torch.cat([layer(*pair) for pair in zip(graphs, xs)]), "h", 1e-5)
    assert (list(batch.ndata), list(batch.edata), batch.batch_size) == ([], ["slot"], len(graphs))


def edges(children, parents, slots=None):
    graph = import_dgl().graph((children, parents))
    if slots is not None:
        graph.edata["slot"] = torch.tensor(slots)
    return graph


@backends
@cells
@pytest.mark.parametrize(
    ("children", "parents", "reason"),
    [
        ([0, 0], [1, 2], "node 0 has 2 parents"),
        ([0, 1, 2], [1, 2, 1], "node 1 lies on a cycle"),
        ([0, 2], [1, 2], "cycle"),
    ],
)
@pytest.mark.dgl
def test_a_graph_that_is_no_forest_is_refused(backend, cell, children, parents, reason):
    with pytest.raises(GraphError, match=reason):
        LAYERS[cell](2, 2, backend)(edges(children, parents, [0] * len(children)), torch.zeros(3, 2))


@backends
@pytest.mark.parametrize(
    ("parents", "slots", "reason"),
    [
        ([3, 3, 3], [0, 1, 1], "node 3 has 3 children"),
        ([2, 2, 3], [1, 1, 0], "both children of node 2 have slot 1"),
        ([2, 2, 3], [0, 2, 0], "node 1 has slot 2"),
        ([2, 2, 3], [0, 0.5, 0], "whole number"),
        ([2, 2, 3], None, "no edata"),
    ],
)
@pytest.mark.dgl
def test_a_graph_that_is_not_binary_is_refused(backend, parents, slots, reason):
    with pytest.raises(GraphError, match=reason):
        BinaryTreeLSTM(2, 2, backend)(edges([0, 1, 2], parents, slots), torch.zeros(4, 2))


@backends
@pytest.mark.parametrize(
    ("shape", "arguments", "reason"),
    [
        ((4, 2), {}, "3 nodes"),
        ((3, 5), {}, "2 columns"),
        ((3,), {}, "shape"),
        ((2, 2), {"rows": [0, 1, 2]}, "rows must lie"),
        ((3, 2), {"at": [3]}, "at must lie"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(backend, shape, arguments, reason):
    with pytest.raises(InputError, match=reason):
        ChildSumTreeLSTM(2, 2, backend)(Forest.from_chains([3]), torch.zeros(shape), **arguments)


@backends
def test_an_empty_graph_has_no_states(backend):
    assert ChildSumTreeLSTM(2, 3, backend)(Forest.from_parents([]), torch.zeros(0, 2)).shape == (0, 3)


@cells
def test_float64_passes_gradcheck(cell):
    layer, forest = LAYERS[cell](2, 3, "fused").double(), forest_of(cell, [("random", 6)])
    assert torch.autograd.gradcheck(
        lambda x: layer(forest, x), torch.randn(6, 2, dtype=torch.double, requires_grad=True)
    )


@cells
@pytest.mark.parametrize("private_names", [True, False])
def test_torch_func_and_forward_mode_agree_with_the_fused_backward_pass(cell, private_names, monkeypatch):
    layer, forest, at = LAYERS[cell](2, 3, "fused"), forest_of(cell, [("random", 6)]), torch.tensor([0, 5])
    x, direction = torch.randn(6, 2, requires_grad=True), torch.randn(6, 2)
    dx, du = torch.autograd.grad(layer(forest, x, at=at).sum(), (x, layer.cell.U))
    if not private_names:
        monkeypatch.setattr(internals, "_find", lambda name: None)

    def total(x, u=layer.cell.U):
        return torch.func.functional_call(layer, {"cell.U": u}, (forest, x), {"at": at}).sum()

    assert_close(torch.func.grad(total)(x), dx, "dx")
    assert_close(torch.func.grad(total, 1)(x, layer.cell.U), du, "dU")
    with torch.no_grad(), forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(total(forward_ad.make_dual(x, direction))).tangent
    assert_close(tangent, (dx * direction).sum(), "tangent")


@pytest.mark.dgl
def test_torch_func_takes_a_dgl_graph_but_not_the_dgl_back_end():
    layer, forest, x = BinaryTreeLSTM(2, 3), forest_of("binary", [("random", 6)]), torch.randn(6, 2)
    graph, gradient = graph_with_shuffled_edges(forest), torch.func.grad(lambda x, graph: layer(graph, x).sum())
    assert_close(gradient(x, graph), gradient(x, forest), "dx")
    layer.backend = "dgl"
    with pytest.raises(InputError, match='use backend="torch"'):
        gradient(x, forest)


@pytest.mark.slow
def test_torch_compile_leaves_the_layer_to_its_back_end():
    layer, forest, x = ChildSumTreeLSTM(2, 3), Forest.from_chains([4]), torch.randn(4, 2)
    traced = []

    def step():
        layer.zero_grad()
        h = layer(forest, x.sin())
        h.sum().backward()
        return h, layer.cell.U.grad

    def compiler(graph, inputs):
        traced.extend(node.target for node in graph.graph.nodes if node.op.startswith("call"))
        return graph

    torch.testing.assert_close(torch.compile(step, backend=compiler)(), step(), rtol=0, atol=0)
    assert traced == ["sin", "sum"]


def test_the_default_on_a_cpu_is_fused():
    assert "_TreeLSTM" in ChildSumTreeLSTM(2, 2)(Forest.from_chains([2]), torch.zeros(2, 2)).grad_fn.name()


class MaxCell(TreeCell):
    def prepare(self, x):
        return {"x": x, "best": torch.zeros_like(x), "h": torch.zeros_like(x)}

    def message(self, edges):
        return {"m": edges.src["h"] * edges.dst["x"] + edges.data["slot"][:, None]}

    def reduce(self, nodes):
        return {"best": nodes.mailbox["m"].amax(1)}

    def apply_node(self, nodes):
        return {"h": (nodes.data["x"] + 0.1 * nodes.data["best"]).tanh()}


@pytest.mark.dgl
def test_a_new_cell_runs_alike_on_dgl_and_torch():
    forest = forest_of("child-sum", FORESTS["mixed"])
    x = torch.randn(len(forest), 3)
    assert_close(TreeLayer(MaxCell(), "torch")(forest, x), TreeLayer(MaxCell(), "dgl")(forest, x), "h")


def test_a_replaced_cell_is_never_ignored():
    layer, forest, x = ChildSumTreeLSTM(3, 3), Forest.from_chains([4]), torch.randn(4, 3)
    layer.cell = MaxCell()
    assert torch.equal(layer(forest, x), TreeLayer(MaxCell())(forest, x))
    layer.backend = "fused"
    assert_close(layer(forest, x), TreeLayer(MaxCell(), "torch")(forest, x), "h")


@pytest.mark.parametrize("threads", [1, 2])
def test_layers_that_run_as_one_sweep_equal_each_alone(threads, monkeypatch):
    monkeypatch.setattr("treeprobe.models.backends.fused.shares._SHARE_WORK", 1)
    layers, x = [ChildSumTreeLSTM(3, 5) for _ in range(2)], torch.randn(4, 3, requires_grad=True)
    trees = [(Forest.from_chains(lengths), np.arange(9) % 5 - 1) for lengths in ([2, 6, 1], [3, 3, 3])]
    inputs, scale = [x, *layers[0].parameters(), *layers[1].parameters()], torch.randn(3, 10)
    with using_threads(threads):
        together = roots_side_by_side(layers, x, trees)
        calls = []
        layers[1].register_forward_hook(lambda *_: calls.append(1))
        apart = roots_side_by_side(layers, x, trees)
        gradients = [torch.autograd.grad((h * scale).sum(), inputs) for h in (together, apart)]
    assert (together.grad_fn.name(), apart.grad_fn.name(), calls) == ("_TreeLSTMBackward", "CatBackward0", [1])
    assert torch.equal(together, apart)
    for pair in zip(*gradients):
        assert_close(*pair, "a gradient", 1e-6)
