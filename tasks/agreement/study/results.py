"""A study's answers, and the figures that they give."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from treeprobe.graphs.forest import Indices
from treeprobe.tasks.agreement.items import Item, read_item_files, read_items
from treeprobe.tasks.agreement.metrics import ATTRACTOR_GROUPS, Flags, attractor_groups
from treeprobe.tasks.agreement.study import jobs, uncertainty
from treeprobe.tasks.agreement.study.config import Study
from treeprobe.tasks.agreement.study.plan import Condition, Plan
from treeprobe.tasks.agreement.study.published import ENCODERS, published_accuracy
from treeprobe.tasks.agreement.study.uncertainty import Estimate, Values
from treeprobe.tasks.running.steps import Outcome

MEASURES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy"}
FEWEST_SHOWN = 20
"""Smaller groups are in the CSV files alone."""

FEWEST_JUDGED = 100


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
    undivided: bool
    """Whether a source is all one document, whose sentences then stand in for documents."""

    @classmethod
    def read(cls, files: list[Path]) -> "TestSet":
        rows, units, numbers, undivided = [], [], dict[str | tuple[str, ...], int](), False
        for file in files:
            names = []
            for item in read_items(file):
                attractors = -1 if item.attractors is None else item.attractors
                rows.append((item.plural, attractors, _object_differs(item), _sentence_key(item)))
                names.append((item.sentence.document, item.sentence.words))
            alone = len({document for document, _ in names}) == 1 < len(names)
            units += [numbers.setdefault(words if alone else document, len(numbers)) for document, words in names]
            undivided |= alone
        plural, counts, differs, keys = zip(*rows)
        groups = {"all": np.ones(len(rows), bool), **attractor_groups(np.array(counts)), "object": np.array(differs)}
        return cls(files, np.array(plural), np.array(units), groups, list(keys), undivided)

    def document_count(self) -> int:
        return int(self.documents.max()) + 1

    def count(self, group: str) -> int:
        return int(self.groups[group].sum())

    def majority(self, group: str) -> float:
        share = float(self.plural[self.groups[group]].mean())
        return max(share, 1 - share)

    def exact(self, group: str) -> str:
        """The most exact name for a group's items: all of a set may be those with three attractors."""
        same = (other for other in ATTRACTOR_GROUPS if np.array_equal(self.groups[group], self.groups[other]))
        return next(same, group)

    def counted_groups(self) -> list[str]:
        """The attractor counts that have enough items to show, if there are enough of those to show a trend."""
        counts = [group for group in ATTRACTOR_GROUPS if group != "any" and self.count(group) >= FEWEST_SHOWN]
        return counts if len(counts) > 2 else []


class Results:
    def __init__(self, study: Study, plan: Plan, outcome: Outcome):
        self.study, self.plan, self.outcome = study, plan, outcome
        self.tests = {name: TestSet.read(files) for name in study.tests if (files := self.files("test", name))}
        self.log_odds: dict[tuple[Condition, str], dict[int | None, Values]] = {}
        """For each condition and test, by seed."""
        for (condition, seed, test), step in plan.answers.items():
            if step in outcome.finished and (path := outcome.finished[step].folder / jobs.ANSWERS).exists():
                self.log_odds.setdefault((condition, test), {})[seed] = np.load(path, allow_pickle=False)

    def files(self, role: str, name: str) -> list[Path]:
        """A set's item files, or none unless all of them were made."""
        steps, finished = self.plan.sets[role, name], self.outcome.finished
        return [finished[step].folder / jobs.ITEMS for step in steps] if set(steps) <= finished.keys() else []

    @cached_property
    def paper_models(self) -> dict[str, str]:
        """For each of the paper's encoders, the first model that runs it over real parses, whatever its name."""
        found: dict[str, str] = {}
        for name, model in self.study.models().items():
            settings = self.study.settings_of(model)
            if settings.encoder in ENCODERS and settings.control == "none" and not settings.corruption:
                found.setdefault(settings.encoder, name)
        return found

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
            counts = [] if self.study.tests[test].constructed else facts.counted_groups()
            groups = [self.whole(test), *counts, self.hard(test)]
            yield from ((test, group) for group in dict.fromkeys(groups))

    def whole(self, test: str) -> str:
        return "all" if self.study.tests[test].constructed else self.tests[test].exact("all")

    def hard(self, test: str) -> str:
        """A natural test's items with attractors if there are enough to judge by, and else the whole test."""
        enough = self.tests[test].count("any") >= FEWEST_JUDGED and not self.study.tests[test].constructed
        return self.tests[test].exact("any") if enough else self.whole(test)

    def hard_columns(self) -> list[tuple[str, str]]:
        return [(test, self.hard(test)) for test in self.tests]

    def published(self, condition: Condition, test: str, group: str) -> float | None:
        """The paper's accuracy on the like items of a test that the config ties to it."""
        kind, facts = self.study.tests[test].published, self.tests[test]
        encoder = next((each for each, model in self.paper_models.items() if model == condition.model), "")
        if kind == "constructed" and group == "all":
            return published_accuracy(encoder, condition.size, kind)
        # Its figure for any attractors pools the sets with one to four.
        if kind == "attractors" and (facts.exact(group) != "any" or all(map(facts.count, "1234"))):
            return published_accuracy(encoder, condition.size, facts.exact(group))
        return None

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
            found = uncertainty.difference(scores[0] - scores[1], classes, facts.documents[chosen])
        else:
            found = uncertainty.accuracy(scores[0], classes, facts.documents[chosen])
        if condition.model in self.study.baselines or len(scores[0]) == len(self.study.seeds):
            return found
        # One surviving seed would give the narrowest interval of all.
        found = found if len(scores[0]) > 1 else Estimate(found.value)
        return replace(found, note=f"{len(scores[0])} of {len(self.study.seeds)} seeds")


def column_name(test: str, group: str) -> str:
    names = {"all": "", "object": ": object of the other number", "1": ": 1 attractor", "any": ": any attractors"}
    return test + (names[group] if group in names else f": {ATTRACTOR_GROUPS[group]} attractors")
