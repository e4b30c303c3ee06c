"""A study's answers, and the estimates that they give."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.forest import Indices
from treeprobe.graphs.sentence import Sentence
from treeprobe.tasks.classification.metrics import Classes, Flags
from treeprobe.tasks.classification.study import uncertainty
from treeprobe.tasks.classification.study.grid import Candidate
from treeprobe.tasks.classification.study.jobs import ANSWERS, ITEMS, Trained
from treeprobe.tasks.classification.study.plan import Condition, Plan
from treeprobe.tasks.classification.study.uncertainty import Estimate, Values
from treeprobe.tasks.running.steps import Finished, Outcome

MEASURE_NAMES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "macro_f1": "Macro-F1"}
_FEW_DOCUMENTS = 10

Column = tuple[str, str]
"""A test, and a group of its items."""


def number_documents(sources: Iterable[Iterable[Sentence]]) -> tuple[Indices, bool]:
    """Each sentence's document, and whether a source is all one document, whose sentences then count as documents."""
    units, numbers, undivided = [], dict[str | tuple[str, ...], int](), False
    for source in sources:
        names = [(sentence.document, sentence.words) for sentence in source]
        alone = len({document for document, _ in names}) == 1 < len(names)
        units += [numbers.setdefault(words if alone else document, len(numbers)) for document, words in names]
        undivided |= alone
    return np.array(units), undivided


@dataclass(frozen=True)
class TestSet:
    """What is known of each item of a test."""

    files: list[Path]
    targets: Classes
    groups: dict[str, Flags]
    """Under "all", and the task's own keys."""
    keys: list[int]
    """Equal for items with the same words."""
    documents: Indices
    undivided: bool

    def document_count(self) -> int:
        return int(self.documents.max()) + 1

    def count(self, group: str) -> int:
        return int(self.groups[group].sum())

    def correct(self, answers: Values) -> Flags:
        """``answers`` has each item's log-odds of the second of two classes, or its row of scores for every class."""
        correct: Flags = (answers > 0 if answers.ndim == 1 else answers.argmax(1)) == self.targets
        return correct

    def _credit(self, answers: Sequence[Values], group: str, measure: str) -> Values:
        """[seeds, items], whose mean is the measure. That of balanced accuracy is a mean of the classes' means."""
        chosen = self.groups[group]
        if measure == "macro_f1":
            return np.array([uncertainty.f1_credit(self.targets[chosen], each[chosen].argmax(1)) for each in answers])
        return np.array([self.correct(each)[chosen] for each in answers], np.float64)

    def estimate(
        self, answers: Sequence[Values], group: str, measure: str, less: Sequence[Values] | None = None
    ) -> Estimate | None:
        """The score of each seed's answers, or their lead over those of another model with the same seeds."""
        chosen, balanced = self.groups[group], measure == "balanced_accuracy"
        classes = (self.targets[chosen] * balanced).astype(np.int64)
        if not answers or not chosen.any() or (balanced and len(np.unique(classes)) < 2):
            return None
        credit = self._credit(answers, group, measure)
        if less is None:
            return uncertainty.accuracy(credit, classes, self.documents[chosen])
        return uncertainty.difference(credit - self._credit(less, group, measure), classes, self.documents[chosen])


