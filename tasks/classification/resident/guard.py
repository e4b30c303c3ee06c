"""What keeps a replayed step from giving a wrong number on a GPU that it was never tested on."""

import warnings

from torch import Tensor

from treeprobe.models.devices import current_precision

_TOLERANCES = {"float32": 1e-3, "tf32": 2e-2, "bf16": 0.1}


def tolerance() -> float:
    """How far rounding alone may set two back ends apart, relative to the size of what they compute."""
    return _TOLERANCES[current_precision()]


def require_close(what: str, found: list[Tensor], expected: list[Tensor], allowed: float) -> None:
    error = sum(float((ours - theirs).square().sum()) for ours, theirs in zip(found, expected)) ** 0.5
    size = sum(float(theirs.square().sum()) for theirs in expected) ** 0.5
    if not error <= allowed * size + 1e-12:
        raise ArithmeticError(f"its {what} differ from the torch back end's by {error / max(size, 1e-30):.1e}")


def give_up(work: str, error: Exception) -> None:
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    warnings.warn(f"{work} cannot be replayed on the GPU ({cause}), so it runs eagerly, which is slower", stacklevel=3)
