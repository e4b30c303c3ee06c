"""Running a batch's shares side by side, on torch's own threads where they can be reached.

After each of torch's parallel operations its OpenMP workers spin for a while, so a second pool would
have to fight them for the cores. A share is therefore handed to those same workers.
"""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")

_Work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@cache
def _openmp_parallel() -> Any:
    """The entry point of the OpenMP runtime that torch has loaded, or None (on Windows, for one)."""
    try:
        parallel = ctypes.CDLL(torch._C.__file__).GOMP_parallel
    except (OSError, AttributeError):
        return None
    parallel.argtypes = [_Work, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
    parallel.restype = None
    return parallel


def run_shares(task: Callable[[int], Result], shares: int) -> list[Result]:
    """``[task(0), task(1), ...]``, computed side by side. The task should release the GIL."""
    if shares == 1:
        return [task(0)]
    parallel = _openmp_parallel()
    if parallel is None:
        with ThreadPoolExecutor(shares) as pool:
            return list(pool.map(task, range(shares)))

    pending = iter(range(shares))
    results: dict[int, Result] = {}
    errors: list[BaseException] = []

    def work(_: object) -> None:
        try:
            for share in pending:
                results[share] = task(share)
        except BaseException as error:  # it cannot cross the C frame, so it is raised again below
            errors.append(error)

    # A team of torch's usual size, since the runtime ends and restarts threads when the size changes.
    parallel(_Work(work), None, torch.get_num_threads(), 0)
    if errors:
        raise errors[0]
    return [results[share] for share in range(shares)]
