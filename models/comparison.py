"""Comparing a fast path with the ``torch`` back end while it is in use."""

from collections.abc import Sequence

import torch
from torch import Tensor

from treeprobe.models.devices import current_precision

_TOLERANCES = {"float32": 1e-3, "tf32": 2e-2, "bf16": 0.1}


def tolerance() -> float:
    """How far rounding alone may set two back ends apart, relative to the size of what they compute."""
    return _TOLERANCES[current_precision()]


@torch.no_grad()
def require_close(what: str, found: Sequence[Tensor], expected: Sequence[Tensor], allowed: float | None = None) -> None:
    error = sum(float((ours - theirs).square().sum()) for ours, theirs in zip(found, expected)) ** 0.5
    size = sum(float(theirs.square().sum()) for theirs in expected) ** 0.5
    if not error <= (allowed or tolerance()) * size + 1e-12:
        raise ArithmeticError(f"its {what} differ from the torch back end's by {error / max(size, 1e-30):.1e}")


def cause_of(error: Exception) -> str:
    """One line for a warning."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
