"""Adam, weight averaging and a logistic loss, for steps that take less than a millisecond."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from treeprobe.models import internals
from treeprobe.models.backends.fused.descent import adam_update, logistic_gradients, move_towards

_SMALL = 200_000
"""Up to this size one thread updates a tensor sooner than several, which would move it between their caches."""


def _compiled_for(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32 and tensor.is_contiguous()


def _suits_one_thread(tensor: Tensor) -> bool:
    return _compiled_for(tensor) and tensor.numel() <= _SMALL


class Adam:
    """``torch.optim.Adam`` at its default betas and epsilon.

    That class spends longer on bookkeeping than a one-sentence step takes, and its first use imports
    torch's compiler, which takes seconds. A sparse gradient updates only the rows that it names.
    With ``distinct_rows`` the caller promises that none is named twice, which spares a GPU a wait.
    The parameters must stay on their device, and keep their shapes.
    """

    def __init__(self, module: nn.Module, learning_rate: float, distinct_rows: bool = False):
        self.learning_rate, self.distinct_rows = learning_rate, distinct_rows
        self.parameters = {name: value for name, value in module.named_parameters() if value.requires_grad}
        self.moments = {
            name: (torch.zeros_like(value), torch.zeros_like(value), torch.zeros(1, device=value.device))
            for name, value in self.parameters.items()
        }
        self._compiled = {
            name: (mean.data_ptr(), square.data_ptr(), mean.numel(), steps.numpy())
            for name, (mean, square, steps) in self.moments.items()
            if _suits_one_thread(mean)
        }

    def step(self) -> None:
        """Update the parameters that have a gradient, and then drop the gradients."""
        groups, row_updates = [], []
        for name, parameter in self.parameters.items():
            gradient, parameter.grad = parameter.grad, None
            if gradient is None:
                continue
            if name in self._compiled and not gradient.is_sparse and _compiled_for(gradient):
                adam_update(parameter.data_ptr(), gradient.data_ptr(), *self._compiled[name], self.learning_rate)
                continue
            mean, square, steps = self.moments[name]
            tensors = (parameter.detach(), mean, square)
            if gradient.is_sparse:
                rows, gradient = internals.sparse_rows(gradient if self.distinct_rows else gradient.coalesce())
                whole = tensors
                tensors = (whole[0].index_select(0, rows), mean.index_select(0, rows), square.index_select(0, rows))
                row_updates += [(table, rows, part) for table, part in zip(whole, tensors)]
            groups.append((*tensors, gradient.contiguous(), steps))
        if not groups:
            return
        values, means, squares, gradients, counts = zip(*groups)
        internals.adam_step(values, gradients, means, squares, counts, self.learning_rate)
        for table, rows, part in row_updates:
            table.index_copy_(0, rows, part)

    def state_dict(self) -> dict[str, Tensor]:
        """The live moments and step counts; copy into them to restore."""
        return {
            f"{name}.{part}": tensor
            for name, tensors in self.moments.items()
            for part, tensor in zip(("mean", "square", "steps"), tensors)
        }


class MovingAverage:
    """An exponential moving average of tensors that are updated in place."""

    def __init__(self, tensors: Mapping[str, Tensor], decay: float):
        self.decay = decay
        self.tensors = {name: tensor.clone() for name, tensor in tensors.items()}
        self._pairs = list(zip(self.tensors.values(), tensors.values()))
        small = all(map(_suits_one_thread, tensors.values()))
        self._arrays = [(a.numpy().reshape(-1), b.numpy().reshape(-1)) for a, b in self._pairs] if small else None

    def update(self, step: int) -> None:
        """The average starts out short, so that random initial weights soon leave it."""
        share = 1 - min(self.decay, step / (step + 9))
        if self._arrays is None:
            averages, values = zip(*self._pairs)
            internals.lerp_each(averages, values, share)
        else:
            for average, value in self._arrays:
                move_towards(average, value, share)


def descend_logistic(encoded: Tensor, readout: nn.Linear, targets: Tensor, optimiser: Adam) -> Tensor | float:
    """Take a step down the mean binary cross-entropy of ``readout(encoded)``, and return that loss.

    On a GPU it is returned as a tensor, so that nothing waits for it.
    """
    weight, bias = readout.weight, readout.bias
    loss: Tensor | float
    if _compiled_for(encoded):
        arrays = [tensor.numpy(force=True) for tensor in (encoded, weight, bias, targets)]
        loss, *gradients = logistic_gradients(*arrays)
        d_encoded, *d_readout = map(torch.from_numpy, gradients)
        for parameter, gradient in zip((weight, bias), d_readout):
            if internals.has_hooks(parameter) and parameter.requires_grad:
                internals.backward(parameter, gradient)
            else:
                parameter.grad = gradient
        if encoded.requires_grad:
            internals.backward(encoded, d_encoded)
    else:
        loss = nn.functional.binary_cross_entropy_with_logits(readout(encoded).squeeze(1), targets)
        loss.backward()
        loss = loss.detach()
    optimiser.step()
    return loss