class Results(ABC):
    """A task says how its items are read, and may say which groups of them its report shows."""

    group_key = "group"
    """The name of the groups' column in CSV files."""
    listed_groups: tuple[str, ...] = ("all",)
    expects_documents = True
    """Whether a test that marks no documents deserves a warning."""

    def __init__(self, plan: Plan, outcome: Outcome):
        self.study, self.plan, self.outcome = plan.study, plan, outcome
        self.measures = {measure: MEASURE_NAMES[measure] for measure in plan.study.measures}
        self.tests = {name: self.read(files) for name in plan.study.tests if (files := self.files("test", name))}
        self.log_odds: dict[tuple[Condition, str], dict[int | None, Values]] = {}
        """For each condition and test, by seed."""
        for (condition, seed, test), step in plan.answers.items():
            if step in outcome.finished and (path := outcome.finished[step].folder / ANSWERS).exists():
                answers = self.read_answers(outcome.finished[step])
                self.log_odds.setdefault((condition, test), {})[seed] = answers
                if len(places := np.argwhere(np.isnan(answers))):  # the first release stored such answers
                    cause = f"has NaN as the answer to item {places[0, 0] + 1:,} of the test {quote(test)}"
                    raise InputError(f"{cause}; delete the file, and repeat the command", path)

    def read_answers(self, done: Finished) -> Values:
        answers: Values = np.load(done.folder / ANSWERS, allow_pickle=False)
        return answers

    def files(self, role: str, name: str) -> list[Path]:
        """A set's item files, or none unless all of them were made."""
        steps, finished = self.plan.sets[role, name], self.outcome.finished
        return [finished[step].folder / ITEMS for step in steps] if set(steps) <= finished.keys() else []

    def runs(self, condition: Condition) -> list[Trained]:
        """Those of a model's runs that finished, in the order of their seeds."""
        steps = (self.plan.runs[condition, seed] for seed in self.study.seeds)
        return [self.outcome.finished[step].result for step in steps if step in self.outcome.finished]

    def chosen(self, condition: Condition) -> Candidate | None:
        """The recipe that a model's runs have, or None if a failure left its grid undecided."""
        candidates = self.plan.searches[condition._replace(size=0)].candidates
        place = self.outcome.taken.get(self.plan.runs[condition, self.study.seeds[0]])
        return candidates[0] if len(candidates) == 1 else None if place is None else candidates[place]

    @abstractmethod
    def read(self, files: list[Path]) -> TestSet: ...

    @abstractmethod
    def keys(self, files: list[Path]) -> Iterable[int]:
        """Those that ``read`` would give."""

    def whole(self, test: str) -> str:
        """The name of the group of all a test's items."""
        return "all"

    def hard(self, test: str) -> str:
        """The group by which models are judged."""
        return self.whole(test)

    def hard_columns(self) -> list[Column]:
        return [(test, self.hard(test)) for test in self.tests]

    def columns(self) -> list[Column]:
        """What the tables show."""
        return self.hard_columns()

    def column_name(self, test: str, group: str) -> str:
        return test if group == "all" else f"{test}: {group}"

    def published(self, condition: Condition, test: str, group: str) -> float | None:
        """The accuracy that a paper reports for the like model and items."""
        return None

    def majority(self, test: str, group: str, measure: str = "accuracy") -> float:
        """The score of always giving the commonest answer."""
        facts = self.tests[test]
        counts = np.bincount(facts.targets[facts.groups[group]])
        later, classes = counts[1:] / facts.count(group), int(np.count_nonzero(counts))
        share = float(max([1 - later.sum(), *later]))
        if measure == "macro_f1":
            return 2 * share / (1 + share) / classes
        return share if measure == "accuracy" else 1 / max(2, classes)

    @cached_property
    def overlaps(self) -> dict[tuple[str, str], int]:
        """For each training set and test: how many test items have the words of a training or validation item."""
        counts: dict[tuple[str, str], int] = {}
        for name in self.study.training:
            seen = set(self.keys(self.files("train", name) + self.files("valid", name)))
            counts |= {(name, test): sum(key in seen for key in facts.keys) for test, facts in self.tests.items()}
        return counts

    def estimate(
        self, condition: Condition, test: str, group: str, measure: str = "accuracy", less: Condition | None = None
    ) -> Estimate | None:
        """A condition's score, or with ``less`` its lead over another. None where there are no answers to give it."""
        answers = [self.log_odds.get((each, test), {}) for each in (condition, less) if each]
        seeds = [seed for seed in answers[0] if seed in answers[-1]]
        own, *rival = ([each[seed] for seed in seeds] for each in answers)
        found = self.tests[test].estimate(own, group, measure, *rival)
        if found is None or condition.model in self.study.baselines or len(seeds) == len(self.study.seeds):
            return found
        # One surviving seed would give the narrowest interval of all.
        found = found if len(seeds) > 1 else Estimate(found.value)
        return replace(found, note=f"{len(seeds)} of {len(self.study.seeds)} seeds")

    def caveats(self) -> Iterator[str]:
        """What a reader must know before trusting the figures."""
        if len(self.study.seeds) == 1:
            yield "There is one seed, so the intervals and tests leave out the chance in training."
        for test, facts in self.tests.items():
            if facts.undivided and self.expects_documents:
                yield f"A source of {test} marks no documents, so the intervals treat its sentences as independent."
            if facts.document_count() < _FEW_DOCUMENTS:
                yield f"{test} has only {facts.document_count()} documents, which makes its intervals wide."
            if (repeats := len(facts.keys) - len(set(facts.keys))) > len(facts.keys) / 50:
                effect = "which makes its intervals too narrow"
                yield f"{repeats:,} items of {test} repeat another of its items, {effect}."
        for (training, test), count in self.overlaps.items():
            if count > self.tests[test].count("all") / 100:
                yield f"{count:,} items of the test {test} repeat a training or validation sentence of {training}."
