"""Work on a batch as a CUDA graph: recorded once for each shape, and then replayed in a single launch."""

import gc
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from treeprobe.models import internals
from treeprobe.models.backends.compiled import NotCompiledError
from treeprobe.models.backends.programs.watching import Watch
from treeprobe.models.cells import TreeCell
from treeprobe.models.comparison import cause_of
from treeprobe.models.layers import custom_layers
from treeprobe.models.resident.corpus import Capacity


@contextmanager
def undone(state: Sequence[Tensor], device: torch.device) -> Iterator[None]:
    """Afterwards, these tensors and torch's random numbers are as they were."""
    before = [tensor.clone() for tensor in state]
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield
    finally:
        for tensor, value in zip(state, before):
            tensor.copy_(value)


@contextmanager
def _refusing_to_wait() -> Iterator[None]:
    """Work that waits for the device cannot be recorded, and this says so more clearly than trying would."""
    before = torch.cuda.get_sync_debug_mode()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Synchronization debug mode")
            torch.cuda.set_sync_debug_mode("error")
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


def give_up(work: str, error: Exception) -> None:
    if isinstance(error, NotCompiledError):  # the cell has had its own warning, if it needs one
        return
    cause = cause_of(error)
    warnings.warn(f"{work} cannot be replayed on the GPU ({cause}), so it runs eagerly, which is slower", stacklevel=3)


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def _recording(graph: torch.cuda.CUDAGraph, pool: Any, device: torch.device) -> Iterator[None]:
    """``torch.cuda.graph``, made safe from other graphs' ends and from its own failure."""
    stream, was_collecting = _recording_stream(device), gc.isenabled()
    gc.disable()  # freeing another graph would spoil the recording
    internals.drop_cublas_workspaces()
    try:
        # A failed recording would stay on its stream. Another thread may be copying the corpus's next piece.
        with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph, pool, stream, "thread_local"):
            yield
    except Exception:
        # Only a recording that ends well lets random numbers be drawn again.
        with suppress(RuntimeError), torch.cuda.graph(torch.cuda.CUDAGraph(), None, stream, "thread_local"):
            torch.zeros(1, device=device)
        raise
    finally:
        internals.drop_cublas_workspaces()
        if was_collecting:
            gc.enable()


Work = Callable[[Tensor, Capacity], Tensor]


class Replays:
    """The graphs of one piece of work by a model, which may change only the tensors of ``state``."""

    def __init__(self, model: nn.Module, state: Sequence[Tensor] = ()):
        self._state, self._layers = state, custom_layers(model)
        self._cells: list[tuple[TreeCell, Watch]] | None = None
        self._graphs: dict[tuple[int, Capacity], tuple[Tensor, torch.cuda.CUDAGraph, Tensor]] = {}
        self._pool: Any = None

    def __call__(self, work: Work, chosen: Tensor, capacity: Capacity) -> Tensor:
        """``work(chosen, capacity)``. The result is valid until the next call, since the graphs share their memory."""
        self._require_same_cells()
        if not chosen.is_cuda:
            return work(chosen, capacity)
        key = chosen.shape[0], capacity
        if key not in self._graphs:
            with torch.cuda.device(chosen.device):
                self._graphs[key] = self._record(work, chosen.clone(), capacity)
        numbers, graph, result = self._graphs[key]
        numbers.copy_(chosen)
        graph.replay()
        return result

    def _require_same_cells(self) -> None:
        """A graph holds the code that its cells were compiled to when it was recorded."""
        if self._cells is None:
            self._cells = [(layer.cell, Watch(layer.cell)) for layer in self._layers]
        for layer, (cell, watch) in zip(self._layers, self._cells):
            if layer.cell is not cell or not watch.holds():
                raise RuntimeError(f"{type(cell).__name__} has changed since it was recorded")

    def _record(self, work: Work, numbers: Tensor, capacity: Capacity) -> tuple[Tensor, torch.cuda.CUDAGraph, Tensor]:
        graph = torch.cuda.CUDAGraph()
        with undone(self._state, numbers.device):
            work(numbers, capacity)  # compiles and tunes
            with _refusing_to_wait():
                work(numbers, capacity)
            with _recording(graph, self._pool, numbers.device):
                result = work(numbers, capacity)
        self._pool = graph.pool()
        return numbers, graph, result
