"""What the report on labelled sentences adds: macro-F1's definition, and confusion matrices."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from treeprobe.tasks.classification.study import plots, report
from treeprobe.tasks.classification.study.results import TestSet
from treeprobe.tasks.labels.study.confusions import confusion_plots, confusion_rows
from treeprobe.tasks.labels.study.results import Results
from treeprobe.tasks.reporting.pages import Block, Heading

_UNUSED_COLUMNS = ("size", "group", "published")


class Composer(report.Composer[Results]):
    introduction = (
        "Each model gives every sentence one class. A class's F1 is the harmonic mean of its precision and recall. "
        "Macro-F1 is the mean F1 of the classes that occur among a test's labels or a model's predictions, so a rare "
        "class counts as much as a common one."
    )
    method = (
        "Macro-F1 is not a mean over items, so its intervals come from a linear approximation to each item's influence "
        "on it. They are too narrow where a class has only a few items.",
        "The majority baseline always gives the test's commonest label. The bag of words is a logistic regression on "
        "which words occur.",
    )
    table_names = (*report.Composer.table_names, "confusion")

    def method_paragraphs(self) -> Iterator[str]:
        if undivided := [test for test, facts in self.results.tests.items() if facts.undivided]:
            yield f"Each distinct sentence counts as a document where a file marks none ({', '.join(undivided)})."
        yield from self.method

    def table_name(self, size: int, measure: str) -> str:
        return measure.replace("_", "-")

    def accuracy_plots(self, training: str, suffix: str) -> Iterator[Block]:
        if len(self.study.series) < len(self.study.encoders):
            tests = {column: column[0] for column in self.results.columns()}
            yield plots.groups_plot(
                self.results, training, f"tests{suffix}", "Scores on each test", tests, ceiling=False
            )

    def details(self, training: str, suffix: str) -> Iterator[Block]:
        yield Heading("Confusion matrices")
        yield from confusion_plots(self.results, training, suffix)

    def class_entries(self, facts: TestSet) -> dict[str, str]:
        return {"Classes": f"{len(np.unique(facts.targets)):,}"}

    def rows(self) -> dict[str, list[Any]]:
        found = {
            name: [{key: value for key, value in row.items() if key not in _UNUSED_COLUMNS} for row in rows]
            for name, rows in super().rows().items()
        }
        return {**found, "classes": list(self.results.classes), "confusion": list(confusion_rows(self.results))}
