"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from treeprobe.models import internals
from treeprobe.models.backends.programs import values

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(internals.__file__), Path(values.__file__)]
"""All that a kernel may be compiled from. A change to any of these files discards the cached code."""
_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()


def routine(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing."""
    # Unlike njit, this does not compile the function again for each constant that it is called with.
    register = register_jitable(error_model="numpy", no_cfunc_wrapper=True, **internals.without_reference_counts())
    return cast(Function, register(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk where possible."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    internals.cache_on_disk(dispatcher, _DIGEST)
    return cast(Function, dispatcher)


def callback(function: Any, signature: Any, digest: str) -> Any:
    """Compile a generated function that kernels call by its ``address``, and cache it on disk under its digest."""
    # Numba names a cache file after the function, so no two programs, or versions of this folder, can share one.
    function.__qualname__ = f"cell_{hashlib.sha256((_DIGEST + digest).encode()).hexdigest()[:32]}"
    return internals.cached_callback(function, signature, _DIGEST, error_model="numpy")
