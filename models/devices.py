"""Choosing a device, and getting index arrays onto it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from treeprobe.graphs.errors import InputError, quote, unknown_name

PRECISIONS = {"float32": "highest", "tf32": "high", "bf16": "medium"}


def find_device(name: str | torch.device) -> torch.device:
    """The device of that name, once it is certain that this machine has it.

    "auto" is the CUDA device if there is one, and otherwise the CPU. It is never mps, which has no compiled back end.
    """
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda", "mps"):
        raise InputError(f"unknown device {quote(str(name))}; choose auto, cpu, cuda, cuda:N or mps")
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        cause = f"torch finds {count} CUDA devices" if torch.version.cuda else "this torch was built without CUDA"
        raise InputError(f"device {device} is not available: {cause}; use --device cpu")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("device mps is not available on this machine; use --device cpu")
    return device


def send(device: torch.device, *arrays: NDArray[np.integer[Any]]) -> tuple[Tensor, ...]:
    """Copy index arrays to a device, in one transfer that the host does not wait for."""
    if device.type == "cpu":
        return tuple(map(torch.from_numpy, arrays))
    joined = torch.from_numpy(np.concatenate(arrays))
    moved = joined.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else joined.to(device)
    pieces: tuple[Tensor, ...] = moved.split([len(array) for array in arrays])
    return pieces


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Run torch, and with it the fused back end, on that many threads. None leaves them as they are."""
    before = torch.get_num_threads()
    if count is None or count == before:
        yield
        return
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def using_precision(name: str, device: torch.device) -> Iterator[None]:
    """Let a GPU round the operands of matrix products to TF32 or bf16. Sums and states stay float32."""
    if name not in PRECISIONS:
        raise InputError(unknown_name("precision", name, PRECISIONS))
    if name != "float32" and device.type != "cuda":
        raise InputError(f"precision {name} is for CUDA devices; pass --device cuda, or leave it out")
    if device.type != "cuda":
        yield
        return
    before = current_precision()
    torch.set_float32_matmul_precision(PRECISIONS[name])
    try:
        # cuDNN, which runs torch.nn.LSTM, has a switch of its own and would round to TF32 unasked.
        kept = {flag: getattr(torch.backends.cudnn, flag) for flag in ("enabled", "benchmark", "deterministic")}
        with torch.backends.cudnn.flags(**kept, allow_tf32=name != "float32"):
            yield
    finally:
        torch.set_float32_matmul_precision(PRECISIONS[before])


def current_precision() -> str:
    """The precision that torch has been set to, by either of its two interfaces."""
    try:
        level = torch.get_float32_matmul_precision()
    except RuntimeError:  # the older getter refuses once the newer setter has been used
        return "tf32" if torch.backends.cuda.matmul.fp32_precision == "tf32" else "float32"
    return next(name for name in PRECISIONS if PRECISIONS[name] == level)
