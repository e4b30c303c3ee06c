import pytest
import torch

from treeprobe.graphs import Forest, InputError
from treeprobe.models import ChildSumTreeLSTM
from treeprobe.models.backends.choice import BACKENDS, backend_for
from treeprobe.models.cells import ChildSumCell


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


def test_a_subclass_of_a_built_in_cell_does_not_get_its_hand_written_kernels():
    class Altered(ChildSumCell):
        def apply_node(self, nodes):
            return super().apply_node(nodes) | {"h": nodes.data["f"]}

    layer, x = ChildSumTreeLSTM(2, 2, "fused"), torch.randn(3, 2)
    layer.cell = Altered(2, 2)
    assert torch.allclose(layer(Forest.from_chains([3]), x), layer.cell.prepare(x)["f"], atol=1e-6)
