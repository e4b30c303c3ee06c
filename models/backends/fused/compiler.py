"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache notices a change to a kernel's own file only; this one, to any file in the folder."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return (*super()._index_key(signature, codegen), _SOURCES)


def routine(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing."""
    # Unlike njit, this does not compile the function again for each constant that it is called with.
    return cast(Function, register_jitable(error_model="numpy", no_cfunc_wrapper=True, _nrt=False)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk where possible."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # no folder can be written: compile in each process
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)
