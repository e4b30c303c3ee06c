"""Reading plain decimal numbers, for vector files.

On one core of an AMD EPYC, ``read_vectors`` takes 3.6 s of CPU time for 400,000 GloVe rows of width 100 with this
(0.6 s of it to load Numba), and 9.4 s with ``numpy.loadtxt``.
"""

import numpy as np
from numpy.typing import NDArray

from treeprobe.models.backends.fused.compiler import kernel

_POWERS = 10.0 ** np.arange(23)
"""Those that float64 holds exactly, so that a value of up to 15 digits is rounded once, as a full parser would."""

_SPACE, _NEWLINE, _MINUS, _POINT, _ZERO, _E = b" \n-.0e"


@kernel
def parse_decimals(text: NDArray[np.uint8], out: NDArray[np.float32]) -> bool:
    """Fill ``out`` from lines of numbers like -0.25 or 1.5e-05, one space apart. False if there is anything else."""
    row = column = digits = decimals = whole = exponent = exponent_digits = 0
    negative = pointed = False
    stage = 0  # 1 just after "e", and 2 after "e-"
    for code in text:
        digit = code - _ZERO
        if 0 <= digit <= 9 and stage == 0:
            whole, digits, decimals = 10 * whole + digit, digits + 1, decimals + pointed
        elif 0 <= digit <= 9 and stage == 2:
            exponent, exponent_digits = 10 * exponent + digit, exponent_digits + 1
        elif code == (_SPACE if column + 1 < out.shape[1] else _NEWLINE):
            if not 0 < digits <= 18 or whole >= 1 << 53 or (stage and not 0 < exponent_digits <= 3):
                return False
            if decimals + exponent > 22 or row == len(out):
                return False
            value = whole / _POWERS[decimals + exponent]
            out[row, column] = -value if negative else value
            row, column = (row, column + 1) if code == _SPACE else (row + 1, 0)
            digits = decimals = whole = exponent = exponent_digits = stage = 0
            negative = pointed = False
        elif code == _MINUS and not (negative or pointed or digits or stage):
            negative = True
        elif code == _POINT and not (pointed or stage):
            pointed = True
        elif (code == _E and stage == 0) or (code == _MINUS and stage == 1):
            stage += 1
        else:
            return False
    return row == len(out)
