"""Adam's update and the moving average on a GPU, with the step counts in tensors so that a CUDA graph can repeat it."""

import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 1024


@triton.jit(do_not_specialize=["size"])
def _update(
    value: tl.tensor, gradient: tl.tensor, mean: tl.tensor, square: tl.tensor, steps: tl.tensor, rate: tl.float32,
    average: tl.tensor, updates: tl.tensor, decay: tl.float32, rows: tl.tensor, size: tl.int64,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    given = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    place, live = given, given < size
    if rows is not None:
        row = tl.load(rows + given // WIDTH, live, -1).to(tl.int64)
        live = (row >= 0) & (row != tl.load(rows + given // WIDTH - 1, live & (given >= WIDTH), -1))
        place = row * WIDTH + given % WIDTH
    taken = tl.load(steps).to(tl.float64)
    stride = (rate / (1 - tl.exp(taken * -0.10536051565782628))).to(tl.float32)  # the logarithms of 0.9 and 0.999
    scale = 1 / tl.sqrt((1 - tl.exp(taken * -0.0010005003335835344)).to(tl.float32))
    g = tl.load(gradient + given, live, 0.0)
    m = 0.9 * tl.load(mean + place, live, 0.0) + 0.1 * g
    v = 0.999 * tl.load(square + place, live, 0.0) + 0.001 * g * g
    new = tl.load(value + place, live, 0.0) - stride * m / (tl.sqrt(v) * scale + 1e-8)
    tl.store(mean + place, m, live)
    tl.store(square + place, v, live)
    tl.store(value + place, new, live)
    if average is not None:
        count, old = tl.load(updates).to(tl.float32), tl.load(average + place, live, 0.0)
        tl.store(average + place, old + tl.maximum(1 - decay, 9 / (count + 9)) * (new - old), live)


def adam_update(
    value: Tensor, gradient: Tensor, moments: tuple[Tensor, Tensor, Tensor], rate: float, *,
    rows: Tensor | None = None, average: Tensor | None = None, updates: Tensor | None = None, decay: float = 0.0,
) -> None:  # fmt: skip
    """As ``Adam.step`` and then ``MovingAverage.update``, for one contiguous tensor whose step is already counted.

    With ``rows``, they and the gradient are what ``sum_distinct`` gives, and only those rows move.
    """
    size, width = gradient.numel(), 1 if rows is None else gradient.shape[1]
    _update[(triton.cdiv(size, _BLOCK),)](
        value, gradient.contiguous(), *moments, rate, average, updates, decay, rows, size, WIDTH=width, BLOCK=_BLOCK
    )
