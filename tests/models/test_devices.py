import subprocess
import sys

import pytest
import torch

from treeprobe.models.devices import current_precision, find_device, using_precision


@pytest.mark.parametrize(("has_gpu", "expected"), [(True, "cuda"), (False, "cpu")])
def test_auto_takes_a_gpu_if_there_is_one(has_gpu, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    assert find_device("auto") == torch.device(expected)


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
