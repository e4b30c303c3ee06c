"""Labelled sentences packed for an encoder, with every label kept from it."""

import re
import unicodedata
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from treeprobe.graphs.corpus import Corpus
from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.forest import Indices, starts
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.sentence import Constituency, Sentence
from treeprobe.graphs.treebanks.brackets import split_label
from treeprobe.graphs.trees import MissingParseError, binarise
from treeprobe.models.encoders import Encoder
from treeprobe.tasks.classification.examples import NodeTargets, SentencePacker
from treeprobe.tasks.labels.entries import Entry, tree_labels
from treeprobe.tasks.labels.parses import with_parses
from treeprobe.tasks.labels.settings import Settings

MAX_CLASSES = 10_000

_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_MISSING = re.compile(r"n/?a|nan|null|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_ANY_PHRASE = "X"


@dataclass(frozen=True, repr=False)
class Dataset:
    """An entry for each sentence. Only ``corpus`` reaches an encoder."""

    corpus: Corpus
    ids: list[str]
    labels: list[str]
    """Empty for a sentence that has none."""
    classes: tuple[str, ...]
    targets: Indices
    """Each label's place in ``classes``, or -1."""
    nodes: NodeTargets | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Dataset({len(self):,} sentences, {len(self.classes):,} classes)"


def _doubts(labels: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The labels that look like slips, each with the reason."""
    spellings: dict[str, str] = {}
    words = [label for label in labels if not _NUMBER.fullmatch(label)]
    for label in labels:
        other = spellings.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip(".,;"), label)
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
        for label in (entry.label, *(_phrase_labels(entry) if node_labels else ())):
            found.setdefault(label, entry)
        if len(found) > MAX_CLASSES:
            raise entry.error(f"there are over {MAX_CLASSES:,} distinct labels; check --label-column")
    found.pop("", None)
    if len(found) == 1:
        cause = f"all {len(entries):,} sentences have the label {quote(entries[0].label)}"
        raise entries[0].error(f"{cause}, and training needs two classes; add sentences of another class")
    for label, doubt in _doubts(list(found)):
        message = f"the label {quote(label)} {doubt}, and counts as a class of its own; check that it is meant to"
        warnings.warn(str(found[label].error(message)), stacklevel=2)
    return tuple(sorted(found, key=float) if all(map(_NUMBER.fullmatch, found)) else sorted(found))


def _phrase_labels(entry: Entry) -> list[str]:
    """For each word and then each phrase."""
    if entry.sentence.constituency is None:
        raise entry.error("the sentence has no tree to take --node-labels from; give labelled trees, or leave that out")
    labels = tree_labels(entry.sentence)
    if labels[-1] not in ("", entry.label):
        cause = f"the tree's root has the label {quote(labels[-1])}, and the sentence {quote(entry.label)}"
        raise entry.error(f"{cause}; --node-labels needs trees that are labelled with the classes")
    return labels


def _class_of(label: str, numbers: Mapping[str, int], entry: Entry) -> int:
    if label and label not in numbers:
        cause = f"the label {quote(label)} never occurred in training, whose classes are {quote(list(numbers), 200)}"
        raise entry.error(f"{cause}; correct it, or train with sentences of that class")
    return numbers.get(label, -1)


def node_classes(entry: Entry, numbers: Mapping[str, int], branching: str) -> list[int]:
    """For each node of the binarised tree. Binarising adds nodes without a class; a unary chain has its top one."""
    classes, tree = [_class_of(label, numbers, entry) for label in _phrase_labels(entry)], entry.sentence.constituency
    assert tree is not None
    count, children = tree.word_count, tree.children()
    classes[-1] = numbers[entry.label]
    for phrase in range(count, len(classes)):
        if classes[phrase] < 0 and len(children[phrase]) == 1:
            classes[phrase] = classes[children[phrase][0]]
    # With each phrase named by its number, the binarised tree says which phrase each of its nodes stands for.
    names = binarise(Constituency(tree.parents, tuple(map(str, range(count, len(classes))))), branching).labels
    return [-1 if name.startswith("@") else classes[int(name or node)] for node, name in enumerate(names)]


def _holds_targets(entry: Entry, classes: Collection[str]) -> bool:
    """Whether a tree's labels are, or could be, classes and not syntax."""
    if entry.sentence.constituency is None:
        return False
    if entry.labelled_tree:
        return True
    labels = set(tree_labels(entry.sentence)[len(entry.sentence.words) :])
    return any(label in classes or _NUMBER.fullmatch(label) for label in labels)


def _as_input(sentence: Sentence, holds_targets: bool) -> Sentence:
    """The words and parses alone, with each phrase's category, or with one label for all phrases."""
    if tree := sentence.constituency:
        labels = (_ANY_PHRASE if holds_targets else split_label(label)[0] for label in tree.labels)
        tree = Constituency(tree.parents, tuple(labels))
    return Sentence(sentence.words, sentence.dependencies, tree)


def pack_entries(
    entries: Sequence[Entry],
    classes: tuple[str, ...],
    encoder: type[Encoder],
    settings: Settings,
    *,
    models: StrPath | None = None,
    training: bool = False,
    labelled: bool = True,
) -> Dataset:
    """Unless ``labelled``, a label may be missing or unknown. All is checked before the parser's slow work."""
    numbers, nodes = {name: number for number, name in enumerate(classes)}, None
    targets = [_class_of(each.label, numbers, each) if labelled else numbers.get(each.label, -1) for each in entries]
    if training and settings.node_labels:
        if not encoder.graphs or encoder.graphs[0] == "dependency":
            cause = f"the nodes of {encoder.__name__} are words and not phrases, so it cannot learn from phrases"
            raise InputError(f"{cause}; leave out --node-labels, or choose an encoder such as constituency")
        each_tree = [node_classes(entry, numbers, settings.branching) for entry in entries]
        nodes = NodeTargets(np.concatenate(each_tree), starts(list(map(len, each_tree))))

    hidden = [_holds_targets(entry, numbers) for entry in entries]
    if training and any(hidden) and encoder.labelled and set(encoder.graphs) - {"dependency"}:
        cause = f"the trees' labels are classes, which {encoder.__name__} is never shown"
        warnings.warn(f"{cause}; it reads every phrase as {_ANY_PHRASE}", stacklevel=2)
    entries = [replace(entry, sentence=_as_input(entry.sentence, hide)) for entry, hide in zip(entries, hidden)]
    if settings.control == "none":
        entries = with_parses(entries, encoder.graphs, models, settings.language)
    packer = SentencePacker(encoder, settings)
    for entry in entries:
        try:
            packer.add(entry.sentence, entry.focus)
        except MissingParseError as error:
            raise entry.error(f"the sentence {error}, which the encoder needs; choose another encoder") from None
    ids, labels = [entry.id for entry in entries], [entry.label for entry in entries]
    return Dataset(packer.build(), ids, labels, classes, np.array(targets, np.int64), nodes)
