"""NaN and infinity are never answers: compared with zero or with each other, they would count as a choice."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.errors import InputError


def require_finite(values: NDArray[np.floating], name_of: Callable[[int], str], giver: str = "the model") -> None:
    """Refuse scores or states that are not all finite. ``name_of`` says which input a row belongs to."""
    if not (finite := np.isfinite(values)).all():
        rows = np.flatnonzero(~finite.reshape(len(values), -1).all(1))
        others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        cause = f"{giver} gives {values[~finite][0]}, not a finite number, for {name_of(int(rows[0]))}{others}"
        raise InputError(f"{cause}; look for an overflow or a division by zero in its code, or for damaged weights")
