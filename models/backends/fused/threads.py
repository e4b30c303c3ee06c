"""Running a batch's shares side by side, on torch's own threads where they can be reached.

After each of torch's parallel operations its OpenMP workers spin for a while, so a second pool would
have to fight them for the cores. A share is therefore handed to those same workers.
"""

import ctypes
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import torch

from treeprobe.models.devices import using_threads
from treeprobe.models.internals import torch_library

Result = TypeVar("Result")

_Work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@cache
def _openmp_parallel() -> Any:
    """The entry point of the OpenMP runtime that torch has loaded, or None (on Windows, for one)."""
    if (library := torch_library()) is None:
        return None
    try:
        parallel = ctypes.CDLL(library).GOMP_parallel
    except (OSError, AttributeError):
        return None
    parallel.argtypes = [_Work, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
    parallel.restype = None
    return parallel


class _Crowding:
    """Notices when other processes are using the cores.

    Threads that spin while their partner is descheduled can make a step five times slower than on one
    thread. So when running side by side has lately cost more than running in turn would have, the shares
    take turns for a while. They are the same shares either way, so no result changes.
    """

    ALLOWANCE, PAUSE = 0.03, 0.5  # seconds

    def __init__(self) -> None:
        self.credit, self.paused_until = self.ALLOWANCE, 0.0

    def record(self, elapsed: float, worked: float) -> None:
        self.credit = min(self.credit + worked - elapsed, self.ALLOWANCE)
        if self.credit < 0:
            self.credit, self.paused_until = self.ALLOWANCE / 3, time.perf_counter() + self.PAUSE


_crowding = _Crowding()


_reserved: ContextVar[int | None] = ContextVar("reserved_threads", default=None)


def thread_count() -> int:
    return _reserved.get() or torch.get_num_threads()


@contextmanager
def reserving_threads() -> Iterator[None]:
    """Keep torch's threads for the sweeps, and run its own operations on one.

    Where those are all small they gain nothing from more, and they cannot step back on a crowded machine.
    """
    token = _reserved.set(thread_count())
    try:
        with using_threads(1):
            yield
    finally:
        _reserved.reset(token)


def run_shares(task: Callable[[int], Result], shares: int, in_turn: bool = False) -> list[Result]:
    """``[task(0), task(1), ...]``, computed side by side unless ``in_turn``. The task should release the GIL."""
    if shares == 1:
        return [task(0)]
    started = time.perf_counter()
    if in_turn or started < _crowding.paused_until or thread_count() == 1:
        return [task(share) for share in range(shares)]
    parallel = _openmp_parallel()
    if parallel is None:
        with ThreadPoolExecutor(min(shares, thread_count())) as pool:
            return list(pool.map(task, range(shares)))

    pending = iter(range(shares))
    results: dict[int, Result] = {}
    errors: list[BaseException] = []

    worked: list[float] = []

    def work(_: object) -> None:
        try:
            for share in pending:
                before = time.thread_time()
                results[share] = task(share)
                worked.append(time.thread_time() - before)
        except BaseException as error:  # it cannot cross the C frame, so it is raised again below
            errors.append(error)

    # A team of torch's usual size, since the runtime ends and restarts threads when the size changes.
    parallel(_Work(work), None, thread_count(), 0)
    if errors:
        raise errors[0]
    _crowding.record(time.perf_counter() - started, sum(worked))
    return [results[share] for share in range(shares)]
