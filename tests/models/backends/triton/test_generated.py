"""Generated kernels: on a GPU where there is one, and otherwise in Triton's interpreter, on fewer and smaller cases."""

import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from gpu import DEVICE, MARKS, needs_gpu
from oracle import assert_close
from random_cells import assert_compiles_rightly, labelled_forest, random_cell
from torch import nn

from treeprobe.graphs import Forest, InputError
from treeprobe.models import TreeCell, TreeLayer
from treeprobe.models.backends import generated as shared
from treeprobe.models.cells import BinaryCell
from treeprobe.models.devices import using_precision
from treeprobe.models.encoders.other_cells import AttentiveCell, GRUCell

pytestmark = MARKS

SMALL = [("random", 5), ("fan", 4), ("chain", 1)]
TREES = SMALL if DEVICE == "cpu" else [("random", 40), ("fan", 30), ("chain", 20), ("chain", 1)] * 20

directions = pytest.mark.parametrize("downward", [False, True], ids=["up", "down"])
shipped = pytest.mark.parametrize("cell", [GRUCell, AttentiveCell])


class Plain(TreeCell):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(2, 2))

    def prepare(self, x):
        return {"x": x, "h": torch.zeros_like(x)}

    def message(self, edges):
        return {"h": edges.src["h"]}

    def reduce(self, nodes):
        return {"h": nodes.mailbox["h"].amax(1) @ self.weight}

    def apply_node(self, nodes):
        return {"h": nodes.data["x"] + nodes.data["h"]}


def check(cell, downward=False, forest=None):
    forest = labelled_forest(TREES) if forest is None else forest
    assert_compiles_rightly(cell, 3, forest, "triton", downward, DEVICE)


@shipped
@directions
def test_the_shipped_cells_equal_the_torch_back_end(cell, downward):
    check(cell(3, 5), downward)


@pytest.mark.parametrize("seed", range(2 if DEVICE == "cpu" else 8))
def test_so_do_random_cells(seed):
    check(random_cell(seed, 3, 5), downward=seed % 2 == 0, forest=labelled_forest(SMALL))


def test_so_does_a_cell_that_places_its_children_by_slot_in_tiles_narrower_than_its_rows(monkeypatch):
    from treeprobe.models.backends.triton.shapes import LAST_RESORT

    monkeypatch.setattr("treeprobe.models.backends.triton.launching.interpreted_shape", lambda _: LAST_RESORT)
    check(BinaryCell(3, 17), forest=labelled_forest([("fan", 4)], "binary"))


def test_small_and_infinite_values_and_nan_come_out_as_in_torch():
    class Extreme(Plain):
        def apply_node(self, nodes):
            x = nodes.data["x"]
            return {"h": torch.cat([x.tanh(), x.abs().log1p(), x.amax(1, keepdim=True)], 1)}

        def message(self, edges):
            return {"h": edges.src["x"]}

    values = [1e-30, -1e-6, 1e-3, 0.24, -0.26, 3, 1e20, torch.inf, -torch.inf, -torch.inf, torch.nan, 1]
    x, forest = torch.tensor(values, device=DEVICE).view(6, 2), Forest.from_chains([1] * 6)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found, expected = (TreeLayer(Extreme(), name).to(DEVICE)(forest, x) for name in ("triton", "torch"))
    torch.testing.assert_close(found, expected, rtol=3e-6, atol=0, equal_nan=True)


def test_a_step_launches_two_sweeps_however_deep_the_trees_and_backward_can_be_repeated(monkeypatch):
    from treeprobe.models.backends.triton import generated

    layer, x = TreeLayer(Plain(), "triton").to(DEVICE), torch.randn(7, 2, device=DEVICE)
    layer(Forest.from_chains([1]), x[:1])
    launches, launch = [], generated.launch
    monkeypatch.setattr(generated, "launch", lambda sweep: launches.append(launch(sweep)))
    loss = layer(Forest.from_chains([5, 2]), x).sum()
    (first,) = torch.autograd.grad(loss, layer.cell.weight, retain_graph=True)
    assert len(launches) == 2
    assert torch.equal(first, *torch.autograd.grad(loss, layer.cell.weight))


