"""The real Triton kernels run on a GPU where there is one, and otherwise in Triton's interpreter."""

from importlib.util import find_spec

import pytest
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="there is no CUDA device")

MARKS = [
    pytest.mark.triton,
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("triton"), reason="there is no Triton"),
    pytest.mark.usefixtures("_quick_interpreter"),
]
