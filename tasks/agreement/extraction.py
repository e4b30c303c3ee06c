"""Agreement items from a treebank: one for each finite verb that agrees in number with a noun before it."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.syntax.features import Features, features_of
from treeprobe.graphs.syntax.numbers import common_nouns, is_plural
from treeprobe.graphs.syntax.subjects import NoSubject, Subject, find_subjects
from treeprobe.graphs.syntax.verbs import DEFAULT_TENSES, Verb, finite_verbs, tense_values
from treeprobe.graphs.treebanks.stanford import to_ud as in_ud_shape
from treeprobe.graphs.treebanks.treebank import read_treebank
from treeprobe.tasks.agreement.items import Item, write_items

RULES_VERSION = 3
"""Raised whenever a treebank may give other items than before, so that studies extract theirs again."""

_SAMPLE = 5_000
"""How many finite verbs are read before deciding how the treebank marks plural verbs, and which cases agree."""
_PRESENT = tense_values("present")
_OTHER_TENSE = "tense is not chosen"


@dataclass(frozen=True)
class Written:
    """How many items a file received, and how many candidates were left out for each reason."""

    items: int
    skipped: dict[str, int]


@dataclass(frozen=True)
class _Clause:
    sentence: Sentence
    verb: Verb
    subject: Subject | NoSubject
    nouns: dict[int, tuple[str, ...]]
    """The number of each of the sentence's common nouns."""

    @property
    def form(self) -> str:
        return self.sentence.words[self.verb.position].lower()

    @property
    def relation(self) -> str:
        parse = self.sentence.dependencies
        return parse.relations[self.verb.position] if parse and parse.relations else ""

    @property
    def subject_number(self) -> tuple[str, ...]:
        return self.nouns.get(self.subject.position, ()) if isinstance(self.subject, Subject) else ()

    @property
    def subject_features(self) -> Features:
        return features_of(self.sentence, self.subject.position) if isinstance(self.subject, Subject) else {}

    @property
    def subject_cases(self) -> tuple[str, ...]:
        return self.subject_features.get("Case", ("Nom",))


def _clauses(sentences: Iterable[Sentence]) -> Iterator[_Clause]:
    for sentence in sentences:
        if verbs := finite_verbs(sentence):
            nouns = common_nouns(sentence)
            for verb, subject in zip(verbs, find_subjects(sentence, [verb.position for verb in verbs])):
                yield _Clause(sentence, verb, subject, nouns)


class _BarePlurals:
    """Whether a present verb without a number is plural, as in English, or just does not agree, as in Swedish.

    It is plural if most singular nouns take a marked verb, and most plural nouns take a bare one.
    """

    def __init__(self, sample: Sequence[_Clause]):
        lean = {False: 0, True: 0}  # for singular and for plural subjects: bare verbs, less marked ones
        self._by_form: Counter[str] = Counter()  # for a bare form: plural subjects, less singular ones
        for clause in sample:
            plural, bare = is_plural(clause.subject_number), clause.verb.may_be_bare_plural
            if plural is not None and bare:
                lean[plural] += 1
                self._by_form[clause.form] += 1 if plural else -1
            elif plural is not None and clause.verb.has_tense(_PRESENT) and clause.verb.agreement("Number"):
                lean[plural] -= 1
        self._in_use = lean[False] < 0 < lean[True]

    def __contains__(self, clause: _Clause) -> bool:
        """A form that mostly has singular subjects, such as "can", is no plural."""
        return self._in_use and clause.verb.may_be_bare_plural and self._by_form[clause.form] >= 0


def _agreeing_cases(sample: Sequence[_Clause]) -> frozenset[str]:
    """The cases of the subjects that control their verbs.

    An accusative does after an Arabic complementiser, but leaves an Icelandic verb singular. It counts if its plurals
    take a plural verb at least three times, and at least half as often as nominative plurals do.
    """
    subjects, agreeing = Counter[str](), Counter[str]()
    for clause in sample:
        plural_verb = is_plural(clause.verb.agreement("Number"))
        if is_plural(clause.subject_number) and plural_verb is not None:
            subjects.update(clause.subject_cases)
            if plural_verb:
                agreeing.update(clause.subject_cases)
    share = {case: agreeing[case] / count for case, count in subjects.items()}
    if agreeing["Acc"] >= 3 and share["Acc"] >= share.get("Nom", 1) / 2:
        return frozenset(["Nom", "Abs", "Acc"])
    return frozenset(["Nom", "Abs"])


def _agreement_layer(clause: _Clause, cases: frozenset[str]) -> str | None:
    """Which of the verb's layers of features agrees with the subject: "" for the plain ones, or None for none."""
    for layer in map(str.lower, clause.subject_cases):
        if f"Number[{layer}]" in clause.verb.features:
            return layer
    return "" if cases.intersection(clause.subject_cases) or "Number[subj]" in clause.verb.features else None


def _has_rival_head(clause: _Clause, subject: int) -> bool:
    """Whether a later noun of its compound has its case too. Some treebanks hang a compound from its first word."""
    parse, cases = clause.sentence.dependencies, clause.subject_features.get("Case")
    if not (cases and parse and parse.relations):
        return False
    parts = (noun for noun in clause.nouns if parse.heads[noun] == subject and parse.relations[noun] == "compound")
    return any(part > subject and features_of(clause.sentence, part).get("Case") == cases for part in parts)


