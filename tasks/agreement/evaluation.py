"""Scoring items with a trained run."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import Paths, StrPath, as_paths, write_text
from treeprobe.tasks.agreement.dataset import Dataset, load_dataset
from treeprobe.tasks.agreement.items import LABELS
from treeprobe.tasks.agreement.metrics import summarise
from treeprobe.tasks.agreement.model import scoring_batches
from treeprobe.tasks.agreement.runs import Run, load_run
from treeprobe.tasks.running.storage import csv_text, write_tensors


@dataclass(frozen=True)
class Predictions:
    run: Run
    dataset: Dataset
    log_odds: NDArray[np.float64]
    """For each item, the log-odds of plural. Above zero, the prediction is plural."""

    @property
    def plural_probability(self) -> NDArray[np.float64]:
        probability: NDArray[np.float64] = np.exp(-np.logaddexp(0, -self.log_odds))
        return probability

    def summary(self) -> dict[str, Any]:
        """Accuracy, balanced accuracy and the majority baseline, overall and by attractor count."""
        dataset = self.dataset
        unknown = self.run.model.embedding.vocabulary.unknown_share(dataset.corpus)
        scores = summarise(dataset.plural, self.log_odds > 0, dataset.attractors)
        model = {name: getattr(self.run.settings, name) for name in ("encoder", "seed", "control", "corruption")}
        return {**model, **scores, "items_left_out": dataset.left_out, "unknown_word_share": unknown}

    def rows(self) -> list[dict[str, Any]]:
        """An entry for each item, in the files' order."""
        dataset = self.dataset
        columns = (dataset.plural, self.log_odds > 0, self.plural_probability, dataset.attractors)
        return [
            {
                "id": id,
                "label": LABELS[plural],
                "prediction": LABELS[predicted],
                "plural_probability": probability,
                "attractors": None if attractors < 0 else attractors,
            }
            for id, plural, predicted, probability, attractors in zip(dataset.ids, *(c.tolist() for c in columns))
        ]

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
        return states

    def write_states(self, path: StrPath, nodes: bool = False, overwrite: bool = False) -> None:
        write_tensors(path, self.states(nodes), {"version": 1, "ids": self.dataset.ids}, overwrite)


def predict(run: Run | StrPath, items: Paths, *, only_attractors: bool = False) -> Predictions:
    """Score the pooled items. ``only_attractors`` keeps those whose intervening nouns are all attractors."""
    run = run if isinstance(run, Run) else load_run(run)
    dataset = load_dataset(as_paths(items), type(run.model.encoder), run.settings, only_attractors=only_attractors)
    if (share := dataset.corpus.unknown_label_share(run.model.labels)) > 0.05:
        warnings.warn(f"{share:.0%} of the labels on these trees never occurred in training", stacklevel=2)
    return Predictions(run, dataset, run.model.log_odds(run.model.batcher(dataset.corpus)))


def evaluate(run: Run | StrPath, items: Paths, *, only_attractors: bool = False) -> dict[str, Any]:
    return predict(run, items, only_attractors=only_attractors).summary()
