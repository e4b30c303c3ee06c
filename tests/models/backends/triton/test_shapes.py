"""The sweeps are compiled here for GPUs that this machine need not have."""

import json
import os
import subprocess
import sys

import pytest
from gpu import MARKS

pytestmark = [mark for mark in MARKS if mark.name != "triton"]

REPORT = """
import json, re, subprocess, sys
import triton
from triton.backends.compiler import GPUTarget

def report(name, built):
    with open("kernel.cubin", "wb") as file:
        file.write(built.asm["cubin"])
    usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
    spilled = sum(map(int, re.findall(r"(?:STACK|LOCAL):(\\d+)", usage)))
    on_tensor_cores = bool(re.search(r"mma\\.sync|wgmma\\.mma_async", built.asm["ptx"]))
    print(json.dumps([name, spilled, built.metadata.shared, on_tensor_cores, re.search(r"REG:\\d+", usage)[0]]))

capability, problems = json.loads(sys.argv[1])
"""

HAND_WRITTEN = """
from triton.compiler import ASTSource
from treeprobe.models.backends.triton import kernels, launching, shapes

indices = ("counter", "frontiers", "links", "source", "roots")
for problem in map(shapes.Problem._make, problems):
    for kernel in kernels.sweep_up, kernels.sweep_down:
        for shape in shapes.candidates(problem, kernel is kernels.sweep_up, capability):
            known = {"H": problem.size, "SLOTS": problem.slots, "PRECISION": problem.precision, **shape._asdict()}
            constants = {name: known.pop(name) for name in kernel.arg_names if name in known}
            types = {p.name: p.annotation_type or ("*i32" if p.name in indices else "*fp32") for p in kernel.params}
            types |= dict.fromkeys(constants, "constexpr")
            pointers = [p for p in kernel.params if types[p.name][0] == "*" and not p.do_not_specialize_on_alignment]
            source = ASTSource(kernel, types, constants, {(p.num,): [["tt.divisibility", 16]] for p in pointers})
            built = triton.compile(source, GPUTarget("cuda", capability, 32), known | launching.OPTIONS)
            report(f"{kernel.__name__} {problem} {shape}", built)
"""

GENERATED = """
from types import SimpleNamespace
import torch
from treeprobe.models.backends.programs.tracing import Call, trace
from treeprobe.models.backends.triton import generated, shapes
from treeprobe.models.encoders import other_cells

triton.runtime.driver.set_active(SimpleNamespace(
    get_current_device=lambda: 0, get_current_stream=lambda device: 0,
    get_current_target=lambda: GPUTarget("cuda", capability, 32),
))
indices, floats = torch.zeros(4, dtype=torch.int32), torch.zeros(4)
for cell, downward, precision in problems:
    program = trace(getattr(other_cells, cell)(100, 100), Call(100, (), downward, floats.device))
    for kernel in generated.Kernels(program).sweeps:
        inputs = (indices,) * 3 + (floats,) * len(program.weights)
        sweep = generated.GeneratedSweep(kernel, shapes.Problem(100, 0, precision, 0), inputs, (floats, floats))
        built = sweep.run(*sweep.shapes, 1, only_compile=True)
        assert not built.metadata.enable_fp_fusion and "cp.async" not in built.asm["ptx"]
        report(f"{kernel.__name__} {cell}", built)
"""

all_shapes = pytest.mark.skipif(
    not os.environ.get("TREEPROBE_ALL_SHAPES"), reason="it takes minutes; set TREEPROBE_ALL_SHAPES=1"
)

SHARED_MEMORY = {80: 163 * 1024, 90: 227 * 1024}


def assert_compile_without_spills(capability, problems, folder, script=HAND_WRITTEN):
    environment = {**os.environ, "TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(folder)}
    arguments = [sys.executable, "-c", REPORT + script, json.dumps([capability, problems])]
    result = subprocess.run(arguments, env=environment, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    built = list(map(json.loads, result.stdout.splitlines()))
    assert len(built) >= 2 * len(problems)
    assert [each for each in built if each[1] or each[2] > SHARED_MEMORY[capability] or not each[3]] == [], (
        result.stdout
    )


@pytest.mark.parametrize("capability", SHARED_MEMORY)
@pytest.mark.parametrize("size", [100, *(pytest.param(size, marks=pytest.mark.exhaustive) for size in (256, 512))])
def test_the_shapes_for_the_default_batch_compile_without_spills(capability, size, tmp_path):
    from treeprobe.models.backends.triton.shapes import breadth_of

    problems = [(size, slots, "float32", breadth_of(32, size)) for slots in (0, 2)]
    assert_compile_without_spills(capability, problems, tmp_path)


@all_shapes
@pytest.mark.parametrize("capability", SHARED_MEMORY)
@pytest.mark.parametrize("size", [100, 256, 512])
@pytest.mark.parametrize("slots", [0, 1, 2])
def test_every_shape_compiles_without_spills(capability, size, slots, tmp_path):
    assert_compile_without_spills(capability, [(size, slots, "float32", breadth) for breadth in range(3)], tmp_path)


@pytest.mark.parametrize(("capability", "cell"), [(80, "GRUCell"), (90, "AttentiveCell")])
def test_a_generated_kernel_compiles_without_spills(capability, cell, tmp_path):
    assert_compile_without_spills(capability, [(cell, False, "float32")], tmp_path, GENERATED)


@all_shapes
@pytest.mark.parametrize("capability", SHARED_MEMORY)
@pytest.mark.parametrize("cell", ["GRUCell", "AttentiveCell"])
def test_so_it_does_in_each_direction_and_precision(capability, cell, tmp_path):
    problems = [(cell, False, "float32"), (cell, True, "float32"), (cell, False, "tf32"), (cell, False, "bf16")]
    assert_compile_without_spills(capability, problems, tmp_path, GENERATED)


@pytest.mark.exhaustive
def test_so_do_chains_the_lower_precisions_and_an_odd_size(tmp_path):
    assert_compile_without_spills(90, [(100, 1, "bf16", 0), (7, 2, "tf32", 0)], tmp_path)
