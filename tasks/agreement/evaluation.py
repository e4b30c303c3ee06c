"""Scoring items with a trained run."""

from typing import TYPE_CHECKING, TypedDict

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.io.memory import Source
from treeprobe.tasks.agreement.dataset import Dataset, load_dataset
from treeprobe.tasks.agreement.items import LABELS, item_files
from treeprobe.tasks.agreement.task import AGREEMENT, Run, load_run
from treeprobe.tasks.classification import evaluation
from treeprobe.tasks.reporting.results import Results, frame

if TYPE_CHECKING:
    from pandas import DataFrame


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
        """For each item, the model's probability that the verb is plural."""
        probability: NDArray[np.float64] = np.exp(-np.logaddexp(0, -self.log_odds))
        return probability

    def summary(self) -> Results:  # type: ignore[override]
        """Accuracy, balanced accuracy and the majority baseline, overall and by attractor count."""
        return Results({**super().summary(), "items_left_out": self.dataset.left_out}, "by_attractors")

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

    def to_frame(self) -> "DataFrame":
        """A pandas data frame with a row for each prediction."""
        return frame(self.rows())

    def __repr__(self) -> str:
        return f"Predictions({len(self.dataset):,} items)"


def predict(run: Run | StrPath, items: Source, *, only_attractors: bool = False) -> Predictions:
    """Score the pooled items. ``only_attractors`` keeps those whose intervening nouns are all attractors."""
    run = run if isinstance(run, Run) else load_run(run)
    dataset = load_dataset(item_files(items), type(run.model.encoder), run.settings, only_attractors=only_attractors)
    return Predictions.of(run, dataset)


def evaluate(run: Run | StrPath, items: Source, *, only_attractors: bool = False) -> Results:
    """A run's accuracy on the pooled items, overall and by number of attractors, beside the majority baseline."""
    return predict(run, items, only_attractors=only_attractors).summary()
