"""Times the first forward and backward pass of compiled cells, each in a new process, and prints the seconds as JSON.

The processes share one compile cache, which starts empty.
"""

import json
import os
import subprocess
import sys
import tempfile
import time

import torch

from treeprobe.graphs import Forest
from treeprobe.models import TreeLayer
from treeprobe.models.encoders import other_cells

CALLS = {"first cell ever": "GRUCell", "another new cell": "AttentiveCell", "a cached cell": "AttentiveCell"}


def first_call(cell: str) -> float:
    layer, x = TreeLayer(getattr(other_cells, cell)(100, 100), "fused"), torch.ones(3, 100)
    start = time.perf_counter()
    layer(Forest.from_parents([2, 2, -1], [0, 1, 0]), x).sum().backward()
    return time.perf_counter() - start


def in_new_process(cell: str, cache: str) -> float:
    command = [sys.executable, __file__, cell]
    return float(subprocess.check_output(command, env={**os.environ, "NUMBA_CACHE_DIR": cache}))


if sys.argv[1:]:
    print(first_call(sys.argv[1]))
else:
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps({name: round(in_new_process(cell, folder), 2) for name, cell in CALLS.items()}, indent=1))
