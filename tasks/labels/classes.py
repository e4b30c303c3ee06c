"""The classes that training sentences have, with a warning for each label that looks like a slip."""

import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence

from treeprobe.graphs.errors import quote
from treeprobe.tasks.labels.entries import Entry, tree_labels

MAX_CLASSES = 10_000
NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")

_MISSING = re.compile(r"n/?a|nan|null|<na>|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_MANY_CLASSES = 20


def _meaning(label: str) -> str | float:
    """What labels share if they differ only in case, spacing, unseen characters or the spelling of a number."""
    seen = (char for char in unicodedata.normalize("NFKC", label) if unicodedata.category(char) not in ("Cf", "Zs"))
    text = "".join(seen).casefold().rstrip(".,;")
    number = text.replace("\u2212", "-").replace(",", ".")
    return float(number) if NUMBER.fullmatch(number) else text


def _doubts(labels: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The labels that look like slips, each with the reason."""
    spellings: dict[str | float, str] = {}
    words = [label for label in labels if not NUMBER.fullmatch(label)]
    for label in labels:
        other = spellings.setdefault(_meaning(label), label)
        if other != label:
            yield label, f"is nearly {quote(other)}"
        elif _MISSING.fullmatch(label):
            yield label, "looks like a missing value"
        elif words == [label] and len(labels) > 2:
            yield label, "is the only one that is no number"


def find_classes(entries: Sequence[Entry], node_labels: bool) -> tuple[str, ...]:
    """The labels that occur, sorted as numbers if all are numbers."""
    found: dict[str, Entry] = {}
    for entry in entries:
        for label in (entry.label, *(phrase_labels(entry) if node_labels else ())):
            found.setdefault(label, entry)
        if len(found) > MAX_CLASSES:
            raise entry.error(f"there are over {MAX_CLASSES:,} distinct labels; check --label-column")
    found.pop("", None)
    if len(found) == 1:
        cause = f"all {len(entries):,} sentences have the label {quote(entries[0].label)}"
        raise entries[0].error(f"{cause}, and training needs two classes; add sentences of another class")
    if len(found) > max(_MANY_CLASSES, len(entries) / 2):
        cause = f"{len(entries):,} sentences have {len(found):,} distinct labels, and each is a class of its own"
        warnings.warn(f"{cause}; check --label-column, and put scores into a few bins", stacklevel=2)
    for label, doubt in _doubts(list(found)):
        message = f"the label {quote(label)} {doubt}, and counts as a class of its own; check that it is meant to"
        warnings.warn(str(found[label].error(message)), stacklevel=2)
    return tuple(sorted(found, key=float) if all(map(NUMBER.fullmatch, found)) else sorted(found))


def phrase_labels(entry: Entry) -> list[str]:
    """For each word and then each phrase."""
    if entry.sentence.constituency is None:
        raise entry.error("the sentence has no tree to take --node-labels from; give labelled trees, or leave that out")
    labels = tree_labels(entry.sentence)
    if labels[-1] not in ("", entry.label):
        cause = f"the tree's root has the label {quote(labels[-1])}, and the sentence {quote(entry.label)}"
        raise entry.error(f"{cause}; --node-labels needs trees that are labelled with the classes")
    return labels


def class_of(label: str, numbers: Mapping[str, int], entry: Entry) -> int:
    """The number of a label's class, or -1 for no label."""
    if label and label not in numbers:
        cause = f"the label {quote(label)} never occurred in training, whose classes are {quote(list(numbers), 200)}"
        raise entry.error(f"{cause}; correct it, or train with sentences of that class")
    return numbers.get(label, -1)
