"""Which back end runs where."""

import torch

from treeprobe.graphs.errors import require_known
from treeprobe.models.backends.base import Backend
from treeprobe.models.backends.compiled import FusedBackend, TritonBackend
from treeprobe.models.backends.dgl import DGLBackend
from treeprobe.models.backends.torch import TORCH

FUSED, TRITON = FusedBackend(), TritonBackend()
BACKENDS: dict[str, Backend] = {backend.name: backend for backend in (DGLBackend(), TORCH, FUSED, TRITON)}


def find_backend(name: str) -> Backend:
    require_known("back end", name, BACKENDS)
    return BACKENDS[name]


def backend_for(name: str | None, device: torch.device) -> Backend:
    """The back end that will run: the one named if it can, or without a name the device's fastest."""
    if name is not None:
        return find_backend(name).on(device)
    if not FUSED.why_absent(device):
        return FUSED
    return TORCH if TRITON.why_absent(device) else TRITON


def choose_backend(name: str | None, device: torch.device) -> str:
    """The name of ``backend_for``'s choice, as a run records it."""
    return backend_for(name, device).name
