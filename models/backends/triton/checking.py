"""Holding the kernels to the ``torch`` back end on first use, since most GPUs are ones that they never ran on."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks

from treeprobe.graphs.forest import Forest, starts
from treeprobe.models.backends.torch import TORCH
from treeprobe.models.backends.triton.function import tree_lstm
from treeprobe.models.backends.triton.launching import without_tuning
from treeprobe.models.backends.triton.shapes import Problem, breadth_of, fewest_trees
from treeprobe.models.cells import BinaryCell, ChildSumCell
from treeprobe.models.comparison import cause_of, require_close
from treeprobe.models.devices import current_precision

_TREES = {
    0: ([3, 3, 3, 5, 5, -1], [0, 1, 2, 0, 1, 0]),
    1: ([1, 2, 3, -1], [0, 0, 0, 0]),
    2: ([2, 2, 5, 4, 5, -1], [1, 0, 0, 1, 1, 0]),
}
"""Parents and slots, for each number of slots that the kernels can be compiled for."""


def find_fault(forest: Forest, size: int, binary: bool, device: torch.device) -> str | None:
    """What is wrong with the kernels that would run this forest, if anything is."""
    trees = len(forest.roots)
    slots = 2 if binary else int(len(forest) - np.count_nonzero(forest.height) == trees)  # one leaf each makes chains
    return _fault(Problem(size, slots, current_precision(), breadth_of(trees, size)), device)


@cache
def _fault(problem: Problem, device: torch.device) -> str | None:
    try:
        with torch.random.fork_rng([]), torch.inference_mode(False), torch.enable_grad(), without_tuning():
            torch.default_generator.manual_seed(0)
            # The caller's autocast and checkpointing are not meant for this.
            with torch.autocast(device.type, enabled=False), saved_tensors_hooks(Tensor.detach, lambda saved: saved):
                _compare(problem, device)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # whatever it is, the torch back end does without these kernels
        return cause_of(error)
    return None


def _compare(problem: Problem, device: torch.device) -> None:
    (parents, slots), count = map(np.array, _TREES[problem.slots]), fewest_trees(problem)
    shifted = parents + starts([len(parents)] * count)[:-1, None]
    forest = Forest.from_parents(np.where(parents < 0, -1, shifted).ravel(), np.tile(slots, count))
    cell = (BinaryCell if problem.slots == 2 else ChildSumCell)(4, problem.size).to(device, torch.float32)
    x, weights = torch.randn(5, 4).to(cell.W).requires_grad_(), torch.randn(len(forest), problem.size).to(cell.W)
    nodes, inputs = np.arange(len(forest)), (x, cell.W, cell.U, cell.b)
    rows = nodes % 7 % 6 - 1
    found = tree_lstm(*inputs, forest, rows, nodes, problem.slots == 2)
    expected = TORCH.run(cell, forest, x, rows, None, downward=False)
    require_close("states", [found], [expected])
    for ours, theirs in zip(*(torch.autograd.grad(h, inputs, weights) for h in (found, expected))):
        require_close("gradients", [ours], [theirs])
