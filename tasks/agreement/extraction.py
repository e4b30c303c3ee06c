"""Agreement items from a treebank: one for each present-tense verb that a noun before it governs."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.syntax.numbers import Numbers, verbs_and_nouns
from treeprobe.graphs.syntax.subjects import Subject, find_subjects
from treeprobe.graphs.treebanks.stanford import to_ud as in_ud_shape
from treeprobe.graphs.treebanks.treebank import read_treebank
from treeprobe.tasks.agreement.items import Item, write_items


@dataclass(frozen=True)
class Written:
    """How many items a file received, and how many candidates were left out for each reason."""

    items: int
    skipped: dict[str, int]


def _item(sentence: Sentence, verb: int, plural: bool | None, subject: Subject | None, nouns: Numbers) -> Item | str:
    """The verb's item, or the reason why it has none."""
    if subject is None:
        return "no subject"
    if subject.position not in nouns:
        return "subject is not a common noun"
    if subject.position > verb:
        return "subject follows the verb"
    if subject.coordinated:
        return "subject is coordinated"
    if plural is None or nouns[subject.position] is None:
        return "number is not marked"
    if nouns[subject.position] != plural:
        return "subject and verb differ in number"
    between = [number for word, number in nouns.items() if subject.position < word < verb]
    attractors = between.count(not plural)
    return Item(
        f"{sentence.document}/{sentence.id}/{verb + 1}",
        sentence,
        verb,
        plural,
        subject.position,
        attractors,
        attractors == len(between),
        tuple(word for word, number in nouns.items() if number is False),
        tuple(word for word, number in nouns.items() if number),
    )


def extract_items(sentences: Iterable[Sentence], skipped: Counter[str] | None = None) -> Iterator[Item]:
    """Stream the sentences' items. Each present-tense verb that gives none is counted in ``skipped``."""
    for sentence in sentences:
        verbs, nouns = verbs_and_nouns(sentence)
        if not verbs:
            continue
        for (verb, plural), subject in zip(verbs.items(), find_subjects(sentence, list(verbs))):
            outcome = _item(sentence, verb, plural, subject, nouns)
            if isinstance(outcome, Item):
                yield outcome
            elif skipped is not None:
                skipped[outcome] += 1


def extract(
    out: StrPath,
    *,
    conllu: StrPath | None = None,
    trees: StrPath | None = None,
    to_ud: bool = False,
    overwrite: bool = False,
) -> Written:
    """Write a treebank's items to a file. ``to_ud`` gives Stanford-style dependencies UD's shape."""
    skipped: Counter[str] = Counter()
    seen: Counter[str] = Counter()

    def distinct(item: Item) -> Item:
        seen[item.id] += 1  # joined files often repeat their sentence ids
        return item if seen[item.id] == 1 else item.renamed(f"{item.id}#{seen[item.id]}", item.sentence.document)

    items = extract_items(read_treebank(conllu, trees), skipped)
    if to_ud:
        items = (replace(item, sentence=in_ud_shape(item.sentence)) for item in items)
    count = write_items(map(distinct, items), out, overwrite)
    if not count and not skipped:
        cause = "no word is tagged VBZ or VBP, or has VerbForm=Fin, Tense=Pres and Person=3"
        warnings.warn(f"there are no items because {cause}", stacklevel=2)
    return Written(count, dict(skipped.most_common()))
