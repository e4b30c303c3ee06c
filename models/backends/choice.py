"""Which back end runs where."""

import os
import warnings
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

import torch

from treeprobe.graphs.errors import InputError, unknown_name

BACKENDS = ("dgl", "torch", "fused", "triton")


@cache
def _has_triton() -> bool:
    return find_spec("triton") is not None


def check_backend(name: str | None) -> None:
    if name is not None and name not in BACKENDS:
        raise InputError(unknown_name("back end", name, BACKENDS))


def choose_backend(name: str | None, device: torch.device) -> str:
    """The back end that will run: the one named if it can, or without a name the device's fastest."""
    check_backend(name)
    if name is None:
        return "fused" if device.type == "cpu" else "triton" if device.type == "cuda" and _has_triton() else "torch"
    if name == "fused" and device.type != "cpu":
        raise InputError(f"the fused back end runs on the CPU, not on {device}; leave the back end unset")
    if name == "triton" and device.type == "cpu" and os.environ.get("TRITON_INTERPRET") != "1":
        raise InputError("the triton back end needs a GPU; pass --device cuda, or leave the back end unset")
    if name == "triton" and (device.type not in ("cpu", "cuda") or not _has_triton()):
        warnings.warn(f"Triton is not available for {device.type}, so the torch back end runs", stacklevel=2)
        return "torch"
    return name


@cache
def compiled_tree_lstm(backend: str) -> Callable[..., torch.Tensor]:
    """The "fused" or "triton" implementation, imported on first use because its compiler is slow to load."""
    if backend == "fused":
        from treeprobe.models.backends.fused import function as fused

        return fused.tree_lstm
    from treeprobe.models.backends.triton import function as gpu

    return gpu.tree_lstm
