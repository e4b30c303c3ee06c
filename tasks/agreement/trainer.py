"""The training loop, which can be stopped and restored between any two steps."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Indices
from treeprobe.models.optimiser import Adam, MovingAverage, descend_logistic
from treeprobe.tasks.agreement.dataset import Dataset
from treeprobe.tasks.agreement.model import Classifier
from treeprobe.tasks.agreement.noise import Noise
from treeprobe.tasks.agreement.settings import Settings


@dataclass
class Progress:
    """How far training has come."""

    sentences_seen: int = 0
    steps: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    """For each check: sentences_seen, epoch and train_loss, with valid_loss and valid_accuracy if validated."""
    best_check: int | None = None
    stopped_early: bool = False


def _usable(dataset: Dataset, settings: Settings, stream: int) -> Indices:
    """All the items, or with ``balance`` as many of each class as the smaller has."""
    if not settings.balance:
        return np.arange(len(dataset))
    classes = [np.flatnonzero(dataset.plural == plural) for plural in (False, True)]
    random = np.random.default_rng([settings.seed, stream])
    return np.sort(np.concatenate([random.permutation(members)[: min(map(len, classes))] for members in classes]))


class Trainer:
    def __init__(self, model: Classifier, settings: Settings, train: Dataset, valid: Dataset | None):
        self.model, self.settings, self.progress = model, settings, Progress()
        self.optimiser = Adam(model, settings.learning_rate, distinct_rows=True)  # a batch looks each word up once
        self.items = _usable(train, settings, stream=0)
        self.total = len(self.items) * settings.epoch_limit(valid is not None)
        self._train, self._batcher = train, model.batcher(train.corpus)
        self._valid = None if valid is None else (valid, model.batcher(valid.corpus), _usable(valid, settings, 1))
        self._device = model.readout.weight.device
        self._noise = Noise(settings, train, model.embedding)
        self._loss_sum: Tensor | float = 0.0

        frozen = {name for name, parameter in model.named_parameters() if not parameter.requires_grad}
        self._weights = {name: tensor for name, tensor in model.state_dict().items() if name not in frozen}
        self._best = {name: tensor.clone() for name, tensor in self._weights.items() if valid is not None}
        # Word vectors are left out of the average, which would otherwise cost more than the step.
        averaged = [name for name, _ in model.named_parameters() if name not in (*frozen, "embedding.table")]
        self._average = MovingAverage(
            {name: self._weights[name] for name in averaged if settings.averaging}, settings.averaging
        )

    def steps(self) -> Iterator[bool]:
        """Train, pausing after each step to say whether it ended with a check."""
        progress, settings, count = self.progress, self.settings, len(self.items)
        interval = settings.check_every or count
        encoder, readout = self.model.encoder, self.model.readout
        self.model.train()
        while progress.sentences_seen < self.total and not progress.stopped_early:
            epoch, done = divmod(progress.sentences_seen, count)
            order = np.random.default_rng([settings.seed, 2, epoch]).permutation(self.items)
            targets = torch.from_numpy(self._train.plural[order].astype(np.float32)).to(self._device)
            for start in range(done, count, settings.batch_size):
                chosen = order[start : start + settings.batch_size]
                batch = self._noise(self._batcher(chosen), chosen, progress.steps)
                encoded, plural = encoder(batch), targets[start : start + len(chosen)]
                if encoded.shape != (len(chosen), encoder.output_size):
                    cause = f"{type(encoder).__name__} gives {list(encoded.shape)} for {len(chosen)} sentences"
                    raise InputError(f"{cause}; give a row for each, and set self.output_size to its width")
                self._loss_sum += descend_logistic(encoded, readout, plural, self.optimiser) * len(chosen)
                progress.steps += 1
                progress.sentences_seen += len(chosen)
                self._average.update(progress.steps)
                due = progress.sentences_seen % interval < len(chosen) or progress.sentences_seen == self.total
                if due:
                    self._check()
                yield due
                if progress.stopped_early:
                    return

    def finish(self) -> None:
        """Leave the model with the weights to keep: the best checked, or else the last."""
        for name, tensor in (self._best or self._average.tensors).items():
            self._weights[name].copy_(tensor)
        self.model.eval()

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        current = {name: self._weights[name].clone() for name in self._average.tensors}
        for name, tensor in self._average.tensors.items():
            self._weights[name].copy_(tensor)
        yield
        for name, tensor in current.items():
            self._weights[name].copy_(tensor)

    def _check(self) -> None:
        progress, history = self.progress, self.progress.history
        since = progress.sentences_seen - (history[-1]["sentences_seen"] if history else 0)
        entry = {
            "sentences_seen": progress.sentences_seen,
            "epoch": progress.sentences_seen / len(self.items),
            "train_loss": float(self._loss_sum) / since,
        }
        if not np.isfinite(entry["train_loss"]):
            raise InputError(f"training diverged after {progress.sentences_seen:,} sentences; lower the learning rate")
        self._loss_sum = 0.0
        history.append(entry)
        if self._valid is None:
            return
        dataset, batcher, chosen = self._valid
        with self._averaged():
            logits, plural = self.model.log_odds(batcher, chosen), dataset.plural[chosen]
            entry["valid_loss"] = float(np.logaddexp(0, np.where(plural, -logits, logits)).mean())
            entry["valid_accuracy"] = float(((logits > 0) == plural).mean())
            losses = [check["valid_loss"] for check in history]
            progress.best_check = int(np.argmin(losses))
            if progress.best_check == len(history) - 1:
                for name, tensor in self._weights.items():
                    self._best[name].copy_(tensor)
        progress.stopped_early = progress.sentences_seen < self.total and should_stop(losses, self.settings)

    def state_dict(self) -> dict[str, Tensor]:
        """With ``progress``, all that is needed to go on exactly as if training had never stopped."""
        groups = {
            "weights": self._weights, "best": self._best, "average": self._average.tensors,
            "adam": self.optimiser.state_dict(),
        }  # fmt: skip
        state = {f"{group}.{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}
        state.update(
            {"loss_sum": torch.tensor(float(self._loss_sum), dtype=torch.float64), "random.cpu": torch.get_rng_state()}
        )
        if self._device.type == "cuda":
            state["random.cuda"] = torch.cuda.get_rng_state(self._device)
        return state

    def restore(self, state: Mapping[str, Tensor], progress: Progress) -> None:
        self.progress, self._loss_sum = progress, float(state["loss_sum"])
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
