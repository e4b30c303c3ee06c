"""The rest of a training step on the CPU: a logistic read-out's gradients, Adam's update and a moving average."""

import math

import numpy as np

from treeprobe.models.backends.fused.compiler import kernel
from treeprobe.models.backends.fused.simd import LANES, Matrix, flush, load, splat, sqrt, store
from treeprobe.models.backends.fused.sweeps import Floats


@kernel
def logistic_gradients(x: Floats, w: Floats, b: Floats, targets: Floats) -> tuple[float, Floats, Floats, Floats]:
    """The mean binary cross-entropy of ``x @ w.T + b``, and its gradients in x, w and b."""
    count, width = x.shape
    if w.shape != (1, width) or len(targets) != count:
        raise ValueError("the read-out, its input and its targets differ in size")
    dx, dw, db = np.zeros((count, width), np.float32), np.zeros((1, width), np.float32), np.zeros(1, np.float32)
    loss = 0.0
    for row in range(count):
        z = float(b[0])
        for j in range(width):
            z += x[row, j] * w[0, j]
        small = math.exp(-abs(z))
        loss += max(z, 0.0) - z * targets[row] + math.log1p(small)
        dz = np.float32(((1 if z > 0 else small) / (1 + small) - targets[row]) / count)
        db[0] += dz
        for j in range(width):
            dx[row, j] = dz * w[0, j]
            dw[0, j] += dz * x[row, j]
    return loss / count, dx, dw, db


@kernel
def adam_update(value: int, gradient: int, mean: int, square: int, size: int, steps: Floats, rate: float) -> None:
    """Count one more step, and take it for the ``size`` contiguous floats at each of four addresses."""
    steps[0] += 1
    stride, scale = splat(rate / (1 - 0.9 ** float(steps[0]))), splat((1 - 0.999 ** float(steps[0])) ** -0.5)
    values, gradients, means, squares = Matrix(value, 0), Matrix(gradient, 0), Matrix(mean, 0), Matrix(square, 0)
    for j in range(0, size, LANES):
        left = size - j
        g = load(gradients, 0, j, left)
        m = flush(splat(0.9) * load(means, 0, j, left) + splat(0.1) * g)
        v = flush(splat(0.999) * load(squares, 0, j, left) + splat(0.001) * g * g)
        store(means, 0, j, left, m)
        store(squares, 0, j, left, v)
        store(values, 0, j, left, load(values, 0, j, left) - stride * m / (sqrt(v) * scale + splat(1e-8)))


@kernel
def move_towards(average: Floats, value: Floats, share: float) -> None:
    weight = np.float32(share)
    for j in range(min(len(average), len(value))):
        average[j] += weight * (value[j] - average[j])
