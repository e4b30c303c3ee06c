"""How a study's labelled sentences are read, and its answers put in one order of classes."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from treeprobe.tasks.classification.study import results
from treeprobe.tasks.classification.study.results import TestSet, number_documents
from treeprobe.tasks.classification.study.uncertainty import Values
from treeprobe.tasks.labels.entries import Entry
from treeprobe.tasks.labels.study.sets import read_sets
from treeprobe.tasks.running.steps import Finished


def _key(entry: Entry) -> int:
    return hash((entry.focus, *(word.lower() for word in entry.sentence.words)))


class Results(results.Results):
    expects_documents = False

    @cached_property
    def classes(self) -> dict[str, int]:
        """The number of each class that a model or a held-out set has. Training sets can differ in theirs."""
        jobs = (done.result for done in self.outcome.jobs() if done.result)
        orders = sorted((each.get("classes", []) for each in jobs), key=lambda classes: (-len(classes), classes))
        names = [name for classes in orders for name in classes]
        held_out = (file for role, name in self.plan.sets if role != "train" for file in self.files(role, name))
        names += sorted({entry.label for entry in read_sets(held_out)})
        return {name: number for number, name in enumerate(dict.fromkeys(names))}

    def read(self, files: list[Path]) -> TestSet:
        sources = [read_sets([file]) for file in files]
        entries = [entry for source in sources for entry in source]
        documents, undivided = number_documents([entry.sentence for entry in source] for source in sources)
        targets = np.array([self.classes[entry.label] for entry in entries])
        return TestSet(files, targets, {"all": targets >= 0}, list(map(_key, entries)), documents, undivided)

    def keys(self, files: list[Path]) -> Iterable[int]:
        return map(_key, read_sets(files))

    def read_answers(self, done: Finished) -> Values:
        own = super().read_answers(done)
        answers = np.full((len(own), len(self.classes)), -np.inf)
        answers[:, [self.classes[name] for name in done.result["classes"]]] = own
        return answers
