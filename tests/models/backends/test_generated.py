import os
import pickle
import subprocess
import sys
import warnings
from dataclasses import replace

import numba
import numpy as np
import pytest
import torch
from oracle import assert_close
from random_cells import assert_compiles_rightly, labelled_forest, random_cell
from torch import nn
from torch.utils.checkpoint import checkpoint

from treeprobe.graphs import Forest, InputError
from treeprobe.models import BinaryTreeLSTM, ChildSumTreeLSTM, TreeCell, TreeLayer, UncompiledCellWarning
from treeprobe.models.backends import generated
from treeprobe.models.backends.fused import loops, shares
from treeprobe.models.cells import BinaryCell, ChildSumCell
from treeprobe.models.devices import using_threads
from treeprobe.models.encoders.other_cells import AttentiveCell, GRUCell

FOREST = labelled_forest()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("TREEPROBE_RANDOM_CELLS", "12"))))
def test_a_random_cell_equals_torch_in_states_and_gradients(seed):
    width, size = np.random.default_rng(seed).integers(2, 40, 2).tolist()
    forest = labelled_forest(seed=seed)
    assert_compiles_rightly(random_cell(seed, width, size), width, forest, downward=seed % 3 == 2)


@pytest.mark.slow
@pytest.mark.parametrize(("cell", "downward"), [(AttentiveCell, False), (BinaryCell, False), (GRUCell, True)])
def test_frontiers_of_many_blocks_on_two_threads(cell, downward, monkeypatch):
    monkeypatch.setattr(shares, "_SHARE_WORK", 1)
    trees = [("fan", 230), *[("random", 6)] * 250, ("chain", 110)]
    forest = labelled_forest(trees, "binary" if cell is BinaryCell else "child-sum")
    with using_threads(2):
        assert_compiles_rightly(cell(3, 4), 3, forest, downward=downward)


def test_more_inputs_than_a_block_and_no_edges():
    layer, x = TreeLayer(GRUCell(3, 4)), torch.randn(200, 3, requires_grad=True)
    forest, plain = Forest.from_chains([1] * 200), TreeLayer(layer.cell, "torch")
    ours, theirs = (
        torch.autograd.grad(each(forest, x).square().sum(), [x, *layer.parameters()]) for each in (layer, plain)
    )
    assert all(torch.allclose(*pair, atol=1e-4) for pair in zip(ours, theirs))


@pytest.mark.parametrize("backend", ["dgl", "torch", "fused"])
def test_a_downward_sweep_is_an_lstm_along_each_path_from_the_root(backend):
    layer, x = ChildSumTreeLSTM(3, 4, backend), torch.randn(len(FOREST), 3)
    expected = []
    for node in range(len(FOREST)):
        path = [node]
        while FOREST.parent[path[0]] >= 0:
            path.insert(0, FOREST.parent[path[0]])
        assert FOREST.depth[node] == len(path) - 1
        expected.append(layer(Forest.from_chains([len(path)]), x[path])[-1])
    assert_close(layer(FOREST, x, downward=True), torch.stack(expected), "h")


@pytest.mark.dgl
def test_downwards_each_edge_has_its_childs_labels_on_dgl_too():
    cell, x = random_cell(3, 3, 4), torch.randn(len(FOREST), 3)
    for cell.by_label in (0, 1):
        assert_close(*(TreeLayer(cell, name)(FOREST, x, downward=True) for name in ("torch", "dgl")), "h")


def test_a_binary_layer_refuses_other_trees_downwards_too():
    with pytest.raises(InputError, match="not binary"):
        BinaryTreeLSTM(3, 4)(FOREST, torch.zeros(len(FOREST), 3), downward=True)


@pytest.mark.parametrize("indices", [{"rows": [0, 3]}, {"rows": [-2, 0]}, {"rows": [0, 0], "at": [2]}])
def test_bad_indices_are_worded(indices):
    with pytest.raises(InputError, match="must lie from"):
        TreeLayer(GRUCell(3, 4))(Forest.from_chains([2]), torch.zeros(3, 3), **indices)


