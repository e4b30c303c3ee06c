"""How an agreement study's items are read and grouped, and which of the paper's figures go with them."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from treeprobe.graphs.sentence import Sentence
from treeprobe.models.encoders import PAPER_ENCODERS
from treeprobe.tasks.agreement.items import Item, read_item_files, read_items
from treeprobe.tasks.agreement.metrics import ATTRACTOR_GROUPS, attractor_groups
from treeprobe.tasks.agreement.study.config import Study
from treeprobe.tasks.classification.study import results
from treeprobe.tasks.classification.study.plan import Condition
from treeprobe.tasks.classification.study.results import Column, TestSet, number_documents

FEWEST_SHOWN = 20
"""Smaller groups are in the CSV files alone."""

FEWEST_JUDGED = 100


_PUBLISHED = {
    0: {
        "0": (96.4, 95.5, 97.3, 97.2),
        "any": (70.8, 91.4, 90.2, 87.0),
        "1": (74.6, 91.9, 91.3, 88.7),
        "2": (59.7, 89.7, 87.1, 82.0),
        "3": (48.4, 87.6, 83.7, 77.0),
        "4": (41.0, 87.0, 80.8, 73.1),
        "constructed": (96.0, 73.8, 97.6, 97.3),
    },
    500: {
        "0": (88.8, 94.9, 98.1, 97.2),
        "any": (77.1, 90.1, 91.9, 91.5),
        "1": (76.6, 90.8, 93.2, 92.8),
        "2": (78.5, 87.9, 88.1, 87.6),
        "3": (80.1, 85.2, 83.5, 83.3),
        "4": (81.1, 85.9, 78.4, 79.4),
        "constructed": (95.3, 75.8, 99.7, 99.8),
    },
}
"""Tables 2 and 3 of Lepori, Linzen and McCoy (2020), by augmentation size: accuracy in percent for each of the
``PAPER_ENCODERS``, as the mean of three seeds."""


def published_accuracy(encoder: str, size: int, row: str) -> float | None:
    """As a fraction, where the paper has one."""
    if encoder not in PAPER_ENCODERS or row not in _PUBLISHED.get(size, ()):
        return None
    return round(_PUBLISHED[size][row][PAPER_ENCODERS.index(encoder)] / 100, 3)


def _sentence_key(item: Item) -> int:
    return hash(tuple(word.lower() for word in item.masked_words()))


def _object_differs(item: Item) -> bool:
    parse, others = item.sentence.dependencies, item.singular_nouns if item.plural else item.plural_nouns
    if parse is None or parse.relations is None:
        return False
    return any(parse.heads[noun] == item.verb and parse.relations[noun] == "obj" for noun in others or ())


class Results(results.Results):
    study: Study
    group_key, listed_groups = "attractors", ("all", *ATTRACTOR_GROUPS)

    def read(self, files: list[Path]) -> TestSet:
        rows = []

        def sentences(file: Path) -> Iterator[Sentence]:
            for item in read_items(file):
                attractors = -1 if item.attractors is None else item.attractors
                rows.append((item.plural, attractors, _object_differs(item), _sentence_key(item)))
                yield item.sentence

        documents, undivided = number_documents(map(sentences, files))
        plural, counts, differs, keys = zip(*rows)
        groups = {"all": np.ones(len(rows), bool), **attractor_groups(np.array(counts)), "object": np.array(differs)}
        return TestSet(files, np.array(plural), groups, list(keys), documents, undivided)

    def keys(self, files: list[Path]) -> Iterable[int]:
        return map(_sentence_key, read_item_files(files))

    @cached_property
    def paper_models(self) -> dict[str, str]:
        """For each of the paper's encoders, the first model that runs it over real parses, whatever its name."""
        found: dict[str, str] = {}
        for name, model in self.study.models().items():
            recipes = [candidate.settings for candidate in self.study.candidates(model)]
            encoder = recipes[0].encoder
            alike = all((each.encoder, each.control, each.corruption) == (encoder, "none", 0) for each in recipes)
            if encoder in PAPER_ENCODERS and alike:
                found.setdefault(encoder, name)
        return found

    def _exact(self, test: str, group: str) -> str:
        """The most exact name for a group's items: all of a set may be those with three attractors."""
        groups = self.tests[test].groups
        return next((other for other in ATTRACTOR_GROUPS if np.array_equal(groups[group], groups[other])), group)

    def counted(self, test: str) -> list[str]:
        """The attractor counts that have enough items to show a trend. Constructed sentences are taken as a whole."""
        counts = [group for group in "01234" if self.tests[test].count(group) >= FEWEST_SHOWN]
        return counts if len(counts) > 2 and not self.study.tests[test].constructed else []

    def whole(self, test: str) -> str:
        return "all" if self.study.tests[test].constructed else self._exact(test, "all")

    def hard(self, test: str) -> str:
        """A natural test's items with attractors if there are enough to judge by, and else the whole test."""
        enough = self.tests[test].count("any") >= FEWEST_JUDGED and not self.study.tests[test].constructed
        return self._exact(test, "any") if enough else self.whole(test)

    def columns(self) -> list[Column]:
        shown = {test: [self.whole(test), *self.counted(test), self.hard(test)] for test in self.tests}
        return [(test, group) for test, groups in shown.items() for group in dict.fromkeys(groups)]

    def column_name(self, test: str, group: str) -> str:
        names = {"all": "", "object": ": object of the other number", "1": ": 1 attractor", "any": ": any attractors"}
        return test + (names[group] if group in names else f": {ATTRACTOR_GROUPS[group]} attractors")

    def published(self, condition: Condition, test: str, group: str) -> float | None:
        """The paper's accuracy on the like items of a test that the config ties to it."""
        kind, exact = self.study.tests[test].published, self._exact(test, group)
        encoder = next((each for each, model in self.paper_models.items() if model == condition.model), "")
        if kind == "constructed" and group == "all":
            return published_accuracy(encoder, condition.size, kind)
        # Its figure for any attractors pools the sets with one to four.
        if kind == "attractors" and (exact != "any" or all(map(self.tests[test].count, "1234"))):
            return published_accuracy(encoder, condition.size, exact)
        return None
