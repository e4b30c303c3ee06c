"""A study's answers, and the figures that they give."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from treeprobe.graphs.forest import Indices
from treeprobe.tasks.agreement.items import Item, read_item_files
from treeprobe.tasks.agreement.metrics import ATTRACTOR_GROUPS, Flags, attractor_groups
from treeprobe.tasks.agreement.study import cells, uncertainty
from treeprobe.tasks.agreement.study.config import Study
from treeprobe.tasks.agreement.study.plan import Condition, Plan
from treeprobe.tasks.agreement.study.uncertainty import Estimate, Values
from treeprobe.tasks.studies.steps import Outcome

MEASURES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy"}
FEWEST_SHOWN = 20
"""Smaller groups are in the CSV files alone."""


def _sentence_key(item: Item) -> int:
    return hash(tuple(word.lower() for word in item.masked_words()))


def _object_differs(item: Item) -> bool:
    parse, others = item.sentence.dependencies, item.singular_nouns if item.plural else item.plural_nouns
    if parse is None or parse.relations is None:
        return False
    return any(parse.heads[noun] == item.verb and parse.relations[noun] == "obj" for noun in others or ())


@dataclass(frozen=True)
class TestSet:
    """What is known of each item of a test."""

    files: list[Path]
    plural: Flags
    documents: Indices
    groups: dict[str, Flags]
    """Under "all", each attractor group's key, and "object" (the verb's object has the other number)."""
    keys: list[int]
    one_document: bool
    """If so, its sentences stand in for documents."""

    @classmethod
    def read(cls, files: list[Path]) -> "TestSet":
        rows = [
            (item.plural, -1 if item.attractors is None else item.attractors, _object_differs(item),
             item.sentence.document, " ".join(item.sentence.words), _sentence_key(item))
            for item in read_item_files(files)
        ]  # fmt: skip
        plural, attractors, differs, documents, sentences, keys = zip(*rows)
        groups = {
            "all": np.ones(len(rows), bool),
            **attractor_groups(np.array(attractors)),
            "object": np.array(differs),
        }
        alone, numbers = len(set(documents)) == 1, dict[str, int]()
        units = np.array([numbers.setdefault(name, len(numbers)) for name in (sentences if alone else documents)])
        return cls(files, np.array(plural), units, groups, list(keys), alone)

    def count(self, group: str) -> int:
        return int(self.groups[group].sum())

    def majority(self, group: str) -> float:
        share = float(self.plural[self.groups[group]].mean())
        return max(share, 1 - share)

    def shown_groups(self) -> list[str]:
        """The groups worth a column. Of two with the same items, the more exact name stays."""
        kept: list[str] = []
        for group in (*ATTRACTOR_GROUPS, "all"):
            repeats = any(np.array_equal(self.groups[group], self.groups[other]) for other in kept)
            if not repeats and (self.count(group) >= FEWEST_SHOWN or group == "all"):
                kept.append(group)
        return sorted(kept, key=lambda group: group != "all")


class Results:
    def __init__(self, study: Study, plan: Plan, outcome: Outcome):
        self.study, self.plan, self.outcome = study, plan, outcome
        self.tests = {name: TestSet.read(files) for name in study.tests if (files := self.files("test", name))}
        self.log_odds: dict[tuple[Condition, str], dict[int | None, Values]] = {}
        """For each condition and test, by seed."""
        for (condition, seed, test), step in plan.answers.items():
            if step in outcome.finished and (path := outcome.finished[step].folder / cells.ANSWERS).exists():
                self.log_odds.setdefault((condition, test), {})[seed] = np.load(path, allow_pickle=False)

    def files(self, role: str, name: str) -> list[Path]:
        """A set's item files, or none unless all of them were made."""
        steps, finished = self.plan.sets[role, name], self.outcome.finished
        return [finished[step].folder / cells.ITEMS for step in steps] if set(steps) <= finished.keys() else []

    @cached_property
    def overlaps(self) -> dict[tuple[str, str], int]:
        """For each training set and test: how many test items have the words of a training or validation item."""
        counts: dict[tuple[str, str], int] = {}
        for name in self.study.training:
            seen = set(map(_sentence_key, read_item_files(self.files("train", name) + self.files("valid", name))))
            counts |= {(name, test): sum(key in seen for key in facts.keys) for test, facts in self.tests.items()}
        return counts

    def columns(self) -> Iterator[tuple[str, str]]:
        """Each test and group that the tables show. Constructed sentences are taken as a whole, as in the paper."""
        for test, facts in self.tests.items():
            for group in ["all"] if self.study.tests[test].constructed else facts.shown_groups():
                yield test, group

    def hard_columns(self, fewest: int = FEWEST_SHOWN) -> Iterator[tuple[str, str]]:
        """Each natural test's items with attractors, and each constructed test."""
        for test, facts in self.tests.items():
            group = "all" if self.study.tests[test].constructed else "any"
            if facts.count(group) >= fewest:
                yield test, group

    def _scores(self, conditions: list[Condition], test: str, group: str) -> list[Values]:
        """For each condition, [seeds, items] of ones and zeros, over the seeds that all of them finished."""
        answers = [self.log_odds.get((condition, test), {}) for condition in conditions]
        seeds = [seed for seed in answers[0] if all(seed in other for other in answers)]
        chosen, plural = self.tests[test].groups[group], self.tests[test].plural
        return [np.array([((each[seed] > 0) == plural)[chosen] for seed in seeds], np.float64) for each in answers]

    def estimate(
        self, condition: Condition, test: str, group: str, measure: str = "accuracy", less: Condition | None = None
    ) -> Estimate | None:
        """A condition's score, or with ``less`` its lead over another. None where there are no answers to give it."""
        facts, scores = self.tests[test], self._scores([condition, less] if less else [condition], test, group)
        chosen = facts.groups[group]
        classes = (facts.plural[chosen] * (measure != "accuracy")).astype(np.int64)
        if not scores[0].size or (measure != "accuracy" and not 0 < classes.sum() < len(classes)):
            return None
        if less:
            return uncertainty.difference(scores[0] - scores[1], classes, facts.documents[chosen])
        return uncertainty.accuracy(scores[0], classes, facts.documents[chosen])


def column_name(test: str, group: str) -> str:
    names = {"all": "", "object": ": object of the other number", "1": ": 1 attractor", "any": ": any attractors"}
    return test + (names[group] if group in names else f": {ATTRACTOR_GROUPS[group]} attractors")
