"""Adam, for steps that take less than a millisecond."""

import torch
from torch import Tensor, nn


class Adam:
    """``torch.optim.Adam`` at its default betas and epsilon, through torch's own fused kernel.

    That class spends longer on bookkeeping than a one-sentence step takes, and its first use imports
    torch's compiler, which takes seconds. A sparse gradient updates only the rows that it names.
    """

    def __init__(self, module: nn.Module, learning_rate: float):
        self.learning_rate = learning_rate
        self._parameters = {name: value for name, value in module.named_parameters() if value.requires_grad}
        self._state = {
            name: (torch.zeros_like(value), torch.zeros_like(value), torch.zeros((), device=value.device))
            for name, value in self._parameters.items()
        }

    def step(self) -> None:
        """Update the parameters that have a gradient, and then drop the gradients."""
        groups, row_updates = [], []
        for name, parameter in self._parameters.items():
            gradient, parameter.grad = parameter.grad, None
            if gradient is None:
                continue
            mean, square, steps = self._state[name]
            tensors = (parameter.detach(), mean, square)
            if gradient.is_sparse:
                gradient = gradient.coalesce()
                rows, gradient, whole = gradient.indices()[0], gradient.values(), tensors
                tensors = (whole[0].index_select(0, rows), mean.index_select(0, rows), square.index_select(0, rows))
                row_updates += [(table, rows, part) for table, part in zip(whole, tensors)]
            groups.append((*tensors, gradient.contiguous(), steps))
        if not groups:
            return
        values, means, squares, gradients, counts = zip(*groups)
        torch._foreach_add_(counts, 1)
        torch._fused_adam_(
            values, gradients, means, squares, (), counts,
            lr=self.learning_rate, beta1=0.9, beta2=0.999, weight_decay=0.0, eps=1e-8, amsgrad=False, maximize=False,
        )  # fmt: skip
        for table, rows, part in row_updates:
            table.index_copy_(0, rows, part)

    def state_dict(self) -> dict[str, Tensor]:
        """The live moments and step counts; copy into them to restore."""
        return {
            f"{name}.{part}": tensor
            for name, tensors in self._state.items()
            for part, tensor in zip(("mean", "square", "steps"), tensors)
        }
