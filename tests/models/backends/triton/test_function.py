"""The real kernels: on a GPU where there is one, and otherwise in Triton's interpreter."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from gpu import DEVICE, MARKS, needs_gpu
from oracle import FORESTS, LAYERS, assert_close, assert_matches_equations, shuffled_forest

from treeprobe.graphs import Forest, InputError
from treeprobe.models.backends import choice as backends
from treeprobe.models.devices import using_precision
from treeprobe.tasks import agreement

pytestmark = MARKS

cells = pytest.mark.parametrize("cell", LAYERS)


def forest_of(cell, trees):
    return shuffled_forest(np.random.default_rng(0), trees, cell == "binary")


@cells
@pytest.mark.parametrize("shape", FORESTS)
def test_states_and_gradients_equal_the_equations(cell, shape):
    trees = [("chain", 30)] if shape == "long chain" and DEVICE == "cpu" else FORESTS[shape]  # the interpreter is slow
    assert_matches_equations(cell, LAYERS[cell](7, 13, "triton").to(DEVICE), forest_of(cell, trees))


@cells
@pytest.mark.parametrize("size", [1, 16, 100, 130])
def test_any_hidden_size_with_shared_inputs_and_chosen_outputs(cell, size):
    forest, random = forest_of(cell, [("random", 7), ("fan", 4), ("chain", 1), ("chain", 2)]), np.random.default_rng(0)
    rows, at = random.integers(-1, 5, len(forest)), np.append(forest.roots, [3, 3])
    assert_matches_equations(cell, LAYERS[cell](5, size, "triton").to(DEVICE), forest, rows=rows, at=at)


@cells
def test_many_tiles_to_a_program(cell):
    forest = forest_of(cell, [("fan", 3)] * (3000 if DEVICE == "cuda" else 70))
    assert_matches_equations(cell, LAYERS[cell](4, 8, "triton").to(DEVICE), forest)


@cells
@pytest.mark.parametrize(
    "trees", [[("random", 9), ("fan", 5), ("chain", 1)], [("chain", 3), ("chain", 1)]], ids=["trees", "chains"]
)
def test_a_product_split_among_warps_is_as_accurate_as_float32(cell, trees, monkeypatch):
    from treeprobe.models.backends.triton.shapes import Shape

    monkeypatch.setattr(
        "treeprobe.models.backends.triton.launching.interpreted_shape", lambda _: Shape(16, 16, 16, 2, 2, 1)
    )
    assert_matches_equations(cell, LAYERS[cell](5, 20, "triton").to(DEVICE), forest_of(cell, trees), tolerance=3e-6)


@cells
def test_no_node_need_have_an_input_or_be_returned(cell):
    layer, forest = LAYERS[cell](3, 4, "triton").to(DEVICE), forest_of(cell, [("fan", 3)])
    nothing = torch.zeros(0, 3, device=DEVICE, requires_grad=True)
    found = layer(forest, nothing, rows=[-1] * 3)
    found.sum().backward()
    torch.testing.assert_close(found, layer(forest, torch.zeros(3, 3, device=DEVICE)))
    assert not layer.cell.W.grad.any()
    assert layer(forest, nothing, rows=[-1] * 3, at=[]).shape == (0, 4)


@pytest.mark.parametrize(
    ("parents", "slots", "more", "message"),
    [
        ([3, 3, 3, -1], [0, 1, 1, 0], {}, "node 3 has 3 children"),
        ([2, 2, -1], [1, 1, 0], {}, "both children of node 2 have slot 1"),
        ([1, -1], [2, 0], {}, "node 0 has slot 2"),
        ([1, -1], [0, 0], {"rows": [0, 2]}, "rows must lie from -1 to 1"),
        ([1, -1], [0, 0], {"at": [-1]}, "at must lie from 0 to 1"),
    ],
)
def test_bad_indices_are_refused_before_they_reach_a_kernel(parents, slots, more, message):
    layer = LAYERS["binary"](2, 2, "triton").to(DEVICE)
    with pytest.raises(InputError, match=message):
        layer(Forest.from_parents(parents, slots), torch.ones(len(parents), 2, device=DEVICE), **more)


def test_a_forest_whose_heights_are_wrong_is_refused_before_a_kernel_waits_on_it():
    forest = replace(Forest.from_chains([3]), height=np.array([0, 1, 1]))
    with pytest.raises(ValueError, match="contradict"):
        LAYERS["child-sum"](2, 2, "triton").to(DEVICE)(forest, torch.ones(3, 2, device=DEVICE))


def test_a_step_launches_two_sweeps_however_deep_the_trees(monkeypatch):
    from treeprobe.models.backends.triton import function

    launches, launch = [], function.launch
    monkeypatch.setattr(function, "launch", lambda sweep: launches.append(launch(sweep)))
    layer = LAYERS["child-sum"](2, 2, "triton").to(DEVICE)
    layer(Forest.from_chains([9, 4]), torch.ones(13, 2, device=DEVICE)).sum().backward()
    assert len(launches) == 2


def test_each_device_gets_its_fastest_back_end(monkeypatch):
    def chosen(name=None):
        return [backends.choose_backend(name, torch.device(device)) for device in ("cuda", "mps")]

    assert chosen() == ["triton", "torch"]
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    with pytest.raises(InputError, match="needs a GPU"):
        backends.choose_backend("triton", torch.device("cpu"))
    monkeypatch.setattr("treeprobe.models.backends.compiled._has_triton", lambda: False)
    assert chosen() == ["torch", "torch"]
    with pytest.warns(UserWarning, match="the torch back end runs"):
        assert chosen("triton") == ["torch", "torch"]


@pytest.mark.parametrize("encoder", ["bilstm-tree", "joint"])
def test_eager_training_equals_the_fused_back_ends(encoder, tmp_path):
    items, scores = [tmp_path / "items"], []
    agreement.generate("test", 4, items[0])
    for backend, device in (("fused", "cpu"), ("triton", DEVICE)):
        options = {"encoder": encoder, "hidden_size": 8, "epochs": 2, "backend": backend, "device": device}
        run = agreement.train(items, tmp_path / backend, **options)
        scores += [agreement.predict(each, items).log_odds for each in (run, agreement.load_run(run.folder))]
    np.testing.assert_allclose(scores[1:], [scores[0]] * 3, atol=1e-4)


@needs_gpu
@cells
def test_the_torch_back_end_equals_the_equations_on_a_gpu(cell):
    assert_matches_equations(cell, LAYERS[cell](7, 13, "torch").cuda(), forest_of(cell, FORESTS["mixed"]))


@needs_gpu
@cells
@pytest.mark.parametrize(("precision", "tolerance"), [("tf32", 1e-2), ("bf16", 5e-2)])
def test_lower_precisions_stay_near_the_equations(cell, precision, tolerance):
    with using_precision(precision, torch.device("cuda")):
        layer = LAYERS[cell](32, 100, "triton").cuda()
        assert_matches_equations(cell, layer, forest_of(cell, FORESTS["mixed"]), tolerance=tolerance)


@needs_gpu
@pytest.mark.parametrize("kind", ["binary", "child-sum", "chains"])
@pytest.mark.parametrize(("size", "trees"), [(100, 32), (100, 256), (100, 4096), (256, 32), (512, 32), (512, 256)])
def test_tuned_shapes_are_as_accurate_as_float32(kind, size, trees):
    cell = "binary" if kind == "binary" else "child-sum"
    forest = forest_of(cell, [("chain" if kind == "chains" else "random", 5 + tree % 40) for tree in range(trees)])
    layer, x = LAYERS[cell](20, size, "triton").cuda(), torch.randn(len(forest), 20, device="cuda")
    weights, results = torch.randn(len(forest), size, device="cuda"), []
    for dtype in (torch.float32, torch.float32, torch.float64):  # the last runs on the torch back end
        h = layer.to(dtype)(forest, inputs := x.to(dtype).requires_grad_())
        results.append([h, *torch.autograd.grad((h * weights).sum(), [inputs, *layer.parameters()])])
    for name, first, second, expected in zip(("h", "dx", "dW", "dU", "db"), *results):
        assert torch.equal(first, second)
        assert_close(first, expected, name, tolerance=1e-5)


@needs_gpu
@cells
def test_a_step_repeats_exactly_and_never_waits_for_the_gpu(cell):
    layer, forest = LAYERS[cell](16, 100, "triton").cuda(), forest_of(cell, [("random", 40)] * 300)
    x = torch.randn(50, 16, device="cuda", requires_grad=True)
    rows = np.random.default_rng(0).integers(-1, 50, len(forest))

    def gradients():
        return torch.autograd.grad(layer(forest, x, rows=rows, at=forest.roots).sum(), [x, *layer.parameters()])

    first = gradients()
    torch.cuda.set_sync_debug_mode("error")
    try:
        second = gradients()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(map(torch.equal, first, second))
