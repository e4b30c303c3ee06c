"""The optimiser's use of the public fallbacks is tested in test_optimiser.py."""

import re
import subprocess
import sys
from pathlib import Path

import numba
import pytest
import torch
from mishaps import files_of_at_most

from treeprobe.graphs import Forest
from treeprobe.models import ChildSumTreeLSTM, internals
from treeprobe.models.backends.fused import compiler, threads


@pytest.fixture
def only_public_names(monkeypatch):
    monkeypatch.setattr(internals, "_find", lambda name: None)


def test_the_pinned_libraries_have_every_private_name():
    names = re.findall(r'_find\("(.+?)"\)', Path(internals.__file__).read_text())
    assert names
    names = [name for name in names if torch.version.cuda or "_cuda_" not in name]
    assert [name for name in names if internals._find(name) is None] == []
    assert internals._find("torch:_no_such_name") is internals._find("torch._no_such_module:name") is None


def test_no_other_module_uses_a_private_name():
    root = Path(internals.__file__).parents[1]
    private = re.compile(r"torch(\.\w+)*\._[A-Za-z]|\._(indices|values)\(\)|numba\.core\.|\b_nrt\b")
    sources = [path for folder in ("graphs", "models") for path in (root / folder).rglob("*.py")]
    code = {path.name: re.sub(r"([\"']).*?\1", "", path.read_text("utf-8")) for path in sources}
    assert [name for name, text in code.items() if private.search(text)] == []


def test_a_kept_graph_can_be_used_again_without_asking_the_engine(monkeypatch):
    layer = ChildSumTreeLSTM(3, 3)
    loss = layer(Forest.from_chains([4]), torch.randn(4, 3)).sum()
    (expected,) = torch.autograd.grad(loss, layer.cell.U, retain_graph=True)
    monkeypatch.setattr(internals, "_find", lambda name: None)
    loss.backward(retain_graph=True)
    loss.backward()
    assert torch.equal(layer.cell.U.grad, 2 * expected)


def test_shares_run_without_torchs_library(only_public_names, monkeypatch):
    monkeypatch.setattr(threads, "_openmp_parallel", threads._openmp_parallel.__wrapped__)
    assert threads._openmp_parallel() is None
    assert threads.run_shares(lambda share: share * 2, 3) == [0, 2, 4]


def increment(x):
    return x + 1


def test_cached_code_is_used_only_while_the_digest_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    hits = []
    for digest in ("old", "old", "new"):
        compiled = numba.njit(increment)
        internals.cache_on_disk(compiled, digest)
        assert compiled(1) == 2
        hits.append(sum(compiled.stats.cache_hits.values()))
    assert hits == [0, 1, 0]


CACHED = """
import sys, numba, numpy
from treeprobe.models import internals
def ones(n): return numpy.ones(n)
def double(x): return 2 * x
kernel = numba.njit(ones)
internals.cache_on_disk(kernel, "digest")
callback = internals.cached_callback(double, numba.int64(numba.int64), "digest")
print(kernel(2), callback.ctypes(4), "numba.np.linalg" in sys.modules)
"""


@pytest.mark.slow
def test_cached_code_loads_without_the_compiler(tmp_path):
    (script := tmp_path / "script.py").write_text(CACHED)
    printed = [subprocess.check_output([sys.executable, script], text=True) for _ in range(2)]
    assert printed == ["[1. 1.] 8 True\n", "[1. 1.] 8 False\n"]


def test_a_kernel_runs_when_its_cache_is_on_a_full_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compiled = numba.njit(increment)
    internals.cache_on_disk(compiled, "digest")
    with files_of_at_most(2000):  # room for the index, and not for the code
        assert compiled(1) == 2
    assert list(tmp_path.rglob("*.nb?")) == []


def test_kernels_compile_uncached_and_for_any_processor_without_numbas_private_names(only_public_names):
    inner = compiler.routine(lambda x: x + 1)
    outer = compiler.kernel(lambda x: 2 * inner(x))
    assert (outer(3), outer.stats.cache_path, internals.cpu_features()) == (8, None, "")
    assert compiler.callback(lambda x: x + 1, numba.int64(numba.int64), "digest").ctypes(1) == 2


def test_the_kernel_that_reads_vectors_does_not_load_torch():
    script = "import sys, treeprobe.models.backends.fused.decimals; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