def _gender_fault(clause: _Clause, layer: str) -> str | None:
    """A verb of another gender agrees with something other than what the treebank marks on its subject."""
    of_subject, of_verb = clause.subject_features.get("Gender"), clause.verb.agreement("Gender", layer)
    differ = of_subject and of_verb and set(of_subject).isdisjoint(of_verb)
    return "subject and verb differ in gender" if differ else None


def _number_fault(of_subject: tuple[str, ...], of_verb: tuple[str, ...]) -> str | None:
    if ("Dual",) in (of_subject, of_verb):
        return "number is dual"
    if len(of_subject) != 1 or len(of_verb) != 1:
        return "number is not marked"
    if is_plural(of_subject) is None or is_plural(of_verb) is None:
        return "number is neither singular nor plural"
    return "subject and verb differ in number" if is_plural(of_subject) != is_plural(of_verb) else None


def _outcome(clause: _Clause, tenses: frozenset[str], bare_plurals: _BarePlurals, cases: frozenset[str]) -> Item | str:
    """The verb's item, or the first reason why it has none."""
    verb, subject = clause.verb, clause.subject
    if not verb.has_tense(tenses):
        return _OTHER_TENSE
    if clause.relation == "aux:q":  # it is given the clause's features, but its form does not show them
        return "verb is a question particle"
    if isinstance(subject, NoSubject):
        return subject.value
    if subject.position not in clause.nouns:
        return "subject is not a common noun"
    if subject.position > verb.position:
        return "subject follows the verb"
    if subject.coordinated:
        return "subject is coordinated"
    if _has_rival_head(clause, subject.position):
        return "subject is a compound with two possible heads"
    if (layer := _agreement_layer(clause, cases)) is None:
        return "subject's case does not control the verb"
    if "3" not in (verb.agreement("Person", layer) or ("3",)):
        return "verb is not in the third person"
    number = ("Plur",) if clause in bare_plurals else verb.agreement("Number", layer)
    fault = _number_fault(clause.subject_number, number) or _gender_fault(clause, layer)
    return fault or _item(clause, subject.position, bool(is_plural(number)))


def _item(clause: _Clause, subject: int, plural: bool) -> Item:
    sentence, verb = clause.sentence, clause.verb.position
    nouns = {word: is_plural(number) for word, number in clause.nouns.items()}
    between = [number for word, number in nouns.items() if subject < word < verb]
    attractors = between.count(not plural)
    return Item(
        f"{sentence.document}/{sentence.id}/{verb + 1}",
        sentence,
        verb,
        plural,
        subject,
        attractors,
        attractors == len(between),
        tuple(word for word, number in nouns.items() if number is False),
        tuple(word for word, number in nouns.items() if number),
    )


def extract_items(
    sentences: Iterable[Sentence], skipped: Counter[str] | None = None, *, tenses: str | Iterable[str] = DEFAULT_TENSES
) -> Iterator[Item]:
    """Stream the items of one treebank's sentences. Each finite verb that gives none is counted in ``skipped``."""
    chosen, clauses = tense_values(tenses), _clauses(sentences)
    sample = list(islice(clauses, _SAMPLE))
    bare_plurals, cases = _BarePlurals(sample), _agreeing_cases(sample)
    for clause in chain(sample, clauses):
        outcome = _outcome(clause, chosen, bare_plurals, cases)
        if isinstance(outcome, Item):
            yield outcome
        elif skipped is not None:
            skipped[outcome] += 1


def _doubt(labels: Counter[str], skipped: Counter[str]) -> str | None:
    """What a user should know before relying on these items."""
    if len(labels) == 1:
        advice = "check the skips, and how the treebank marks number"
        return f"every item is {next(iter(labels))}, so these items alone cannot test agreement; {advice}"
    if not labels and not skipped:
        return "there are no items because no word is a finite verb by its Penn tag or its UD features"
    if not labels and skipped[_OTHER_TENSE]:
        return "there are no items in the chosen tenses; try --tense all"
    return None


def extract(
    out: StrPath,
    *,
    conllu: StrPath | None = None,
    trees: StrPath | None = None,
    tenses: str | Iterable[str] = DEFAULT_TENSES,
    to_ud: bool = False,
    overwrite: bool = False,
) -> Written:
    """Write a treebank's items to a file. ``to_ud`` gives Stanford-style dependencies UD's shape.

    ``tenses`` are any of present, past, future, imperfect, pluperfect, unmarked (a verb without a tense) and all.
    """
    skipped: Counter[str] = Counter()
    seen: Counter[str] = Counter()
    labels: Counter[str] = Counter()

    def distinct(item: Item) -> Item:
        labels[item.label] += 1
        seen[item.id] += 1  # joined files often repeat their sentence ids
        return item if seen[item.id] == 1 else item.renamed(f"{item.id}#{seen[item.id]}", item.sentence.document)

    items = extract_items(read_treebank(conllu, trees), skipped, tenses=tenses)
    if to_ud:
        items = (replace(item, sentence=in_ud_shape(item.sentence)) for item in items)
    count = write_items(map(distinct, items), out, overwrite)
    if doubt := _doubt(labels, skipped):
        warnings.warn(doubt, stacklevel=2)
    return Written(count, dict(skipped.most_common()))
