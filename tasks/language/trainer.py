"""The training loop, which can stop and go on at any step."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from treeprobe.graphs.errors import InputError
from treeprobe.tasks.language.batches import batches_for, perplexity
from treeprobe.tasks.language.corpus import Tokens
from treeprobe.tasks.language.settings import Network, Settings
from treeprobe.tasks.language.team import Team

_WARM_UP = 0.02


@dataclass
class Progress:
    steps: int = 0
    tokens_seen: int = 0
    recent_loss: float | None = None
    plateaus: int = 0
    best_epoch: int | None = None
    """The place in ``history`` of the epoch that sgd keeps."""
    history: list[dict[str, Any]] = field(default_factory=list)


class Trainer:
    def __init__(
        self, model: Network, settings: Settings, train: Tokens, valid: Tokens, end: int, team: Team, mixed: bool
    ):
        self.model, self.settings, self.team, self.mixed = model, settings, team, mixed
        self.valid, self.end = valid, end
        self.batches = batches_for(model, settings, train, end, team)
        self.total = settings.epochs * len(self.batches)
        if settings.max_tokens is not None:
            self.total = min(self.total, self.batches.steps_for(settings.max_tokens))
        self.progress = Progress()
        self.best: dict[str, Tensor] = {}
        self.optimiser: torch.optim.Optimizer
        if settings.optimiser == "adam":
            self.optimiser = torch.optim.Adam(model.parameters(), betas=(0.9, 0.99), fused=True)
        else:
            self.optimiser = torch.optim.SGD(model.parameters())
        # Under autocast cuDNN may run an LSTM in float16, whose small gradients would vanish.
        self.scaler = torch.amp.GradScaler(team.device.type, enabled=mixed and team.device.type == "cuda")
        self.shared: nn.Module = model
        if team.size > 1:
            # A batch can lack every word of one of the adaptive softmax's clusters.
            sparse = not isinstance(model.decoder, nn.Linear)
            self.shared = nn.parallel.DistributedDataParallel(model, find_unused_parameters=sparse)

    def learning_rate(self) -> float:
        if self.settings.optimiser == "sgd":
            return self.settings.learning_rate / 4.0**self.progress.plateaus
        rise = (self.progress.steps + 1) / math.ceil(_WARM_UP * self.total)
        return self.settings.learning_rate * min(rise, 1 - self.progress.steps / self.total)

    def steps(self) -> Iterator[bool]:
        """Train to the end, pausing after each step."""
        progress, ordered_for = self.progress, None
        while progress.steps < self.total:
            epoch, index = divmod(progress.steps, len(self.batches))
            if self.settings.shuffle and ordered_for != epoch:
                self.batches.shuffle(self.settings.seed, epoch)
                ordered_for = epoch
            self._step(index)
            if progress.steps % len(self.batches) == 0 or progress.steps == self.total:
                self._check()
            yield False

    def _step(self, index: int) -> None:
        progress, team = self.progress, self.team
        # Dropout depends on the step alone, so a checkpoint needs no random state.
        torch.manual_seed(np.random.SeedSequence([self.settings.seed, progress.steps, team.rank]).generate_state(1)[0])
        self.shared.train()
        with torch.autocast(team.device.type, torch.bfloat16, enabled=self.mixed):
            scores, tokens = self.batches.score(self.shared, index)
        loss = -scores.float().sum() / tokens
        self.optimiser.param_groups[0]["lr"] = self.learning_rate()
        self.optimiser.zero_grad()
        self.scaler.scale(loss * team.size).backward()  # DDP averages the processes' gradients
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self.model.parameters(), self.settings.clip)
        self.scaler.step(self.optimiser)
        self.scaler.update()

        latest = _finite(float(team.total(loss.detach())))
        progress.steps += 1
        progress.tokens_seen += tokens
        before = latest if progress.recent_loss is None else progress.recent_loss
        progress.recent_loss = before + (latest - before) / min(progress.steps, 100)

    def _check(self) -> None:
        progress = self.progress
        found = _finite(perplexity(self.model, self.valid, self.end, self.team)) if len(self.valid) else None
        progress.history.append(
            {"epoch": progress.steps / len(self.batches), "train_loss": progress.recent_loss, "perplexity": found}
        )
        if self.settings.optimiser == "sgd":
            if progress.best_epoch is None or found < progress.history[progress.best_epoch]["perplexity"]:
                progress.best_epoch = len(progress.history) - 1
                self.best = {name: weight.clone() for name, weight in self.model.state_dict().items()}
            else:
                progress.plateaus += 1

    def finish(self) -> float | None:
        """Give the model the weights to keep, and return their perplexity."""
        if self.best:
            self.model.load_state_dict(self.best)
        epoch = -1 if self.progress.best_epoch is None else self.progress.best_epoch
        kept: float | None = self.progress.history[epoch]["perplexity"]
        return kept

    def state_dict(self) -> dict[str, Tensor]:
        """All that a step depends on, besides ``progress``. Every process must call this."""
        tensors = self.batches.state_dict()
        if self.scaler.is_enabled():
            scaling = self.scaler.state_dict()
            tensors["scaling"] = torch.tensor([scaling["scale"], scaling["_growth_tracker"]])
        groups = {"model": self.model.state_dict(), "best": self.best, **self.optimiser.state_dict()["state"]}
        return tensors | {f"{group}/{name}": value for group in groups for name, value in groups[group].items()}

    def restore(self, tensors: Mapping[str, Tensor], progress: Progress) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            group, _, name = key.rpartition("/")
            groups.setdefault(group, {})[name] = value
        self.model.load_state_dict(groups["model"])
        moments = {int(group): values for group, values in groups.items() if group.isdigit()}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        if self.scaler.is_enabled() and "scaling" in tensors:
            scale, steady = tensors["scaling"].tolist()
            self.scaler.load_state_dict({**self.scaler.state_dict(), "scale": scale, "_growth_tracker": int(steady)})
        self.batches.restore(tensors)
        self.best, self.progress = groups.get("best", {}), progress


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise InputError("training has diverged; start again with a lower --learning-rate and --overwrite")
    return value
