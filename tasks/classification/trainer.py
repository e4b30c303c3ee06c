"""The training loop: the order of sentences, checks and stopping. It can be restored between any two steps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.forest import Indices
from treeprobe.models.finite import require_finite
from treeprobe.tasks.classification.examples import Examples, NodeTargets
from treeprobe.tasks.classification.metrics import Classes
from treeprobe.tasks.classification.model import WORD_INPUT, Classifier
from treeprobe.tasks.classification.noise import Noise, Swaps
from treeprobe.tasks.classification.scoring import choose_scorer
from treeprobe.tasks.classification.settings import Settings
from treeprobe.tasks.classification.step import choose_step, copy_tensors


@dataclass
class Progress:
    """How far training has come."""

    sentences_seen: int = 0
    steps: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    """For each check: sentences_seen, epoch and train_loss, with valid_loss and valid_accuracy if validated."""
    best_check: int | None = None
    stopped_early: bool = False


def _usable(targets: Classes, settings: Settings, stream: int) -> Indices:
    """All the examples, or with ``balance`` as many of each class as the smallest has."""
    if not settings.balance:
        return np.arange(len(targets))
    classes = [np.flatnonzero(targets == each) for each in np.unique(targets)]
    random = np.random.default_rng([settings.seed, stream])
    return np.sort(np.concatenate([random.permutation(members)[: min(map(len, classes))] for members in classes]))


class Trainer:
    def __init__(
        self,
        model: Classifier,
        settings: Settings,
        train: Examples,
        valid: Examples | None,
        swaps: Swaps | None,
        nodes: NodeTargets | None = None,
    ):
        self.model, self.settings, self.progress = model, settings, Progress()
        self.items = _usable(train.targets, settings, stream=0)
        self.total = len(self.items) * settings.epoch_limit(valid is not None)
        batcher = model.batcher(train.corpus)
        self.step = choose_step(model, batcher, nodes or train.targets, Noise(settings, batcher, swaps), settings)
        self._valid = None
        if valid is not None:
            chosen = _usable(valid.targets, settings, stream=1)
            self._valid = choose_scorer(model, model.batcher(valid.corpus)), chosen, valid
        self._best = {name: tensor.clone() for name, tensor in self.step.weights.items() if valid is not None}
        self._train, self._batcher = train, batcher
        self._first = {
            name: each.clone() for name, each in self.step.weights.items() if not name.startswith(WORD_INPUT)
        }
        self._device = model.embedding.device

    def steps(self) -> Iterator[bool]:
        """Train, pausing after each step to say whether it ended with a check."""
        progress, settings, count = self.progress, self.settings, len(self.items)
        interval = settings.check_every or count
        self.model.train()
        while progress.sentences_seen < self.total and not progress.stopped_early:
            epoch, done = divmod(progress.sentences_seen, count)
            order = np.random.default_rng([settings.seed, 2, epoch]).permutation(self.items)
            for size in self.step.updates(order[done:], settings.batch_size, progress.steps):
                progress.steps += 1
                progress.sentences_seen += size
                due = progress.sentences_seen % interval < size or progress.sentences_seen == self.total
                if due:
                    self._check()
                yield due
                if progress.stopped_early:
                    return

    def finish(self) -> None:
        """Leave the model with the weights to keep: the best checked, or else the last."""
        copy_tensors(self._best or self.step.average.tensors, self.step.weights)
        self.model.eval()

    def _check(self) -> None:
        progress, history = self.progress, self.progress.history
        since = progress.sentences_seen - (history[-1]["sentences_seen"] if history else 0)
        entry = {
            "sentences_seen": progress.sentences_seen,
            "epoch": progress.sentences_seen / len(self.items),
            "train_loss": self.step.take_loss() / since,
        }
        if not np.isfinite(entry["train_loss"]):
            self._explain_divergence()
        history.append(entry)
        if self._valid is None:
            return
        (scorer, chosen, valid), head = self._valid, self.model.readout
        targets = valid.targets[chosen]
        with self.step.averaged():
            log_odds = scorer.log_odds(chosen)
            require_finite(log_odds, lambda row: f"validation item {quote(valid.ids[chosen[row]])}", "the encoder")
            outputs = torch.from_numpy(log_odds).view(len(chosen), -1)
            entry["valid_loss"] = float(head.loss(outputs, head.targets(targets).cpu()))
            entry["valid_accuracy"] = float((head.predicted(log_odds) == targets).mean())
            losses = [check["valid_loss"] for check in history]
            progress.best_check = int(np.argmin(losses))
            if progress.best_check == len(history) - 1:
                copy_tensors(self.step.weights, self._best)
        progress.stopped_early = progress.sentences_seen < self.total and should_stop(losses, self.settings)

    def _explain_divergence(self) -> NoReturn:
        """One sentence's NaN spreads to all the weights, so look for it with those that training began with."""
        copy_tensors(self._first, self.step.weights)
        for name in self.step.weights.keys() - self._first.keys():  # word vectors, which are too many to keep twice
            self.step.weights[name].nan_to_num_(0, 0, 0)
        log_odds = choose_scorer(self.model, self._batcher).log_odds(self.items)
        require_finite(log_odds, lambda row: f"training item {quote(self._train.ids[self.items[row]])}", "the encoder")
        advice = "lower the learning rate, or look for an infinite gradient in the encoder's code"
        raise InputError(f"training diverged after {self.progress.sentences_seen:,} sentences; {advice}")

    def state_dict(self) -> dict[str, Tensor]:
        """With ``progress``, all that is needed to go on exactly as if training had never stopped."""
        best = {f"best.{name}": tensor for name, tensor in self._best.items()}
        state = {**self.step.state_dict(), **best, "random.cpu": torch.get_rng_state()}
        if self._device.type == "cuda":
            state["random.cuda"] = torch.cuda.get_rng_state(self._device)
        return state

    def restore(self, state: Mapping[str, Tensor], progress: Progress) -> None:
        self.progress = progress
        for name, tensor in self.state_dict().items():
            if not name.startswith("random."):
                tensor.copy_(state[name])
        torch.set_rng_state(state["random.cpu"])
        if self._device.type == "cuda" and "random.cuda" in state:
            torch.cuda.set_rng_state(state["random.cuda"], self._device)


def should_stop(losses: list[float], settings: Settings) -> bool:
    """Whether validation losses, oldest first, end training."""
    span = settings.patience
    if len(losses) <= span:
        return False
    if settings.min_fall is not None:
        return (losses[-1 - span] - losses[-1]) / span < settings.min_fall
    return min(losses[-span:]) >= min(losses[:-span])
