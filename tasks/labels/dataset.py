"""Labelled sentences packed for an encoder, with every label kept from it."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from treeprobe.graphs.corpus import Corpus
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Indices, starts
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.sentence import Constituency, Sentence
from treeprobe.graphs.treebanks.brackets import split_label
from treeprobe.graphs.trees import MissingParseError, binarise
from treeprobe.models.encoders import Encoder
from treeprobe.tasks.classification.examples import NodeTargets, SentencePacker
from treeprobe.tasks.labels.classes import NUMBER, class_of, phrase_labels
from treeprobe.tasks.labels.entries import Entry, tree_labels
from treeprobe.tasks.labels.parses import with_parses
from treeprobe.tasks.labels.settings import Settings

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
    parser: str = ""
    """The digest of the models that parsed any of the sentences."""
    hides_phrases: bool = False
    """Whether the trees' labels were kept from an encoder that reads such labels."""

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Dataset({len(self):,} sentences, {len(self.classes):,} classes)"


def node_classes(entry: Entry, numbers: Mapping[str, int], branching: str) -> list[int]:
    """For each node of the binarised tree. Binarising adds nodes without a class; a unary chain has its top one."""
    classes, tree = [class_of(label, numbers, entry) for label in phrase_labels(entry)], entry.sentence.constituency
    assert tree is not None
    count, children = tree.word_count, tree.children()
    classes[-1] = numbers[entry.label]
    for phrase in range(count, len(classes)):
        if classes[phrase] < 0 and len(children[phrase]) == 1:
            classes[phrase] = classes[children[phrase][0]]
    # With each phrase named by its number, the binarised tree says which phrase each of its nodes stands for.
    names = binarise(Constituency(tree.parents, tuple(map(str, range(count, len(classes))))), branching).labels
    return [-1 if name.startswith("@") else classes[int(name or node)] for node, name in enumerate(names)]


def _has_class_labels(sentence: Sentence, classes: Collection[str]) -> bool:
    """Whether a tree's labels could be classes and not syntax."""
    labels = set(tree_labels(sentence)[len(sentence.words) :])
    return any(label in classes or NUMBER.fullmatch(label) for label in labels)


def _roots_tell_classes(entries: Sequence[Entry]) -> bool:
    """Whether the label of a tree's root always gives its class away, though each label stands on several trees."""
    pairs = [(tree_labels(each.sentence)[-1], each.label) for each in entries if each.sentence.constituency]
    roots, labels = {root for root, _ in pairs}, {label for _, label in pairs}
    return len(labels) > 1 and 2 * len(roots) <= len(pairs) and len(set(pairs)) == len(roots)


def _must_hide_phrases(entries: Sequence[Entry], classes: Collection[str], encoder: type[Encoder]) -> bool:
    """Whether an encoder that reads phrase labels must be kept from those of these training sentences.

    One tree decides for all, since a treebank whose labels are classes can have trees that do not show it.
    """
    if not (encoder.labelled and set(encoder.graphs) - {"dependency"}):
        return False
    if any(entry.labelled_tree or _has_class_labels(entry.sentence, classes) for entry in entries):
        cause = f"the trees' labels are classes, which {encoder.__name__} is never shown"
        warnings.warn(f"{cause}; it reads every phrase as {_ANY_PHRASE}", stacklevel=3)
        return True
    if _roots_tell_classes(entries):
        cause = f"the label of each tree's root gives its class away, and {encoder.__name__} reads it"
        warnings.warn(f"{cause}; unless those labels are syntax, choose an encoder such as constituency", stacklevel=3)
    return False


def _as_input(sentence: Sentence, hidden: bool) -> Sentence:
    """The words and parses alone, with each phrase's category, or with one label for all phrases."""
    if tree := sentence.constituency:
        labels = (_ANY_PHRASE if hidden else split_label(label)[0] for label in tree.labels)
        tree = Constituency(tree.parents, tuple(labels))
    return Sentence(sentence.words, sentence.dependencies, tree)


def pack_entries(
    entries: Sequence[Entry],
    classes: tuple[str, ...],
    encoder: type[Encoder],
    settings: Settings,
    *,
    models: StrPath | None = None,
    parser: str = "",
    hides_phrases: bool = False,
    training: bool = False,
    labelled: bool = True,
) -> Dataset:
    """Unless ``labelled``, a label may be missing or unknown. All is checked before the parser's slow work.

    ``parser`` and ``hides_phrases`` are those of a run's training sentences.
    """
    numbers, nodes = {name: number for number, name in enumerate(classes)}, None
    targets = [class_of(each.label, numbers, each) if labelled else numbers.get(each.label, -1) for each in entries]
    if training and settings.node_labels:
        if not encoder.graphs or encoder.graphs[0] == "dependency":
            cause = f"the nodes of {encoder.__name__} are words and not phrases, so it cannot learn from phrases"
            raise InputError(f"{cause}; leave out --node-labels, or choose an encoder such as constituency")
        each_tree = [node_classes(entry, numbers, settings.branching) for entry in entries]
        nodes = NodeTargets(np.concatenate(each_tree), starts(list(map(len, each_tree))))

    if settings.control == "none":
        entries = with_parses(entries, encoder.graphs, models, settings.language, parser)
    parser = next((entry.parser for entry in entries if entry.parser), parser)
    hides_phrases = hides_phrases or (training and _must_hide_phrases(entries, numbers, encoder))
    packer = SentencePacker(encoder, settings)
    for entry in entries:
        hidden = hides_phrases or not encoder.labelled or _has_class_labels(entry.sentence, numbers)
        try:
            packer.add(_as_input(entry.sentence, hidden), entry.focus)
        except MissingParseError as error:
            raise entry.error(f"the sentence {error}, which the encoder needs; choose another encoder") from None
    ids, labels = [entry.id for entry in entries], [entry.label for entry in entries]
    return Dataset(packer.build(), ids, labels, classes, np.array(targets, np.int64), nodes, parser, hides_phrases)