def test_second_derivatives_are_those_of_torch():
    cell, x, found = GRUCell(3, 4), torch.randn(len(FOREST), 3, requires_grad=True), []
    for backend in ("fused", "torch"):
        tied = x * cell.word.weight[0]
        loss = TreeLayer(cell, backend)(FOREST, tied).square().sum()
        first = torch.autograd.grad(loss, [x, cell.word.weight], create_graph=True)
        found.append([*first, *torch.autograd.grad(sum(each.square().sum() for each in first), [x, cell.reset.weight])])
    for pair in zip(*found):
        assert_close(*pair, "a derivative")


def test_a_kept_graph_gives_the_same_gradients_twice():
    layer, x = TreeLayer(GRUCell(3, 4)), torch.randn(len(FOREST), 3, requires_grad=True)
    loss = layer(FOREST, x).sum()
    first = torch.autograd.grad(loss, [x, *layer.parameters()], retain_graph=True)
    layer(FOREST, x * 2)
    assert all(map(torch.equal, first, torch.autograd.grad(loss, [x, *layer.parameters()])))


def test_the_first_use_draws_no_random_numbers_and_fires_no_hooks():
    layer, x, fired = TreeLayer(GRUCell(3, 4)), torch.randn(len(FOREST), 3), []
    layer.cell.reset.weight.register_hook(fired.append)
    state = torch.get_rng_state()
    with torch.inference_mode():
        layer(FOREST, x)
    assert torch.equal(state, torch.get_rng_state())
    assert not fired
    assert all(weight.grad is None for weight in layer.parameters())
    pickle.loads(pickle.dumps(layer))(FOREST, x)
    layer(FOREST, x).sum().backward()
    assert len(fired) == 1


@pytest.mark.filterwarnings("error")
def test_other_dtypes_autocast_and_transforms_run_on_torch_without_a_warning():
    layer, x = TreeLayer(GRUCell(3, 4)), torch.randn(len(FOREST), 3)
    gradient = torch.func.grad(lambda x: layer(FOREST, x).sum())(x)
    assert_close(gradient, torch.autograd.grad(layer(FOREST, x.requires_grad_()).sum(), x)[0], "dx")
    with torch.autocast("cpu", torch.bfloat16):
        assert layer(FOREST, x).dtype == torch.bfloat16
    assert layer.double()(FOREST, x.double()).dtype == torch.float64


class Marked(TreeCell):
    def __init__(self, count):
        super().__init__()
        self.marks = nn.Embedding(count, 3)

    def prepare(self, x):
        return {"h": x}

    def message(self, edges):
        return {"m": edges.src["h"] * self.marks(edges.data["slot"])}

    def reduce(self, nodes):
        return {"h": nodes.data["h"] + nodes.mailbox["m"].sum(1)}

    def apply_node(self, nodes):
        return {}


def test_a_label_beyond_its_table_is_torchs_error():
    layer = TreeLayer(Marked(2))
    assert "Generated" in layer(Forest.from_chains([3]), torch.ones(3, 3)).grad_fn.name()
    with pytest.warns(UncompiledCellWarning, match="negative, too large"), pytest.raises(IndexError):
        layer(FOREST, torch.ones(len(FOREST), 3))


def test_labels_need_not_start_at_zero():
    cell = Marked(5)
    cell.message = lambda edges: {"m": edges.src["h"] * cell.marks(edges.data["relation"] - 1)}
    layer, forest, x = TreeLayer(cell), replace(FOREST, relation=FOREST.relation + 1), torch.randn(len(FOREST), 3)
    h = layer(forest, x)
    assert "Generated" in h.grad_fn.name()
    assert_close(h, TreeLayer(cell, "torch")(forest, x), "h")


class InPlace(Marked):
    """It changes what it is given, starts two fields as one tensor, and sends a field that only reduce writes."""

    def prepare(self, x):
        zeros = torch.zeros_like(x)
        return {"x": x, "h": zeros, "below": zeros}

    def message(self, edges):
        edges.src["h"].add_(edges.src["below"])
        return {"m": edges.src["h"] * self.marks(edges.data["slot"].clamp_(max=1))}

    def reduce(self, nodes):
        nodes.data["below"] += nodes.mailbox["m"].tanh_().sum(1)
        return {"below": nodes.data["below"]}

    def apply_node(self, nodes):
        return {"h": nodes.data["h"].add_(nodes.data["x"]).add_(nodes.data["below"])}


