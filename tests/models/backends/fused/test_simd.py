import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("features", [pytest.param("generic", marks=pytest.mark.exhaustive), "sixteen lanes"])
def test_fused_on_other_processors(features, tmp_path):
    """Without AVX, and at AVX-512's width (which LLVM splits where the host lacks it)."""
    script = """
import sys
import numpy as np
if sys.argv[1] == "sixteen lanes":
    import numba
    numba.njit(lambda: 0)()  # fixes the real target
    numba.config.CPU_FEATURES = "+avx512f"
    from treeprobe.models.backends.fused import simd
    numba.config.CPU_FEATURES = None
    assert simd.LANES == 16
from oracle import *
for cell in LAYERS:
    for sizes in (3, 5), (70, 50):
        forest = shuffled_forest(np.random.default_rng(0), FORESTS["mixed"], cell == "binary")
        assert_matches_equations(cell, LAYERS[cell](*sizes, "fused"), forest)
"""
    environment = {
        **os.environ,
        "NUMBA_CACHE_DIR": str(tmp_path),
        "PYTHONPATH": str(Path(__file__).parents[3] / "support"),
    }
    if features == "generic":
        environment["NUMBA_CPU_NAME"] = "generic"
    result = subprocess.run([sys.executable, "-c", script, features], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