def test_no_node_need_have_an_input_and_a_bad_row_is_refused():
    layer, forest = TreeLayer(Plain(), "triton").to(DEVICE), Forest.from_chains([2])
    nothing = torch.zeros(0, 2, device=DEVICE, requires_grad=True)
    found = layer(forest, nothing, rows=[-1, -1])
    found.sum().backward()
    assert (found.tolist(), nothing.grad.shape) == ([[0, 0], [0, 0]], (0, 2))
    with pytest.raises(InputError, match="rows must lie from -1 to -1"):
        layer(forest, nothing, rows=[0, -1])


def test_the_source_has_no_text_of_the_cells_and_a_damaged_file_is_written_again(tmp_path, monkeypatch):
    from treeprobe.models.backends.programs.tracing import Call, trace
    from treeprobe.models.backends.triton.generated import Kernels

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    program = trace(GRUCell(2, 2), Call(2, (), False, torch.device("cpu")))
    path = Path(Kernels(program).sweeps[0].fn.__code__.co_filename)
    source = path.read_text()
    assert path.is_relative_to(tmp_path)
    assert "candidate" not in source
    path.write_text("raise SystemExit")
    Kernels(program)
    assert path.read_text() == source


@pytest.mark.parametrize("fault", ["launch", "wrong", "bf16"])
def test_kernels_that_fail_give_way_to_torch_with_one_warning(fault, monkeypatch):
    from treeprobe.models.backends.triton import generated

    def launch(sweep, real=generated.launch):
        calls.append(sweep)
        if fault == "launch" or (fault == "bf16" and len(calls) > 2):
            raise RuntimeError("too many blocks in cooperative launch")
        if fault == "bf16":
            real(sweep)

    calls = []
    monkeypatch.setattr(generated, "launch", launch)
    if fault == "bf16":  # whose kernels are checked after the two for float32
        monkeypatch.setattr(shared, "current_precision", lambda: "bf16")
    layer, forest, x = TreeLayer(Plain(), "triton").to(DEVICE), labelled_forest(SMALL), torch.randn(10, 2).to(DEVICE)
    with pytest.warns(UserWarning, match="differs from torch" if fault == "wrong" else "too many blocks") as caught:
        found = [layer(forest, x), layer(forest, x)]
    assert len(caught) == 1
    torch.testing.assert_close(found, [TreeLayer(layer.cell, "torch")(forest, x)] * 2)


@needs_gpu
@shipped
@pytest.mark.parametrize("size", [1, 100, 130, 512])
def test_any_hidden_size_runs_with_many_tiles_to_a_program(cell, size):
    check(cell(3, size), forest=labelled_forest([("random", 8)] * 1500))


@needs_gpu
@shipped
@pytest.mark.parametrize(("precision", "tolerance"), [("tf32", 1e-2), ("bf16", 5e-2)])
def test_lower_precisions_pass_the_check_and_stay_near(cell, precision, tolerance):
    layer, forest = TreeLayer(cell(16, 100), "triton").cuda(), labelled_forest(SMALL * 9)
    x = torch.randn(len(forest), 16, device="cuda")
    with using_precision(precision, x.device):
        found = layer(forest, x)
    expected = TreeLayer(layer.cell, "torch")(forest, x)
    assert "Generated" in found.grad_fn.name()
    assert_close(found, expected, "h", tolerance)
    gradients = (torch.autograd.grad(h.sum(), [*layer.parameters()]) for h in (found, expected))
    assert_close(*(torch.cat([each.flatten() for each in part]) for part in gradients), "gradients", tolerance)


@needs_gpu
@shipped
@directions
def test_a_step_repeats_exactly_and_never_waits_for_the_gpu(cell, downward):
    layer, forest = TreeLayer(cell(16, 100), "triton").cuda(), labelled_forest([("random", 40)] * 300)
    x = torch.randn(50, 16, device="cuda", requires_grad=True)
    rows = np.random.default_rng(0).integers(-1, 50, len(forest))

    def gradients():
        h = layer(forest, x, rows=rows, downward=downward)
        assert "Generated" in h.grad_fn.name()
        return torch.autograd.grad(h.square().sum(), [x, *layer.parameters()], materialize_grads=True)

    first = gradients()
    torch.cuda.set_sync_debug_mode("error")
    try:
        others = [gradients() for _ in range(20)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(all(map(torch.equal, first, other)) for other in others)
