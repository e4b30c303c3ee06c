"""Scoring examples with a trained run."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, cast

import numpy as np
import torch
from numpy.typing import NDArray
from typing_extensions import Self

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, write_text
from treeprobe.models.finite import require_finite
from treeprobe.tasks.classification.examples import E
from treeprobe.tasks.classification.metrics import Scores
from treeprobe.tasks.classification.runs import Run
from treeprobe.tasks.classification.scoring import scoring_batches
from treeprobe.tasks.classification.task import Task
from treeprobe.tasks.running.storage import csv_text, write_tensors


class Summary(Scores):
    encoder: str
    seed: int
    control: str
    corruption: float
    unknown_word_share: float


@dataclass(frozen=True)
class Predictions(Generic[E]):
    """A run's answers. Each task has a subclass, which names the task and lays out the rows."""

    task: ClassVar[Task]

    run: Run
    dataset: E
    log_odds: NDArray[np.float64]

    def __post_init__(self) -> None:
        require_finite(self.log_odds, self._name, "the encoder")

    def _name(self, example: int) -> str:
        return f"item {quote(self.dataset.ids[example])}"

    @classmethod
    def of(cls, run: Run, dataset: E) -> Self:
        if (share := dataset.corpus.unknown_label_share(run.model.labels)) > 0.05:
            warnings.warn(f"{share:.0%} of the labels on these trees never occurred in training", stacklevel=3)
        return cls(run, dataset, run.model.log_odds(run.model.batcher(dataset.corpus)))

    def summary(self) -> Summary:
        """The task's metrics, overall and for each of its groups."""
        task, model = self.task, self.run.model
        targets, predicted = self.dataset.targets, model.readout.predicted(self.log_odds)
        grouped = {
            f"by_{grouping}": {name: task.metrics(targets[flags], predicted[flags]) for name, flags in groups.items()}
            for grouping, groups in task.groups(self.dataset).items()
        }
        named = {name: getattr(self.run.settings, name) for name in ("encoder", "seed", "control", "corruption")}
        unknown = model.embedding.vocabulary.unknown_share(self.dataset.corpus)
        return cast(Summary, {**named, **task.metrics(targets, predicted), **grouped, "unknown_word_share": unknown})

    def rows(self) -> Sequence[Mapping[str, object]]:
        """An entry for each example, in the files' order."""
        raise NotImplementedError

    def write_csv(self, path: StrPath, overwrite: bool = False) -> None:
        rows = self.rows()
        write_text(path, csv_text(list(rows[0]), (list(row.values()) for row in rows)), overwrite)

    @torch.no_grad()
    def states(self, nodes: bool = False) -> dict[str, torch.Tensor]:
        """The encoder's vector for each item, as "sentences".

        With ``nodes``, also "nodes", of which item i has the rows from ``node_offsets[i]`` to ``node_offsets[i + 1]``.
        """
        encoder, corpus = self.run.model.encoder, self.dataset.corpus
        batcher = self.run.model.batcher(corpus)
        states = {"sentences": torch.cat([encoder(batch).cpu() for batch in scoring_batches(batcher)])}
        if nodes:
            try:
                states["nodes"] = torch.cat([encoder.node_states(batch).cpu() for batch in scoring_batches(batcher)])
            except NotImplementedError:
                raise InputError(f"{type(encoder).__name__} gives no node states; define its node_states") from None
            offsets = corpus.trees[encoder.graphs[0]].offsets if encoder.graphs else corpus.offsets
            states["node_offsets"] = torch.tensor(offsets)
            largest = np.maximum.reduceat(states["nodes"].abs().amax(1).float().numpy(), offsets[:-1])
            require_finite(largest, self._name, "the encoder's node_states")
        return states

    def write_states(self, path: StrPath, nodes: bool = False, overwrite: bool = False) -> None:
        write_tensors(path, self.states(nodes), {"version": 1, "ids": self.dataset.ids}, overwrite)
