import pytest
import torch
from gpu import DEVICE, MARKS
from torch.utils.checkpoint import checkpoint

from treeprobe.graphs import Forest
from treeprobe.models import ChildSumTreeLSTM
from treeprobe.models.backends.choice import TRITON

pytestmark = MARKS


@pytest.mark.parametrize(
    ("parents", "binary", "slots"), [([2, 2, -1], True, 2), ([2, 2, -1], False, 0), ([1, -1, -1], False, 1)]
)
def test_sound_kernels_pass_once_for_the_problem_that_the_forest_poses(parents, binary, slots, monkeypatch):
    from treeprobe.models.backends.triton import checking, function

    problems, launch, random_state = [], function.launch, torch.get_rng_state()
    monkeypatch.setattr(function, "launch", lambda sweep: (problems.append(sweep.problem), launch(sweep)))
    checking._fault.cache_clear()
    with torch.inference_mode():
        for _ in range(2):
            assert checking.find_fault(Forest.from_parents(parents), 5, binary, torch.device(DEVICE)) is None
    assert problems == [(5, slots, "float32", 0)] * 2
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize("size", [1, 100, 512, 8192])
@pytest.mark.parametrize("breadth", [1, 2])
def test_the_checks_forest_is_as_broad_as_the_problem(size, breadth):
    from treeprobe.models.backends.triton.shapes import Problem, breadth_of, fewest_trees

    trees = fewest_trees(Problem(size, 2, "float32", breadth))
    assert breadth_of(trees - 1, size) < breadth_of(trees, size) == breadth


def test_a_first_call_may_be_checkpointed(monkeypatch):
    from treeprobe.models.backends.triton import checking

    monkeypatch.setattr(TRITON, "checked_on", (DEVICE,))
    monkeypatch.setattr(TRITON, "fault", None)
    checking._fault.cache_clear()
    layer, x = ChildSumTreeLSTM(2, 3, "triton").to(DEVICE), torch.ones(2, 2, device=DEVICE)
    checkpoint(layer, Forest.from_chains([2]), x, use_reentrant=False).sum().backward()
    assert TRITON.fault is None
    assert layer.cell.U.grad.any()
