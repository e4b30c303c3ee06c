"""Scoring sentences with a trained run."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.errors import InputError, quote, require_known
from treeprobe.graphs.io.files import StrPath, write_text
from treeprobe.tasks.classification import evaluation
from treeprobe.tasks.labels.dataset import Dataset
from treeprobe.tasks.labels.metrics import class_scores, confusion_matrix
from treeprobe.tasks.labels.readers import Data, as_sources, warn_of_two_words
from treeprobe.tasks.labels.settings import READING
from treeprobe.tasks.labels.task import LABELS, Labels, Run, load
from treeprobe.tasks.reporting.results import Results
from treeprobe.tasks.running.storage import csv_text

if TYPE_CHECKING:
    from pandas import DataFrame


MAX_MATRIX = 1000
"""A summary of more classes has no confusion matrix, which would fill the memory."""
_HEADLINES = ("items", "accuracy", "macro_f1", "majority_baseline")
"""A notebook shows only the first keys."""


class Row(TypedDict):
    id: str
    label: str | None
    prediction: str
    probabilities: dict[str, float]


class Summary(Results):
    """What ``classify evaluate --json`` prints. Its main table has a row for each class."""

    def confusion_frame(self) -> "DataFrame":
        """The number of sentences of each true class (the rows) that were given each prediction."""
        from pandas import DataFrame

        if self["confusion"] is None:
            raise InputError(f"there is no confusion matrix of over {MAX_MATRIX:,} classes; count the predictions")
        frame = DataFrame(self["confusion"], self["classes"], self["classes"])
        return frame.rename_axis(index="label", columns="prediction")


class Predictions(evaluation.Predictions[Dataset]):
    """``log_odds`` has a row for each sentence and a column for each class, before the softmax."""

    task = LABELS

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes' names, in the order of the columns of ``probabilities``."""
        return self.dataset.classes

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """The model's probabilities, with a row for each sentence and a column for each class."""
        shares: NDArray[np.float64] = np.exp(self.log_odds - np.logaddexp.reduce(self.log_odds, 1, keepdims=True))
        return shares

    def summary(self) -> Summary:  # type: ignore[override]
        """Accuracy, macro-F1 and the majority baseline, each class's scores, and the confusion matrix."""
        targets, predicted, classes = self.dataset.targets, self.log_odds.argmax(1), self.classes
        if (targets < 0).any():
            cause = f"the sentence {quote(self.dataset.ids[targets.argmin()])} has no label of a known class"
            raise InputError(f"{cause}; only labelled sentences can be scored")
        by_class = dict(zip(classes, class_scores(targets, predicted, len(classes))))
        confusion = confusion_matrix(targets, predicted, len(classes)).tolist() if len(classes) <= MAX_MATRIX else None
        scores = {**super().summary(), "classes": list(classes), "by_class": by_class, "confusion": confusion}
        return Summary({key: scores[key] for key in _HEADLINES} | scores, "by_class")

    def rows(self) -> list[Row]:
        """An entry for each sentence, in the order given."""
        classes, dataset = self.classes, self.dataset
        columns = dataset.ids, dataset.labels, self.log_odds.argmax(1), self.probabilities.tolist()
        return [
            {"id": id, "label": label or None, "prediction": classes[best], "probabilities": dict(zip(classes, shares))}
            for id, label, best, shares in zip(*columns)
        ]

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """The header and rows of a table that has a column for each class's probability."""
        header = ["id", "label", "prediction", *(f"P({name})" for name in self.classes)]
        return header, [[r["id"], r["label"], r["prediction"], *r["probabilities"].values()] for r in self.rows()]

    def write_csv(self, path: StrPath, overwrite: bool = False) -> None:
        """Write a CSV file with a row for each prediction."""
        write_text(path, csv_text(*self.table()), overwrite)

    def to_frame(self) -> "DataFrame":
        """A pandas data frame with a row for each prediction."""
        from pandas import DataFrame

        header, rows = self.table()
        return DataFrame(rows, columns=header)

    def __repr__(self) -> str:
        return f"Predictions({len(self.dataset):,} sentences, {len(self.classes):,} classes)"


def score(
    run: Run | StrPath, sentences: Data, labelled: bool, models: StrPath | None, columns: dict[str, Any]
) -> Predictions:
    """If ``labelled``, each sentence must have a label that is a class of the run."""
    for name in columns:
        require_known("option", name, READING)
    run = run if isinstance(run, Run) else load(run)
    if not isinstance(run.task, Labels):
        raise InputError("was not written by `classify train`; give a run that was", run.folder)
    settings = replace(run.settings, **{name: value for name, value in columns.items() if value is not None})
    task, encoder = replace(run.task, models=models or run.task.models), type(run.model.encoder)
    sources = as_sources(sentences)
    if not labelled:
        warn_of_two_words(sources, task.classes)
    return Predictions.of(run, task.examples(sources, encoder, settings, labelled=labelled))


def predict(run: Run | StrPath, sentences: Data, *, models: StrPath | None = None, **columns: Any) -> Predictions:
    """Score sentences, given as to ``train``, with or without labels. A column has its name from training.

    ``columns`` can name others: text_column, label_column, id_column and focus_column.
    """
    return score(run, sentences, False, models, columns)


def predict_text(
    run: Run | StrPath, texts: str | Iterable[str | list[str]], *, models: StrPath | None = None
) -> Predictions:
    """Score strings or lists of words, which ``predict`` would take for files' names or pairs. Each is its own id."""
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):
        raise InputError("the texts are a whole table; give its column of text, or give the table to predict")
    rows = [
        {"id": " ".join(map(str, text)) if isinstance(text, list) else text, "text": text}
        for text in ([texts] if isinstance(texts, str) else texts)
    ]
    return predict(run, rows, models=models, text_column="text", id_column="id")


def evaluate(run: Run | StrPath, sentences: Data, *, models: StrPath | None = None, **columns: Any) -> Summary:
    """Score the pooled sentences against their labels, which must all be classes of the run."""
    return score(run, sentences, True, models, columns).summary()
