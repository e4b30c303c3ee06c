"""The training step: one update of a model from the numbers of a batch's sentences."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Indices
from treeprobe.models.batch import Batcher
from treeprobe.models.optimiser import Adam, MovingAverage
from treeprobe.tasks.classification.metrics import Classes
from treeprobe.tasks.classification.model import WORD_INPUT, Classifier
from treeprobe.tasks.classification.noise import Noise
from treeprobe.tasks.classification.settings import Settings


class Step:
    """Batching, noise, encoder, loss, Adam and the moving average, run eagerly.

    Another way to run them overrides ``updates``, and is chosen in ``choose_step``.
    """

    path = "eager"
    """How the updates run, as a run records it."""

    def __init__(self, model: Classifier, batcher: Batcher, targets: Classes, noise: Noise, settings: Settings):
        self.model, self.batcher, self.targets, self.noise = model, batcher, targets, noise
        self._encoder, self._head = model.encoder, model.readout  # a module finds its parts slowly
        self.optimiser = Adam(model, settings.learning_rate, distinct_rows=True)  # a batch looks each word up once
        self.loss_sum = torch.zeros((), dtype=torch.float64, device=model.embedding.device)
        self._host_loss_sum = self.loss_sum.numpy() if self.loss_sum.is_cpu else None
        frozen = {name for name, parameter in model.named_parameters() if not parameter.requires_grad}
        self.weights = {name: tensor for name, tensor in model.state_dict().items() if name not in frozen}
        # Word vectors are left out of the average, which would otherwise cost more than the step.
        names = [name for name, _ in model.named_parameters() if name not in frozen and not name.startswith(WORD_INPUT)]
        averaged = {name: self.weights[name] for name in names if settings.averaging}
        self.average = MovingAverage(averaged, settings.averaging)

    def updates(self, order: Indices, batch_size: int, done: int) -> Iterator[int]:
        """Learn from these sentences in batches, after ``done`` earlier updates. Yields each batch's size in turn.

        The caller may score the model, read the state or stop at any yield.
        """
        targets = self._head.targets(self.targets[order])
        for number, start in enumerate(range(0, len(order), batch_size), done):
            chosen = order[start : start + batch_size]
            self.learn(self.encode(chosen, number), targets[start : start + batch_size], number)
            yield len(chosen)

    def learn(self, encoded: Tensor, targets: Tensor, number: int) -> None:
        """The update that has this number, from the sentences' vectors on."""
        loss = self._head.descend(encoded, targets, self.optimiser)
        if self._host_loss_sum is None:
            self.loss_sum.add_(loss * encoded.shape[0])
        else:  # a torch operation would cost 2% of a one-sentence step
            self._host_loss_sum[()] += float(loss) * encoded.shape[0]
        self.average.update(number + 1)

    def encode(self, chosen: Indices, number: int) -> Tensor:
        """The sentences' vectors, with the noise of the update that has this number."""
        encoder = self._encoder
        encoded: Tensor = encoder(self.noise(self.batcher(chosen), chosen, number))
        if encoded.shape != (len(chosen), encoder.output_size):
            cause = f"{type(encoder).__name__} gives {list(encoded.shape)} for {len(chosen)} sentences"
            raise InputError(f"{cause}; give a row for each, and set self.output_size to its width")
        return encoded

    def take_loss(self) -> float:
        """The sum of the sentences' losses since the last call. This waits for the device."""
        total = float(self.loss_sum)
        self.loss_sum.zero_()
        return total

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Lend the model the moving average of its weights."""
        current = {name: self.weights[name].clone() for name in self.average.tensors}
        copy_tensors(self.average.tensors, self.weights)
        yield
        copy_tensors(current, self.weights)

    def state_dict(self) -> dict[str, Tensor]:
        """The live tensors that updates change; copy into them to restore."""
        groups = {"weights": self.weights, "average": self.average.tensors, "adam": self.optimiser.state_dict()}
        state = {f"{group}.{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}
        return {**state, "loss_sum": self.loss_sum}


def copy_tensors(sources: dict[str, Tensor], destinations: dict[str, Tensor]) -> None:
    for name, tensor in sources.items():
        destinations[name].copy_(tensor)


def choose_step(model: Classifier, batcher: Batcher, targets: Classes, noise: Noise, settings: Settings) -> Step:
    """The fastest step for this model on its device."""
    if model.can_be_resident():
        from treeprobe.tasks.classification.resident.step import ResidentStep

        return ResidentStep(model, batcher, targets, noise, settings)
    return Step(model, batcher, targets, noise, settings)