@pytest.mark.parametrize("backend", ["dgl", "torch", "fused"])
@pytest.mark.filterwarnings("error::treeprobe.models.UncompiledCellWarning")
def test_a_function_may_change_its_tensors_in_place(backend):
    cell, x = InPlace(2), torch.randn(len(FOREST), 3, requires_grad=True)

    def below(node):
        marks = {
            child: cell.marks.weight[min(FOREST.slot[child], 1)] for child in np.flatnonzero(FOREST.parent == node)
        }
        return sum(((x[child] + 2 * below(child)) * mark).tanh() for child, mark in marks.items())

    states = TreeLayer(cell, backend)(FOREST, x), torch.stack([x[node] + below(node) for node in range(len(FOREST))])
    assert_close(*states, "h")
    assert_close(*(torch.autograd.grad(h.square().sum(), x)[0] for h in states), "dx")


def test_a_cell_that_is_undefined_for_zeros_has_gradients_if_no_node_has_zeros():
    cell = Marked(9)
    cell.word = nn.Linear(3, 3)
    cell.prepare = lambda x: {"h": cell.word(x / x.norm(dim=1, keepdim=True))}
    x = torch.randn(len(FOREST), 3)
    states = [TreeLayer(cell, name)(FOREST, x) for name in ("fused", "torch")]
    assert "Generated" in states[0].grad_fn.name()
    assert_close(*(torch.autograd.grad(h.sum(), cell.word.weight)[0] for h in states), "the gradient")


def test_tanh_never_exceeds_one():
    cell = Marked(9)
    cell.apply_node = lambda nodes: {"h": nodes.data["h"].tanh()}
    h = TreeLayer(cell)(Forest.from_chains([1] * 1000), torch.linspace(-10, 10, 3000).view(-1, 3))
    assert h.abs().max() <= 1


@pytest.mark.filterwarnings("error")
def test_the_first_use_may_be_inside_a_checkpoint():
    layer, x = TreeLayer(GRUCell(3, 4)), torch.randn(len(FOREST), 3, requires_grad=True)
    states = checkpoint(layer, FOREST, x, use_reentrant=False), TreeLayer(layer.cell, "torch")(FOREST, x)
    assert_close(*(torch.autograd.grad(h.sum(), x)[0] for h in states), "dx")


def test_wrong_kernels_are_caught_on_first_use(monkeypatch):
    monkeypatch.setattr(generated, "_kernels", {})
    monkeypatch.setattr(loops, "callback", lambda function, signature, _: numba.cfunc(signature)(function))
    monkeypatch.setitem(loops._OPERATIONS, "mul", loops._OPERATIONS["add"])
    layer, x = TreeLayer(Marked(9)), torch.randn(len(FOREST), 3)
    with pytest.warns(UncompiledCellWarning, match="differs from torch in the states"):
        h = layer(FOREST, x)
    assert torch.equal(h, TreeLayer(layer.cell, "torch")(FOREST, x))


def test_a_warning_can_be_silenced_by_naming_torch():
    cell = ChildSumCell(3, 4)
    cell.apply_node = lambda nodes: {"h": nodes.data["f"].sin()}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        TreeLayer(cell, "torch")(FOREST, torch.ones(len(FOREST), 3))
        with pytest.raises(UncompiledCellWarning):
            TreeLayer(cell)(FOREST, torch.ones(len(FOREST), 3))


@pytest.mark.slow
def test_another_process_loads_the_cached_code_unless_the_cell_was_edited():
    script = """
import torch
from treeprobe.graphs import Forest
from treeprobe.models import TreeLayer
from treeprobe.models.backends import generated
from treeprobe.models.encoders.other_cells import GRUCell
cell = GRUCell(3, 4)
TreeLayer(cell)(Forest.from_chains([2]), torch.ones(2, 3))
cell.apply_node = lambda nodes: {"h": nodes.data["z"] * SCALE}
h = TreeLayer(cell)(Forest.from_chains([1]), torch.ones(1, 3))
print(*(kernels.loops.cache_hits for kernels in generated._kernels.values()))
print((h / cell.word(torch.ones(3))[4:8]).mean().item())
"""
    TreeLayer(GRUCell(3, 4))(Forest.from_chains([2]), torch.ones(2, 3))
    scale = 1 + int.from_bytes(os.urandom(6), "big") / 2**48  # one that no earlier run has cached
    command = [sys.executable, "-c", script.replace("SCALE", repr(scale))]
    old, edited, ratio = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert (old, edited, float(ratio)) == ("1", "0", pytest.approx(scale))
