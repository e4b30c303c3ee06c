"""Which words are finite verbs, and what each marks: its tense, and the person and number of what it agrees with."""

from collections.abc import Iterable
from dataclasses import dataclass

from treeprobe.graphs.errors import InputError, unknown_name
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.syntax.features import Features, features_of, finest_tags, has_penn_tags

TENSES = {
    "present": "Pres",
    "past": "Past",
    "future": "Fut",
    "imperfect": "Imp",
    "pluperfect": "Pqp",
    "unmarked": "unmarked",
    "all": "all",
}
"""The names that a user may choose from, each with its value of UD's Tense if it has one."""

DEFAULT_TENSES = ("present", "unmarked")
"""Some treebanks give no verb a tense, and would otherwise have no verb chosen."""

_PENN_FORMS: dict[str, Features] = {
    "VBZ": {"Tense": ("Pres",), "Number": ("Sing",)},
    "VBP": {"Tense": ("Pres",), "Number": ("Plur",)},
    "VBD": {"Tense": ("Past",)},
}
_PENN_PAST_NUMBERS = {"was": ("Sing",), "were": ("Plur",)}
_PENN_WITHOUT_NUMBER = ("MD", "VB", "VBG", "VBN")


def tense_values(names: str | Iterable[str]) -> frozenset[str]:
    """The values of tenses given by name or by UD's value, in any letter case. Commas may separate several."""
    known = {spelling.lower(): value for name, value in TENSES.items() for spelling in (name, value)}
    given = (names if isinstance(names, str) else ",".join(names)).replace(",", " ").split()
    if not given:
        raise InputError(f"no tense is chosen; choose from {', '.join(TENSES)}")
    for name in given:
        if name.lower() not in known:
            raise InputError(unknown_name("tense", name, TENSES))
    return frozenset(known[name.lower()] for name in given)


@dataclass(frozen=True)
class Verb:
    position: int
    features: Features
    may_be_bare_plural: bool = False
    """Whether it is a present indicative without a number, as the English plural is in some treebanks."""

    def has_tense(self, values: frozenset[str]) -> bool:
        return "all" in values or not values.isdisjoint(self.features.get("Tense", ("unmarked",)))

    def agreement(self, name: str, layer: str = "") -> tuple[str, ...]:
        """Its Person, Number or Gender. Each argument that it agrees with may have a layer: ``Number[erg]``."""
        features = self.features
        return features.get(f"{name}[{layer}]") or features.get(f"{name}[subj]") or features.get(name, ())


def _penn_verb(sentence: Sentence, word: int, tag: str) -> Verb:
    """Features are ignored, since English treebanks copy the subject's number even to a verb that does not show it."""
    number = _PENN_PAST_NUMBERS.get(sentence.words[word].lower()) if tag == "VBD" else None
    return Verb(word, {**_PENN_FORMS[tag], "Number": number} if number else _PENN_FORMS[tag])


def _stands_for_finite_verb(sentence: Sentence, participle: int) -> bool:
    """Whether it has a subject and no auxiliary, as the Hebrew present does."""
    parse = sentence.dependencies
    arcs = zip(parse.heads, parse.relations) if parse and parse.relations else ()
    below = {relation.partition(":")[0] for head, relation in arcs if head == participle}
    return "nsubj" in below and "aux" not in below


def _is_finite(sentence: Sentence, word: int, tag: str, features: Features) -> bool:
    form = features.get("VerbForm", ())
    if "Fin" in form or (tag == "MD" and not form):
        return True
    if not sentence.upos or sentence.upos[word] not in ("VERB", "AUX"):
        return False
    has_person = any(name.startswith("Person") and name != "Person[psor]" for name in features)
    if not form:
        return has_person or "Tense" in features
    return "Part" in form and has_person and _stands_for_finite_verb(sentence, word)


def _verb_by_features(word: int, tag: str, features: Features, penn: bool) -> Verb:
    if penn or tag in _PENN_WITHOUT_NUMBER:  # an English modal, imperative or subjunctive
        return Verb(word, {name: values for name, values in features.items() if name != "Number"})
    bare = not any(name.startswith(("Number", "Connegative")) for name in features)
    indicative = "Ind" in features.get("Mood", ("Ind",))
    return Verb(word, features, bare and indicative and "Pres" in features.get("Tense", ()))


def finite_verbs(sentence: Sentence) -> list[Verb]:
    """By their Penn tags if the sentence has those, and otherwise by their UD features."""
    penn, verbs = has_penn_tags(sentence), []
    for word, tag in enumerate(finest_tags(sentence)):
        if tag in _PENN_FORMS:
            verbs.append(_penn_verb(sentence, word, tag))
        elif _is_finite(sentence, word, tag, features := features_of(sentence, word)):
            verbs.append(_verb_by_features(word, tag, features, penn))
    return verbs
