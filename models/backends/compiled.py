"""The ``fused`` and ``triton`` back ends. Their kernels are imported on first use, as compilers are slow to load."""

import os
import warnings
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.backends.base import Backend
from treeprobe.models.backends.torch import TORCH
from treeprobe.models.cells import BinaryCell
from treeprobe.models.device_forest import DeviceForest
from treeprobe.models.internals import is_transformed

_CPU = torch.device("cpu")


@cache
def _has_triton() -> bool:
    return find_spec("triton") is not None


@cache
def _module(name: str) -> Any:
    return import_module(f"treeprobe.models.backends.{name}")


class CompiledBackend(Backend):
    """Runs cells in float32. The two Tree-LSTMs' upward sweeps are written by hand, and all else is generated.

    It raises ValueError for a bad index, so that the layer need not look first. It relies on the layer to have checked
    the sizes of a built-in cell's weights.
    """

    def takes_input(self, cell: Any, forest: Forest, x: Tensor) -> bool:
        """Whether the hand-written kernels can run this call."""
        w, u, b = cell.W, cell.U, cell.b
        is_float32 = x.dtype == w.dtype == u.dtype == b.dtype == torch.float32
        return is_float32 and len(forest) > 0 and not is_transformed(x, w, u, b)

    def run(
        self, cell: Any, forest: Forest, x: Tensor, rows: Indices | None, at: Indices | None, downward: bool
    ) -> Tensor | None:
        """Any cell, on generated kernels."""
        generated = _module("generated")
        if not (found := generated.checked(self.name, cell, forest, x, downward)):
            return None
        h: Tensor = generated.run(self.name, cell, found, forest, x, _or_all(rows, forest), _or_all(at, forest))
        return h

    def run_tree_lstm(
        self, cell: Any, forest: Forest, x: Tensor, rows: Indices | None, at: Indices | None
    ) -> Tensor | None:
        if not self.takes_input(cell, forest, x):
            return None
        w, u, b, binary = cell.W, cell.U, cell.b, isinstance(cell, BinaryCell)
        all_on_cpu = x.is_cpu and w.is_cpu and u.is_cpu and b.is_cpu  # quicker to ask than their devices
        if not (all_on_cpu or x.device == w.device == u.device == b.device):
            raise InputError(f"x is on {x.device} but the layer is on {w.device}; move one of them")
        if binary and forest.slot is None:
            forest.check_binary()
        function = _module(f"{self.name}.function")
        h: Tensor = function.tree_lstm(x, w, u, b, forest, _or_all(rows, forest), _or_all(at, forest), binary)
        return h


def _or_all(nodes: Indices | None, forest: Forest) -> Indices:
    return np.arange(len(forest)) if nodes is None else nodes


class FusedBackend(CompiledBackend):
    name = "fused"

    def why_absent(self, device: torch.device) -> str | None:
        is_cpu = device == _CPU or device.type == "cpu"  # reading the type costs a hundredth of a small step
        return None if is_cpu else f"it does not run on {device.type}"

    def on(self, device: torch.device) -> Backend:
        if self.why_absent(device):
            raise InputError(f"the fused back end runs on the CPU, not on {device}; leave the back end unset")
        return self

    def run_together(self, cells: Sequence[Any], x: Tensor, trees: Sequence[tuple[Forest, Indices]]) -> Tensor | None:
        """The roots' states of child-sum cells side by side, each cell over its own forest and rows."""
        weights = [weight for cell in cells for weight in (cell.W, cell.U, cell.b)]
        is_plain = all(tensor.is_cpu and tensor.dtype == torch.float32 for tensor in (x, *weights))
        if not is_plain or is_transformed(x, *weights) or not all(len(forest) for forest, _ in trees):
            return None
        function = _module("fused.function")
        runs = [function.Sweep(forest, rows, forest.roots, False) for forest, rows in trees]
        h: Tensor = function.tree_lstms(x, weights, runs)
        return h


class NotCompiledError(InputError):
    """A forest on the device was given to a cell that runs on the torch back end."""


def _or_each(rows: Tensor | None, forest: DeviceForest) -> Tensor:
    return torch.arange(len(forest), dtype=torch.int32, device=forest.height.device) if rows is None else rows


class TritonBackend(CompiledBackend):
    name = "triton"
    checked_on = ("cuda",)
    """The interpreter is left unchecked, as it is slow and the same everywhere."""

    def __init__(self) -> None:
        self.fault: str | None = None
        """Why its kernels were given up in this process, if they were."""

    def why_absent(self, device: torch.device) -> str | None:
        if device.type != "cuda":
            return f"it does not run on {device.type}"
        return self.fault if _has_triton() else 'Triton is not installed; in the checkout, run pip install ".[gpu]"'

    def on(self, device: torch.device) -> Backend:
        if device.type == "cpu" and os.environ.get("TRITON_INTERPRET") != "1":
            raise InputError("the triton back end needs a GPU; pass --device cuda, or leave the back end unset")
        if device.type in ("cpu", "cuda") and _has_triton():
            return TORCH if self.fault else self
        warnings.warn(f"Triton is not available for {device.type}, so the torch back end runs", stacklevel=2)
        return TORCH

    def takes_input(self, cell: Any, forest: Forest, x: Tensor) -> bool:
        if not super().takes_input(cell, forest, x):
            return False
        if self.fault is None and x.device.type in self.checked_on:
            from treeprobe.models.backends.triton.checking import find_fault

            if fault := find_fault(forest, cell.hidden_size, isinstance(cell, BinaryCell), x.device):
                self.fault = f"its kernels fail on this GPU ({fault})"
                warnings.warn(f"the torch back end takes over from triton, since {self.fault}", stacklevel=4)
        return self.fault is None

    def run_on_device(
        self, cell: Any, forest: DeviceForest, x: Tensor, rows: Tensor | None, at: Tensor | None, downward: bool
    ) -> Tensor:
        """``run`` for a forest and indices that are on the device already."""
        generated = _module("generated")
        if not (found := generated.checked(self.name, cell, forest.likeness, x, downward)):
            raise NotCompiledError(f"{type(cell).__name__} needs the torch back end, and so a forest on the host")
        h: Tensor = generated.run(self.name, cell, found, forest, x, _or_each(rows, forest), at)
        return h

    def run_tree_lstm_on_device(
        self, cell: Any, forest: DeviceForest, x: Tensor, rows: Tensor | None, at: Tensor | None
    ) -> Tensor:
        if (binary := isinstance(cell, BinaryCell)) and not forest.binary:
            raise InputError("the graph is not binary; binarise it, or use ChildSumTreeLSTM")
        rows = _or_each(rows, forest)
        h: Tensor = _module("triton.function").tree_lstm_on_device(x, cell.W, cell.U, cell.b, forest, rows, at, binary)
        return h
