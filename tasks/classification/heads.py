"""Heads: the linear map from a sentence's vector to scores, with the loss that trains it."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from treeprobe.models.optimiser import Adam, descend_logistic
from treeprobe.tasks.classification.metrics import Classes


class Head(nn.Linear):
    def targets(self, classes: Classes) -> Tensor:
        """The classes as ``loss`` takes them, on the head's device."""
        raise NotImplementedError

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The mean loss of a batch of the head's outputs, in plain torch operations."""
        raise NotImplementedError

    def predicted(self, log_odds: NDArray[np.float64]) -> Classes:
        raise NotImplementedError

    def descend(self, encoded: Tensor, targets: Tensor, optimiser: Adam) -> Tensor | float:
        """Take a step down the loss, and return the loss without waiting for the device."""
        loss = self.loss(self(encoded), targets)
        loss.backward()
        optimiser.step()
        return loss.detach()


class LogisticHead(Head):
    """For two classes: one output, the log-odds of the second."""

    def __init__(self, width: int):
        super().__init__(width, 1)

    def targets(self, classes: Classes) -> Tensor:
        return torch.from_numpy(classes.astype(np.float32)).to(self.weight.device)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.binary_cross_entropy_with_logits(outputs.squeeze(1), targets.to(outputs.dtype))

    def predicted(self, log_odds: NDArray[np.float64]) -> Classes:
        return log_odds > 0

    def descend(self, encoded: Tensor, targets: Tensor, optimiser: Adam) -> Tensor | float:
        if encoded.is_cpu:  # compiled, since autograd would take a large part of a one-sentence step
            return descend_logistic(encoded, self, targets, optimiser)
        return super().descend(encoded, targets, optimiser)


class SoftmaxHead(Head):
    """For any number of classes: an output for each. A target of -1 has no part in the loss."""

    def targets(self, classes: Classes) -> Tensor:
        return torch.from_numpy(classes.astype(np.int64)).to(self.weight.device)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.cross_entropy(outputs, targets, ignore_index=-1)

    def predicted(self, log_odds: NDArray[np.float64]) -> Classes:
        return np.asarray(log_odds.argmax(1), np.int64)
