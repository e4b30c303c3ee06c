"""Pronouns and the names after them, and whether the one commands the other."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from treeprobe.graphs.errors import InputError, unknown_name
from treeprobe.graphs.sentence import Constituency
from treeprobe.graphs.syntax.c_command import CCommand, check_relation
from treeprobe.graphs.text.spelling import as_texts
from treeprobe.tasks.coreference.materials import PRONOUNS, Names
from treeprobe.tasks.coreference.persons import is_person

PAPER_PRONOUNS = ("he", "she")

_FORMS = {form: pronoun for pronoun in PRONOUNS for form in (pronoun, pronoun.capitalize())}
"""HE and HIS are more often abbreviations."""


@dataclass(frozen=True)
class Pair:
    pronoun: str
    name: str
    commands: bool
    match: bool
    """The two have one gender."""
    person: bool
    """False where the name seems to be a place's, a thing's or an ordinary word."""
    bound: bool
    """This pronoun, or any other in the sentence, commands the name."""
    pronoun_place: int
    name_place: int
    """Positions among the sentence's words, from 0."""

    @property
    def gender(self) -> str:
        """The pronoun's."""
        return PRONOUNS[self.pronoun.lower()]


@dataclass(frozen=True)
class Search:
    """Which pairs are looked for."""

    names: Names
    pronouns: Sequence[str] = field(default_factory=lambda: tuple(PRONOUNS))
    relation: str = "extended"

    def __post_init__(self) -> None:
        check_relation(self.relation)
        object.__setattr__(self, "pronouns", tuple(as_texts(self.pronouns)))
        if unknown := [pronoun for pronoun in self.pronouns if pronoun not in PRONOUNS]:
            raise InputError(unknown_name("pronoun", unknown[0], PRONOUNS))

    @cached_property
    def _genders(self) -> Names:
        """The names with decomposed accents too, since a text that is rewritten keeps its own spelling."""
        return {**{unicodedata.normalize("NFD", name): gender for name, gender in self.names.items()}, **self.names}

    def has_pair(self, words: Sequence[str]) -> bool:
        first = next((place for place, word in enumerate(words) if _FORMS.get(word) in self.pronouns), len(words))
        return any(word in self._genders for word in words[first + 1 :])

    def _places(self, words: Sequence[str]) -> list[tuple[int, int]]:
        """Each pronoun's position with that of each later name, in the order of the names."""
        pronouns = [place for place, word in enumerate(words) if _FORMS.get(word) in self.pronouns]
        names = [place for place, word in enumerate(words) if word in self._genders]
        return [(pronoun, name) for name in names for pronoun in pronouns if pronoun < name]

    def pairs(self, words: Sequence[str], tree: Constituency) -> list[Pair]:
        if not self.has_pair(words):
            return []
        relation = CCommand(words, tree, self.relation)
        commanded = {place: relation.commanded(place) for place, word in enumerate(words) if word in _FORMS}
        bound = set[int]().union(*commanded.values())
        return [
            Pair(
                words[pronoun], words[name], name in commanded[pronoun],
                PRONOUNS[_FORMS[words[pronoun]]] == self._genders[words[name]], is_person(words, name), name in bound,
                pronoun, name,
            )
            for pronoun, name in self._places(words)
        ]  # fmt: skip


def nearest_pairs(pairs: Sequence[Pair]) -> list[Pair]:
    """Each name once, with the last pronoun before it."""
    return list({pair.name_place: pair for pair in pairs}.values())
