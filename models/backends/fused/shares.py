"""One thread's part of a sweep, and the memory that it works in."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from treeprobe.graphs.forest import Forest
from treeprobe.models.backends.fused.plan import Plan
from treeprobe.models.backends.fused.threads import thread_count

_SHARE_WORK = 1_500_000
"""The least nodes x hidden size squared that repays waking another thread."""

_spare_workspaces: list[NDArray[np.float32]] = []
"""Reused, because the first touch of fresh memory costs about as much as the arithmetic done in it."""


class Share:
    """One thread's trees, and the workspace that holds their activations while autograd holds this."""

    def __init__(self, plan: Plan):
        self.plan = plan
        self._spares = _spare_workspaces
        try:
            self.workspace = self._spares.pop()
        except IndexError:
            self.workspace = np.empty((1, 0), np.float32)

    def grow(self, needed: int) -> None:
        self.workspace = np.empty((1, needed + needed // 4), np.float32)

    def __del__(self) -> None:
        if len(self._spares) < 64:
            self._spares.append(self.workspace)


def release_workspaces() -> None:
    """Give back the memory that is kept between steps."""
    _spare_workspaces.clear()


def share_count(forest: Forest, hidden_size: int) -> int:
    trees = len(forest.roots)
    return 1 if trees == 1 else max(1, min(thread_count(), trees, len(forest) * hidden_size**2 // _SHARE_WORK))


def repays_threads(forests: Iterable[Forest], hidden_size: int) -> bool:
    """Whether sweeps of these forests are enough work for more than one thread."""
    return sum(map(len, forests)) * hidden_size**2 >= 2 * _SHARE_WORK


def floats(tensor: Tensor) -> NDArray[np.float32]:
    return tensor.contiguous().numpy()  # only ever called with gradients off, or for a tensor that has none


def sum_inputs(shares: Sequence[Share], parts: Sequence[NDArray[np.float32]], shape: Sequence[int]) -> Tensor:
    """The gradient of x, from each share's gradient of its own inputs."""
    summed = np.zeros(shape, np.float32)
    for share, part in zip(shares, parts):
        summed[share.plan.inputs] += part
    return torch.from_numpy(summed)
