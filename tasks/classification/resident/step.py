"""The training step as a CUDA graph whose only input is the sentences' numbers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from treeprobe.graphs.forest import Indices
from treeprobe.models import internals
from treeprobe.models.backends.triton.descent import adam_update
from treeprobe.models.backends.triton.rows import gather, sum_distinct
from treeprobe.models.batch import Batcher
from treeprobe.models.comparison import require_close, tolerance
from treeprobe.models.encoders.layouts import Layout, LayoutEncoder
from treeprobe.models.layers import using_backend
from treeprobe.models.resident.corpus import Capacity, ResidentCorpus
from treeprobe.models.resident.replay import Replays, give_up, undone
from treeprobe.tasks.classification.model import WORD_INPUT, Classifier
from treeprobe.tasks.classification.noise import Noise
from treeprobe.tasks.classification.resident.noise import ResidentNoise
from treeprobe.tasks.classification.settings import Settings
from treeprobe.tasks.classification.step import Step


class ResidentStep(Step):
    """If it fails its check against the ``torch`` back end, or its recording, it goes on eagerly."""

    path = "resident"
    _encoder: LayoutEncoder

    def __init__(self, model: Classifier, batcher: Batcher, targets: Any, noise: Noise, settings: Settings):
        """``targets`` are as the eager step that it falls back on takes them."""
        super().__init__(model, batcher, targets, noise, settings)
        self._noise = ResidentNoise(noise)
        self._targets = model.readout.targets(self.targets)
        self._number = torch.zeros(1, device=self._targets.device)
        self._state = [*self.state_dict().values(), self._number]
        self._corpus: ResidentCorpus | None = None
        self._replays, self._checked = Replays(model, self._state), False

    @property
    def corpus(self) -> ResidentCorpus:
        self._corpus = self._corpus or ResidentCorpus(self._encoder, self.batcher, *self._noise.columns)
        return self._corpus

    def updates(self, order: Indices, batch_size: int, done: int) -> Iterator[int]:
        start = 0
        if self.path == "resident":
            self._number.fill_(done)
            try:
                for chosen, capacity in self.corpus.batches(order, batch_size):
                    if not self._checked:
                        with self._without_dropout():
                            self._check(order[:batch_size], chosen, capacity, done)
                    self._replays(self.update, chosen, capacity)
                    start, done = start + chosen.shape[0], done + 1
                    yield chosen.shape[0]
            except Exception as error:  # whatever went wrong, the eager path either works or gives its own error
                give_up("the training step", error)
                self.path, self._corpus, self._replays = "eager", None, Replays(self.model)
        if start < len(order):
            yield from super().updates(order[start:], batch_size, done)

    def update(self, chosen: Tensor, capacity: Capacity) -> Tensor:
        """All of a step, as operations that are the same for every batch of this size and capacity."""
        batch, (table,) = self.corpus.batch(chosen, capacity), self.model.embedding.parameters()
        words, replacements = batch.words[0], self._noise(batch.words)
        vectors = gather(table, words if replacements is None else words.where(replacements < 0, replacements))
        learned = {name: vectors if each is table else each for name, each in self.optimiser.parameters.items()}
        loss = self.loss(vectors.requires_grad_(table.requires_grad), batch.layouts, chosen)
        gradients = torch.autograd.grad(loss, list(learned.values()), allow_unused=True)
        self._descend({name: each for name, each in zip(learned, gradients) if each is not None}, words, replacements)
        return self.loss_sum.add_(loss.detach(), alpha=chosen.shape[0])

    def loss(self, vectors: Tensor, layouts: dict[str, Layout], chosen: Tensor) -> Tensor:
        encoded = self._encoder.encode(vectors, layouts)
        return self._head.loss(self._head(encoded), self._targets.index_select(0, chosen))

    def _descend(self, gradients: Mapping[str, Tensor], words: Tensor, replacements: Tensor | None) -> None:
        adam, average = self.optimiser, self.average
        internals.count_each([self._number, *(adam.moments[name][2] for name in gradients)])
        for name, gradient in gradients.items():
            rows = None
            if name.startswith(WORD_INPUT):  # a replacement's vector is a constant, as in ``Noise``
                own = gradient if replacements is None else gradient * (replacements < 0)[:, None]
                rows, gradient = sum_distinct(own, words)
            adam_update(
                adam.parameters[name].detach(), gradient, adam.moments[name], adam.learning_rate,
                rows=rows, average=average.tensors.get(name), updates=self._number, decay=average.decay,
            )  # fmt: skip

    @contextmanager
    def _without_dropout(self) -> Iterator[None]:
        """Padding changes what dropout draws for each word or node, so the two ways can agree only without it."""
        active = [each for each in self._encoder.modules() if isinstance(each, nn.Dropout) and each.training and each.p]
        for module in active:
            module.eval()
        try:
            yield
        finally:
            for module in active:
                module.train()
            if active:  # the graph that was recorded meanwhile has no dropout
                self._replays = Replays(self.model, self._state)

    def _check(self, numbers: Indices, chosen: Tensor, capacity: Capacity, done: int) -> None:
        """Take one step both ways, with the same noise, and compare all that it changes. Both are undone."""
        before = {name: tensor.clone() for name, tensor in self.state_dict().items()}

        def changes() -> dict[str, list[Tensor]]:
            kinds: dict[str, list[Tensor]] = {"weights": [], "losses": [], "gradients": []}
            for name, tensor in self.state_dict().items():
                kind = "losses" if name == "loss_sum" else "gradients" if name.endswith(".mean") else "weights"
                if not name.endswith((".steps", ".square")):
                    kinds[kind].append(tensor - before[name])
            return kinds

        with undone(self._state, chosen.device), using_backend(self.model, "torch"):
            batch, replacements = self.batcher(numbers), self._noise(self.corpus.batch(chosen, capacity).words)
            if replacements is not None:
                rows = replacements.long().cpu().numpy()
                batch = self.noise.replaced(batch, np.flatnonzero(rows >= 0), rows[rows >= 0])
            self.learn_from(batch, numbers, done)
            expected = changes()
        with undone(self._state, chosen.device):
            self._replays(self.update, chosen, capacity)
            found = changes()
        for kind in ("losses", "gradients"):
            require_close(kind, found[kind], expected[kind])
        # Adam moves a weight as far for a gradient that is mere rounding as for any other.
        require_close("weights", found["weights"], expected["weights"], 2 * tolerance() ** 0.5)
        self._checked = True
