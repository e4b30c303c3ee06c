import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from oracle import LAYERS, assert_close, assert_matches_equations, forest_of

from treeprobe.graphs import Forest
from treeprobe.models import ChildSumTreeLSTM
from treeprobe.models.backends.fused import shares

cells = pytest.mark.parametrize("cell", LAYERS)


@pytest.mark.slow
@cells
@pytest.mark.parametrize(("width", "size"), [(100, 100), (300, 150), (600, 8)])
def test_fused_at_sizes_that_span_several_blocks(cell, width, size):
    assert_matches_equations(cell, LAYERS[cell](width, size, "fused"), forest_of(cell, [("random", 30)] * 9))


@pytest.mark.parametrize("damage", [{"parent": [9, 2, -1]}, {"height": [0, 0, 1]}, {"tree": [0, 7, 0]}, {"slot": [0]}])
def test_a_forest_put_together_wrongly_cannot_reach_the_kernels(damage):
    forest = replace(Forest.from_chains([3]), **{name: np.array(values) for name, values in damage.items()})
    with pytest.raises(ValueError, match="forest"):
        ChildSumTreeLSTM(2, 2, "fused")(forest, torch.zeros(3, 2))


@cells
def test_fused_keeps_each_live_graph_its_own_activations(cell):
    """Two forward passes before a backward one, twice over, on strided inputs."""
    gradients = []
    for backend in ("torch", "fused"):
        torch.manual_seed(0)
        layer, x = LAYERS[cell](6, 6, backend), torch.randn(6, 30).T
        first, second = (forest_of(cell, [("random", 30)], seed) for seed in (1, 2))
        loss = layer(second, layer(first, x)).sum()
        loss.backward(retain_graph=True)
        layer(first, x * 2)
        loss.backward()
        gradients.append(layer.cell.U.grad)
    assert_close(gradients[1], gradients[0], "dU")


@cells
def test_fused_sees_weights_changed_in_place_and_passes_nan_on(cell):
    layer, forest, x = LAYERS[cell](3, 5, "fused"), Forest.from_chains([2, 2]), torch.randn(4, 3)
    layer(forest, x)
    layer.cell.U.data.mul_(3)
    twin = copy.deepcopy(layer)
    twin.backend = "torch"
    assert_close(layer(forest, x), twin(forest, x), "h")
    x[0, 0] = torch.nan
    assert layer(forest, x).isnan().all(1).tolist() == [True, True, False, False]


def test_a_kept_loss_does_not_keep_its_workspace():
    shares.release_workspaces()
    loss = ChildSumTreeLSTM(3, 3)(Forest.from_chains([4]), torch.randn(4, 3)).sum()
    assert len(shares._spare_workspaces) == 0
    loss.backward()
    assert len(shares._spare_workspaces) == 1
