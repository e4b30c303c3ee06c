"""Launching a sweep, in the tile shape that was fastest when its kind of problem first met this kind of GPU."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
import triton
from torch import Tensor
from triton.runtime.cache import get_cache_manager
from triton.runtime.errors import OutOfResources

from treeprobe.graphs.errors import InputError
from treeprobe.models.backends.triton import kernels
from treeprobe.models.backends.triton.shapes import LAST_RESORT, Problem, Shape, candidates

_FEWEST_TO_TUNE = 20_000
"""A call with fewer hidden units in all says little about later ones, and gains little."""

OPTIONS = {"launch_cooperative_grid": True, "maxnreg": 255}
"""Left to itself, the assembler would spill a few registers to make room for one more program."""

Choice = tuple[Shape, int]
"""A shape, and the number of programs to launch."""

_tuned: dict[tuple[Any, ...], Choice] = {}
_untuned: dict[tuple[Any, ...], Choice] = {}
_may_tune = True


@contextmanager
def without_tuning() -> Iterator[None]:
    """For calls that are unlike the real ones. The flag is global, since a backward pass has a thread of its own."""
    global _may_tune
    _may_tune = False
    try:
        yield
    finally:
        _may_tune = True


def resident_programs(registers: int, shared: int, warps: int, gpu: Any) -> int:
    """How many programs a multiprocessor holds at once. One that had to queue would be waited for in vain."""
    warps_by_registers = gpu.regs_per_multiprocessor // 4 // (-(-registers // 8) * 8 * 32) * 4  # four register files
    by_memory = gpu.shared_memory_per_multiprocessor // (-(-shared // 128) * 128 + 1024)  # the driver keeps 1 KB
    return int(min(warps_by_registers // warps, by_memory, gpu.max_threads_per_multi_processor // (32 * warps)))


@dataclass(frozen=True)
class Sweep:
    """One call of a kernel, which writes only ``outputs``."""

    is_repeatable: ClassVar[bool] = True
    """Whether it writes the same each time, whatever they held. Only then can it be timed."""

    kernel: Any
    problem: Problem
    inputs: tuple[Any, ...]
    outputs: tuple[Tensor, ...]

    @property
    def shapes(self) -> tuple[Shape, ...]:
        major, minor = torch.cuda.get_device_capability(self.outputs[0].device)
        return candidates(self.problem, self.kernel is kernels.sweep_up, 10 * major + minor)

    def constants(self, shape: Shape) -> dict[str, Any]:
        size, slots, precision, _ = self.problem
        return {"H": size, "SLOTS": slots, "PRECISION": precision, **shape._asdict()}

    def run(self, shape: Shape, programs: int, only_compile: bool = False) -> Any:
        counter = torch.zeros(1, dtype=torch.int32, device=self.outputs[0].device)
        constants = self.constants(shape) | OPTIONS
        return self.kernel.run(counter, *self.inputs, *self.outputs, grid=(programs,), warmup=only_compile, **constants)


def launch(sweep: Sweep) -> None:
    device = sweep.outputs[0].device
    if device.type != "cuda":
        with np.errstate(all="ignore"):  # a tile's unused rows and columns may compute anything
            sweep.run(interpreted_shape(sweep), 1)  # the interpreter runs programs in turn, so no second would come
        return
    key = sweep.kernel, sweep.problem, device
    if key not in _tuned:
        is_large = sweep.outputs[0].numel() >= _FEWEST_TO_TUNE
        if _may_tune and sweep.is_repeatable and is_large and not torch.cuda.is_current_stream_capturing():
            _tuned[key] = _cached_or_tuned(sweep)
        elif key not in _untuned:
            _untuned[key] = _first_choice(sweep)
    sweep.run(*(_tuned.get(key) or _untuned[key]))


def interpreted_shape(sweep: Sweep) -> Shape:
    """The interpreter's time goes by the number of tiles, and hardly by their size."""
    width = min(128, triton.next_power_of_2(max(16, sweep.problem.size)))
    return Shape(64, width, 2 * width, 1, 4, 1)


def _choices(sweep: Sweep, shapes: Sequence[Shape]) -> Iterator[Choice]:
    """Each shape with each number of programs that the GPU can hold at once."""
    gpu = torch.cuda.get_device_properties(sweep.outputs[0].device)
    for shape in shapes:
        compiled = sweep.run(shape, 1, only_compile=True)
        with suppress(OutOfResources):
            compiled[1, 1, 1]  # loads it, after which its registers are known
            most = resident_programs(compiled.n_regs, compiled.metadata.shared, shape.num_warps, gpu)
            yield from ((shape, each * gpu.multi_processor_count) for each in range(1, min(most, 4) + 1))


def _first_choice(sweep: Sweep) -> Choice:
    for choice in _choices(sweep, (*sweep.shapes, LAST_RESORT)):
        return choice
    raise InputError("this GPU is too small for the triton back end; pass --backend torch")


def _try(sweep: Sweep, choice: Choice) -> tuple[list[int], float]:
    """Checksums of the outputs' bits, and the shortest of a few times."""
    for output in sweep.outputs:
        output.zero_()
    busy = torch.empty(2**24, device=sweep.outputs[0].device)
    for _ in range(100):  # until all the launches are queued, or a short kernel would be timed at the host's pace
        busy.zero_()
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(8)]
    for mark in marks:
        sweep.run(*choice)
        mark.record()
    checksums = [int(output.view(torch.int32).sum()) for output in sweep.outputs]
    return checksums, min(start.elapsed_time(stop) for start, stop in pairwise(marks))


def _tune(sweep: Sweep) -> Choice:
    """The fastest of those that give the first one's results to the bit, so that timing never changes a result."""
    trials = {choice: _try(sweep, choice) for choice in _choices(sweep, sweep.shapes)}
    first = _first_choice(sweep)
    alike = {choice: time for choice, (checksums, time) in trials.items() if checksums == trials[first][0]}
    if alike:
        alike[first] *= 0.97  # a smaller gain may be noise
    return min(alike, key=alike.__getitem__, default=first)


def _cached_or_tuned(sweep: Sweep) -> Choice:
    """Choices are kept in Triton's cache, beside the kernels that they were made for."""
    gpu = torch.cuda.get_device_name(sweep.outputs[0].device)
    facts = sweep.kernel.cache_key, triton.__version__, gpu, sweep.problem, sweep.shapes
    cache = get_cache_manager(hashlib.sha256(repr(facts).encode()).hexdigest())
    with suppress(TypeError, ValueError, OSError):  # none yet, or a damaged one
        shape, programs = json.loads(Path(cache.get_file("shape.json")).read_text())
        if (choice := (Shape(*shape), programs)) in _choices(sweep, [choice[0]]):
            return choice
    choice = _tune(sweep)
    cache.put(json.dumps(choice), "shape.json", binary=False)
    return choice
