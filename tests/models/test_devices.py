import subprocess
import sys

import pytest
import torch

from treeprobe.models.devices import current_precision, using_precision


def test_float32_on_a_gpu_holds_cudnn_to_it_too():
    """The switches can be set and read without a GPU."""
    for name in ("float32", "tf32", "bf16"):
        with using_precision(name, torch.device("cuda")):
            assert (current_precision(), torch.backends.cudnn.allow_tf32) == (name, name != "float32")
    assert (current_precision(), torch.backends.cudnn.allow_tf32) == ("float32", True)


@pytest.mark.slow
def test_torchs_newer_precision_switch_is_understood():
    script = """
import torch
from treeprobe.models.devices import current_precision
torch.backends.cuda.matmul.fp32_precision = "tf32"
print(current_precision())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "tf32\n"
