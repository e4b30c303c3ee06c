"""The training step: one update of a model from the numbers of a batch's sentences."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Indices
from treeprobe.models.batch import Batch, Batcher
from treeprobe.models.encoders import Encoder, lookup
from treeprobe.models.optimiser import Adam, MovingAverage
from treeprobe.tasks.classification.examples import NodeTargets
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
            self.learn(self.encode(chosen, number), targets[start : start + batch_size], number, len(chosen))
            yield len(chosen)

    def learn(self, encoded: Tensor, targets: Tensor, number: int, sentences: int) -> None:
        """The update that has this number, from the encoder's vectors on."""
        loss = self._head.descend(encoded, targets, self.optimiser)
        if self._host_loss_sum is None:
            self.loss_sum.add_(loss * sentences)
        else:  # a torch operation would cost 2% of a one-sentence step
            self._host_loss_sum[()] += float(loss) * sentences
        self.average.update(number + 1)

    def learn_from(self, batch: Batch, chosen: Indices, number: int) -> None:
        """The update that has this number, from the chosen sentences' batch on."""
        self.learn(self._encoder(batch), self._head.targets(self.targets[chosen]), number, len(chosen))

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


class NodeStep(Step):
    """Learns from every labelled node of a batch in one sweep. Its loss is their mean."""

    def __init__(self, model: Classifier, batcher: Batcher, nodes: NodeTargets, noise: Noise, settings: Settings):
        super().__init__(model, batcher, nodes.classes, noise, settings)
        self.nodes = nodes

    def updates(self, order: Indices, batch_size: int, done: int) -> Iterator[int]:
        for number, start in enumerate(range(0, len(order), batch_size), done):
            chosen = order[start : start + batch_size]
            self.learn_from(self.noise(self.batcher(chosen), chosen, number), chosen, number)
            yield len(chosen)

    def learn_from(self, batch: Batch, chosen: Indices, number: int) -> None:
        self.learn(self._encoder.node_states(batch), self._head.targets(self.nodes.of(chosen)), number, len(chosen))


def copy_tensors(sources: dict[str, Tensor], destinations: dict[str, Tensor]) -> None:
    for name, tensor in sources.items():
        destinations[name].copy_(tensor)


@torch.no_grad()
def require_phrase_states(encoder: Encoder, batcher: Batcher) -> None:
    """One head scores phrases in training and sentences afterwards, so a sentence's vector must be its root's state."""
    batch, was_training = batcher(np.diff(batcher.corpus.offsets).argsort()[-2:]), encoder.training
    forest = batch.forest(encoder.graphs[0])
    encoder.eval()
    try:
        states, sentences = encoder.node_states(batch), encoder(batch)
        fits = states.shape == (len(forest), encoder.output_size)
        fits = fits and torch.allclose(lookup(states, forest.roots), sentences, rtol=0.01, atol=1e-3, equal_nan=True)
    except NotImplementedError:
        fits = False
    encoder.train(was_training)
    if not fits:
        cause = f"{type(encoder).__name__} does not read a sentence at its root, so it cannot learn from phrases"
        raise InputError(f"{cause}; leave out --node-labels, or choose an encoder such as constituency")


def choose_step(
    model: Classifier, batcher: Batcher, targets: Classes | NodeTargets, noise: Noise, settings: Settings
) -> Step:
    """The fastest step for this model on its device."""
    if isinstance(targets, NodeTargets):
        require_phrase_states(model.encoder, batcher)
        if model.can_be_resident() and getattr(model.encoder, "encodes_nodes", False):
            from treeprobe.tasks.classification.resident.nodes import ResidentNodeStep

            return ResidentNodeStep(model, batcher, targets, noise, settings)
        return NodeStep(model, batcher, targets, noise, settings)
    if model.can_be_resident():
        from treeprobe.tasks.classification.resident.step import ResidentStep

        return ResidentStep(model, batcher, targets, noise, settings)
    return Step(model, batcher, targets, noise, settings)
