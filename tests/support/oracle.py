"""The paper's equations, transcribed node by node, and the trees that back ends are held to them on."""

import numpy as np
import torch
from torch import sigmoid, tanh

from treeprobe.graphs import Forest
from treeprobe.models import BinaryTreeLSTM, ChildSumTreeLSTM

LAYERS = {"binary": BinaryTreeLSTM, "child-sum": ChildSumTreeLSTM}


def binary_node(W, U, b, x, children):
    """Equations 1-6."""
    size = len(b) // 4
    zeros = x.new_zeros(size)
    (h1, c1), (h2, c2) = (children.get(slot, (zeros, zeros)) for slot in (0, 1))
    (Wi, Wo, Wu, Wf), (bi, bo, bu, bf) = W.split(size), b.split(size)
    Ui, Uo, Uu, Uf1, Uf2 = (rows.split(size, dim=1) for rows in U.split(size))
    i = sigmoid(Wi @ x + Ui[0] @ h1 + Ui[1] @ h2 + bi)
    f1 = sigmoid(Wf @ x + Uf1[0] @ h1 + Uf1[1] @ h2 + bf)
    f2 = sigmoid(Wf @ x + Uf2[0] @ h1 + Uf2[1] @ h2 + bf)
    o = sigmoid(Wo @ x + Uo[0] @ h1 + Uo[1] @ h2 + bo)
    u = tanh(Wu @ x + Uu[0] @ h1 + Uu[1] @ h2 + bu)
    c = i * u + f1 * c1 + f2 * c2
    return o * tanh(c), c


def child_sum_node(W, U, b, x, children):
    """Equations 7-13."""
    size = len(b) // 4
    (Wi, Wo, Wu, Wf), (Ui, Uo, Uu, Uf), (bi, bo, bu, bf) = W.split(size), U.split(size), b.split(size)
    summed = sum((h for h, _ in children.values()), x.new_zeros(size))
    i = sigmoid(Wi @ x + Ui @ summed + bi)
    o = sigmoid(Wo @ x + Uo @ summed + bo)
    u = tanh(Wu @ x + Uu @ summed + bu)
    c = i * u + sum(sigmoid(Wf @ x + Uf @ hk + bf) * ck for hk, ck in children.values())
    return o * tanh(c), c


def recursive_states(cell, W, U, b, x, parents, slots):
    states = {}

    def visit(node):
        below = np.flatnonzero(np.asarray(parents) == node)
        children = {slots[child] if cell == "binary" else child: visit(child) for child in below}
        states[node] = (binary_node if cell == "binary" else child_sum_node)(W, U, b, x[node], children)
        return states[node]

    for node, parent in enumerate(parents):
        if parent < 0:
            visit(node)
    return torch.stack([states[node][0] for node in range(len(parents))])


def grow(rng, shape, size, binary):
    """Parents and slots of one tree: a chain, a fan (a full tree, if binary), or a random one."""
    parents, slots, free = [-1], [0], [(0, 0), (0, 1)]
    for node in range(1, size):
        if shape == "chain":
            parent, slot = node - 1, int(rng.integers(2))
        elif binary:
            parent, slot = free.pop(0 if shape == "fan" else rng.integers(len(free)))
            free += [(node, 0), (node, 1)]
        else:
            parent = 0 if shape == "fan" else int(rng.integers(node))
            slot = parents.count(parent)
        parents.append(parent)
        slots.append(slot)
    return parents, slots


def shuffled_forest(rng, trees, binary):
    """The trees, given as (shape, size), with all their nodes shuffled together."""
    parents, slots = [], []
    for shape, size in trees:
        own, own_slots = grow(rng, shape, size, binary)
        parents += [parent + len(slots) if parent >= 0 else -1 for parent in own]
        slots += own_slots
    old = rng.permutation(len(parents))
    new = np.append(np.argsort(old), -1)
    return Forest.from_parents(new[np.array(parents)[old]], np.array(slots)[old])


FORESTS = {
    "one word": [("chain", 1)],
    "only words": [("chain", 1)] * 5,
    "long chain": [("chain", 130)],
    "wide fan": [("fan", 210)],
    "mixed": [("chain", 1), ("random", 40), ("fan", 17), ("chain", 12), ("random", 2), ("random", 75)],
}


def forest_of(cell, trees, seed=0):
    return shuffled_forest(np.random.default_rng(seed), trees, cell == "binary")


def assert_close(actual, expected, name, tolerance=1e-4):
    """Every entry is within the tolerance, relative to the largest."""
    assert actual is not None, f"{name} is missing"
    assert actual.shape == expected.shape, name
    error = (actual.detach().cpu().double() - expected.detach().cpu()).abs().max()
    assert error <= tolerance * expected.abs().max(), f"{name} is off by {error:.2e}"


def assert_matches_equations(cell, layer, forest, graph=None, rows=None, at=None, tolerance=1e-4):
    """The layer's states and all its gradients equal the recursion's, which runs in float64."""
    generator = torch.Generator().manual_seed(len(forest))
    count = len(forest) if rows is None else int(max(rows)) + 2
    device = layer.cell.W.device
    x = torch.randn(count, layer.input_size, generator=generator).to(device).requires_grad_()
    leaves = [layer.cell.W, layer.cell.U, layer.cell.b, x]
    W, U, b, exact_x = exact = [leaf.detach().cpu().double().requires_grad_() for leaf in leaves]

    inputs = exact_x if rows is None else torch.stack([exact_x[row] * (row >= 0) for row in list(map(int, rows))])
    expected = recursive_states(cell, W, U, b, inputs, forest.parent, forest.slot)
    expected = expected if at is None else expected[at]
    actual = layer(forest if graph is None else graph, x, rows=rows, at=at)
    assert_close(actual, expected, "h", tolerance)
    with torch.no_grad():
        assert_close(layer(forest, x, rows=rows, at=at), expected, "h without gradients", tolerance)

    weights = torch.randn(expected.shape, generator=generator)
    wanted = torch.autograd.grad((expected * weights).sum(), exact, materialize_grads=True)
    found = torch.autograd.grad((actual * weights.to(device)).sum(), leaves)
    for name, gradient, reference in zip(("dW", "dU", "db", "dx"), found, wanted):
        assert_close(gradient, reference, name, tolerance)
