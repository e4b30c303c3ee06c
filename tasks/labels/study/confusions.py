"""Which classes each model takes for which."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from treeprobe.graphs.errors import printable
from treeprobe.tasks.classification.study.plan import Condition
from treeprobe.tasks.classification.study.tables import Row
from treeprobe.tasks.classification.study.uncertainty import Values
from treeprobe.tasks.labels.metrics import confusion_matrix
from treeprobe.tasks.labels.study.results import Results
from treeprobe.tasks.reporting.figures import new_figure, wrapped
from treeprobe.tasks.reporting.pages import Block, Paragraph, Picture

_MOST_DRAWN, _MOST_NUMBERED = 40, 12
"""Classes."""
_ROW_INCHES = 11
_LONGEST_NAME = 16


def confusion_rows(results: Results) -> Iterator[Row]:
    """How many items of each label were given each prediction, as a mean over seeds. Zeros are left out."""
    names = list(results.classes)
    for (condition, test), answers in results.log_odds.items():
        targets = results.tests[test].targets.tolist()
        counts = Counter(pair for each in answers.values() for pair in zip(targets, each.argmax(1).tolist()))
        for (label, prediction), count in sorted(counts.items()):
            row: Row = {"training": condition.training, "model": condition.model, "test": test}
            yield row | {
                "label": names[label],
                "prediction": names[prediction],
                "items": round(count / len(answers), 3),
            }


def _draw(axes: Axes, counts: Values, classes: list[str]) -> None:
    with np.errstate(invalid="ignore"):
        shares = 100 * counts / counts.sum(1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    axes.grid(False)
    names = [printable(name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…") for name in classes]
    axes.set_xticks(range(len(names)), names, rotation=90 if sum(map(len, names)) > 20 else 0, fontsize=8)
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set(xlabel="Prediction", ylabel="Label")
    for row, column in np.argwhere(np.isfinite(shares)) if len(names) <= _MOST_NUMBERED else ():
        share = shares[row, column]
        colour = "white" if share > 55 else "black"
        axes.text(column, row, f"{share:.0f}", ha="center", va="center", fontsize=8, color=colour)


def confusion_plots(results: Results, training: str, suffix: str) -> Iterator[Block]:
    classes = list(results.classes)
    if len(classes) > _MOST_DRAWN:
        yield Paragraph(f"There are over {_MOST_DRAWN} classes, so the matrices are in tables/confusion.csv alone.")
        return
    side = max(2.6, 1.4 + 0.2 * len(classes))
    for number, (test, facts) in enumerate(results.tests.items(), 1):
        scored = {model: results.log_odds.get((Condition(training, model), test)) for model in results.study.models()}
        counts = {
            model: np.sum([confusion_matrix(facts.targets, each.argmax(1), len(classes)) for each in seeds.values()], 0)
            for model, seeds in scored.items()
            if seeds
        }
        if not counts:
            continue
        columns = min(len(counts), int(_ROW_INCHES // side))
        rows = math.ceil(len(counts) / columns)
        with new_figure(side * columns, side * rows + 0.2) as figure:
            for place, (model, matrix) in enumerate(counts.items(), 1):
                _draw(figure.add_subplot(rows, columns, place, title=wrapped(model, 24)), matrix, classes)
            caption = (
                f"On {test}, trained on {training}: the percentage of each label's items that were given each "
                f"prediction{', over all seeds' * (len(results.study.seeds) > 1)}, from white (0) to dark blue (100). "
                "tables/confusion.csv has the counts."
            )
            yield Picture.of(figure, f"confusion-{number}{suffix}", caption)
