"""The real kernels: on a GPU where there is one, and otherwise in Triton's interpreter."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from oracle import FORESTS, LAYERS, assert_matches_equations, shuffled_forest

from treeprobe.graphs import Forest, InputError
from treeprobe.models.backends import choice as backends
from treeprobe.models.devices import using_precision
from treeprobe.tasks import agreement

pytestmark = pytest.mark.slow

pytest.importorskip("triton")

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="there is no CUDA device")
cells = pytest.mark.parametrize("cell", LAYERS)


def forest_of(cell, trees):
    return shuffled_forest(np.random.default_rng(0), trees, cell == "binary")


@cells
@pytest.mark.parametrize("shape", FORESTS)
def test_states_and_gradients_equal_the_equations(cell, shape):
    assert_matches_equations(cell, LAYERS[cell](7, 13, "triton").to(DEVICE), forest_of(cell, FORESTS[shape]))


@cells
@pytest.mark.parametrize("size", [1, 16, 100, 130])
def test_any_hidden_size_with_shared_inputs_and_chosen_outputs(cell, size):
    forest, random = forest_of(cell, [("random", 7), ("fan", 4), ("chain", 1), ("chain", 2)]), np.random.default_rng(0)
    rows, at = random.integers(-1, 5, len(forest)), np.append(forest.roots, [3, 3])
    assert_matches_equations(cell, LAYERS[cell](5, size, "triton").to(DEVICE), forest, rows=rows, at=at)


@cells
def test_many_trees_to_a_program(cell):
    forest = forest_of(cell, [("fan", 3)] * (3000 if DEVICE == "cuda" else 70))
    assert_matches_equations(cell, LAYERS[cell](4, 8, "triton").to(DEVICE), forest)


def test_a_step_launches_two_kernels_however_deep_the_trees(monkeypatch):
    from treeprobe.models.backends.triton import function

    launches, launch = [], function._launch
    monkeypatch.setattr(function, "_launch", lambda *a, **k: launches.append(launch(*a, **k)))
    layer = LAYERS["child-sum"](2, 2, "triton").to(DEVICE)
    layer(Forest.from_chains([9, 4]), torch.ones(13, 2, device=DEVICE)).sum().backward()
    assert len(launches) == 2


@pytest.mark.parametrize("capability", [80, 90])
def test_the_kernels_compile_for_real_gpus(capability, tmp_path):
    script = """
import sys
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from treeprobe.models.backends.triton import function
from treeprobe.models.backends.triton import kernels

for binary, size, precision in (True, 100, "ieee"), (False, 100, "ieee"), (True, 256, "bf16"), (False, 7, "tf32"):
    for kernel in kernels.sweep_up, kernels.sweep_down:
        known = {**function.constants(size, binary), "TRAINING": True, "PRECISION": precision}
        constants = {name: known[name] for name in kernel.arg_names if name in known}
        types = {name: "*i64" if name in kernels._INDICES else "*fp32" for name in kernel.arg_names}
        source = ASTSource(kernel, {**types, **dict.fromkeys(constants, "constexpr")}, constants)
        built = triton.compile(source, GPUTarget("cuda", int(sys.argv[1]), 32), function.OPTIONS)
        assert built.asm["cubin"].startswith(b"\\x7fELF") and built.metadata.shared < 100_000
        assert ("mma" in built.asm["ptx"].replace("comma", "")) == (precision != "ieee")
"""
    environment = {**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    arguments = [sys.executable, "-c", script, str(capability)]
    result = subprocess.run(arguments, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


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


@pytest.mark.parametrize("encoder", ["bilstm", "dependency", "constituency", "head"])
def test_training_equals_the_fused_back_ends(encoder, tmp_path):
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
@cells
def test_a_step_repeats_exactly_and_never_waits_for_the_gpu(cell):
    layer, forest = LAYERS[cell](16, 100, "triton").cuda(), forest_of(cell, [("random", 40)] * 300)
    x, rows = torch.randn(50, 16, device="cuda"), np.random.default_rng(0).integers(-1, 50, len(forest))

    def gradients():
        return torch.autograd.grad(layer(forest, x, rows=rows, at=forest.roots).sum(), list(layer.parameters()))

    first = gradients()
    torch.cuda.set_sync_debug_mode("error")
    try:
        second = gradients()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(map(torch.equal, first, second))
