"""Measuring the machine: what it is, how fast it multiplies, and how much memory and compiling a step takes."""

import ctypes
import gc
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits
from torch.profiler import ProfilerActivity, profile

from treeprobe.graphs.errors import InputError
from treeprobe.tasks.running.storage import library_versions


def synchronise(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)


def seconds_for(work: Callable[[], object], device: torch.device) -> float:
    synchronise(device)
    start = time.perf_counter()
    work()
    synchronise(device)
    return time.perf_counter() - start


def gpu_busy_seconds(work: Callable[[], object], device: torch.device) -> float | None:
    """The total time of the kernels and copies that the work gives the GPU, unless the profiler sees none."""
    synchronise(device)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Profiler clears events")
        with profile(activities=[ProfilerActivity.CUDA]) as profiler:
            work()
            synchronise(device)
    on_gpu = (event for event in profiler.events() if event.device_type.name == "CUDA")
    return float(sum(event.time_range.elapsed_us() for event in on_gpu)) / 1e6 or None


def describe_machine(device: torch.device) -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return {
        "processor": named[1] if named else platform.processor(),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        "system": f"{platform.system()} {platform.machine()}",
        "versions": library_versions("pytorch-tree-lstm"),
    }


def product_rates(device: torch.device, size: int | None = None) -> dict[str, float]:
    """Median FLOP/s of a large square float32 product: in torch, and on a CPU in NumPy's BLAS too."""
    size = size or (1536 if device.type == "cpu" else 8192)
    a, b, out = torch.rand(3, size, size, device=device)
    products: dict[str, Callable[[], object]] = {"torch": lambda: torch.mm(a, b, out=out)}
    if device.type == "cpu":
        products["numpy"] = lambda: a.numpy().dot(b.numpy(), out=out.numpy())
    rates = {}
    with threadpool_limits(torch.get_num_threads(), "blas"):
        for name, product in products.items():
            rates[name] = 2 * size**3 / statistics.median([seconds_for(product, device) for _ in range(9)][2:])
            time.sleep(0.2)  # until that library's threads stop spinning
    return rates


def _resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def peak_bytes(work: Callable[[], object], device: torch.device) -> int | None:
    """How far the work raises the GPU's allocated memory, or on Linux the process's resident memory."""
    gc.collect()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return int(torch.cuda.max_memory_allocated(device) - before)
    if device.type != "cpu" or sys.platform != "linux":
        return None
    from treeprobe.models.backends.fused.shares import release_workspaces

    release_workspaces()
    try:
        ctypes.CDLL(None).malloc_trim(0)  # or memory that an earlier contender freed would be used unseen
        Path("/proc/self/clear_refs").write_text("5")
    except (AttributeError, OSError):
        return None
    before = _resident_bytes("VmRSS")
    work()
    return max(0, _resident_bytes("VmHWM") - before)


_FIRST_CALL = """
import sys, time, torch
from treeprobe.graphs import Forest
from treeprobe.models import BinaryTreeLSTM
layer, x = BinaryTreeLSTM(100, 100, sys.argv[1]).to(sys.argv[2]), torch.ones(3, 100, device=sys.argv[2])
start = time.perf_counter()
layer(Forest.from_parents([2, 2, -1], [0, 1, 0]), x).sum().backward()
layer.cell.U.grad.sum().item()
print(time.perf_counter() - start)
"""


def first_call_seconds(backend: str, device: torch.device) -> dict[str, float]:
    """A new process's first forward and backward pass: with an empty compile cache, and then with that cache."""
    seconds = {}
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache, "TRITON_CACHE_DIR": cache}
        for state in ("cold", "warm"):
            command = [sys.executable, "-c", _FIRST_CALL, backend, str(device)]
            result = subprocess.run(command, env=environment, capture_output=True, text=True, cwd=cache)
            if result.returncode:
                raise InputError(f"the {backend} back end fails in a new process: {result.stderr.strip()[-300:]}")
            seconds[state] = float(result.stdout.split()[-1])
    return seconds
