"""Work on a batch as a CUDA graph: recorded once for each shape, and then replayed in a single launch."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

from treeprobe.models.comparison import cause_of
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
    """Work that waits for the device cannot be recorded, and trying would leave torch's random numbers unusable."""
    before = torch.cuda.get_sync_debug_mode()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Synchronization debug mode")
            torch.cuda.set_sync_debug_mode("error")
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


def give_up(work: str, error: Exception) -> None:
    cause = cause_of(error)
    warnings.warn(f"{work} cannot be replayed on the GPU ({cause}), so it runs eagerly, which is slower", stacklevel=3)


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all graphs, since cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)


class Replays:
    """Calls ``work``, which may change only the tensors of ``state``. Without a GPU it is called each time."""

    def __init__(self, work: Callable[[Tensor, Capacity], Tensor], state: Sequence[Tensor] = ()):
        self._work, self._state = work, state
        self._graphs: dict[tuple[int, Capacity], tuple[Tensor, torch.cuda.CUDAGraph, Tensor]] = {}
        self._pool: Any = None

    def __call__(self, chosen: Tensor, capacity: Capacity) -> Tensor:
        """The result is valid until the next call, since the graphs share their memory."""
        if not chosen.is_cuda:
            return self._work(chosen, capacity)
        key = chosen.shape[0], capacity
        if key not in self._graphs:
            with torch.cuda.device(chosen.device):
                self._graphs[key] = self._record(chosen.clone(), capacity)
        numbers, graph, result = self._graphs[key]
        numbers.copy_(chosen)
        graph.replay()
        return result

    def _record(self, numbers: Tensor, capacity: Capacity) -> tuple[Tensor, torch.cuda.CUDAGraph, Tensor]:
        graph = torch.cuda.CUDAGraph()
        with undone(self._state, numbers.device):
            self._work(numbers, capacity)  # compiles and tunes
            with _refusing_to_wait():
                self._work(numbers, capacity)
            # Another thread may be copying the corpus's next piece.
            with torch.cuda.graph(
                graph, self._pool, _recording_stream(numbers.device), capture_error_mode="thread_local"
            ):
                result = self._work(numbers, capacity)
        self._pool = graph.pool()
        return numbers, graph, result
