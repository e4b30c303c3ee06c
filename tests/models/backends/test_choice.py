import pytest
import torch

from treeprobe.graphs import Forest, InputError
from treeprobe.models import ChildSumTreeLSTM, TreeLayer
from treeprobe.models.backends.choice import BACKENDS, backend_for
from treeprobe.models.cells import BinaryCell, ChildSumCell


@pytest.mark.parametrize(
    ("device", "present"), [("cpu", ["torch", "fused"]), ("cuda", ["torch", "triton"]), ("mps", ["torch"])]
)
def test_back_ends_say_where_they_run_and_the_fastest_is_the_default(device, present, monkeypatch):
    monkeypatch.setattr("treeprobe.models.backends.compiled._has_triton", lambda: True)
    device = torch.device(device)
    assert [name for name in ("torch", "fused", "triton") if not BACKENDS[name].why_absent(device)] == present
    assert backend_for(None, device).name == present[-1]


def test_a_back_end_that_cannot_run_is_refused():
    with pytest.raises(InputError, match="runs on the CPU, not on cuda"):
        backend_for("fused", torch.device("cuda"))
    with pytest.raises(InputError, match="unknown back end"):
        ChildSumTreeLSTM(2, 2, "fusd")


def test_compiled_back_ends_do_not_take_a_subclass_of_their_cells():
    class Altered(ChildSumCell):
        pass

    for cell, count in ((BinaryCell, 4), (ChildSumCell, 4), (Altered, 2)):
        assert [name for name in BACKENDS if BACKENDS[name].takes(cell(2, 2))] == list(BACKENDS)[:count]


@pytest.mark.parametrize("backend", [None, "fused"])
def test_a_plain_layer_runs_on_torch_and_so_has_second_derivatives(backend):
    layer, x = TreeLayer(ChildSumCell(2, 2)), torch.randn(3, 2, requires_grad=True)
    layer.backend = backend
    (gradient,) = torch.autograd.grad(layer(Forest.from_chains([3]), x).sum(), x, create_graph=True)
    assert gradient.requires_grad
