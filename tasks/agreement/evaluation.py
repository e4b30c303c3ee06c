"""Scoring items with a trained run."""

from typing import TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.io.files import Paths, StrPath, as_paths
from treeprobe.tasks.agreement.dataset import Dataset, load_dataset
from treeprobe.tasks.agreement.items import LABELS
from treeprobe.tasks.agreement.metrics import AttractorScores
from treeprobe.tasks.agreement.task import AGREEMENT, Run, load_run
from treeprobe.tasks.classification import evaluation


class Summary(evaluation.Summary, AttractorScores):
    items_left_out: int


class Row(TypedDict):
    id: str
    label: str | None
    prediction: str
    plural_probability: float
    attractors: int | None


class Predictions(evaluation.Predictions[Dataset]):
    """``log_odds`` are those of plural. Above zero, the prediction is plural."""

    task = AGREEMENT

    @property
    def plural_probability(self) -> NDArray[np.float64]:
        probability: NDArray[np.float64] = np.exp(-np.logaddexp(0, -self.log_odds))
        return probability

    def summary(self) -> Summary:
        """Accuracy, balanced accuracy and the majority baseline, overall and by attractor count."""
        return cast(Summary, {**super().summary(), "items_left_out": self.dataset.left_out})

    def rows(self) -> list[Row]:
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


def predict(run: Run | StrPath, items: Paths, *, only_attractors: bool = False) -> Predictions:
    """Score the pooled items. ``only_attractors`` keeps those whose intervening nouns are all attractors."""
    run = run if isinstance(run, Run) else load_run(run)
    dataset = load_dataset(as_paths(items), type(run.model.encoder), run.settings, only_attractors=only_attractors)
    return Predictions.of(run, dataset)


def evaluate(run: Run | StrPath, items: Paths, *, only_attractors: bool = False) -> Summary:
    return predict(run, items, only_attractors=only_attractors).summary()
