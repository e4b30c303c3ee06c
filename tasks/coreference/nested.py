"""A generated language with nested clauses, whose evidence fits c-command and a rule about word order equally well.

A construction joins two clauses as OPENER A SEPARATOR B, and the subject of A commands nothing in B. Wherever a name
follows the pronoun in training, it is licit just if a separator stands between them. The held-out contexts have both an
opener and a separator there, and only the order of those two tells whether the pronoun's clause has ended.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from treeprobe.graphs.sentence import Sentence
from treeprobe.tasks.coreference.generated import Grammar, draw_items, generated_names, with_people
from treeprobe.tasks.coreference.materials import Item


@dataclass(frozen=True)
class Construction:
    opener: str
    separator: str
    rule: str
    trained: bool
    """Whether a name ever follows a pronoun once this construction has begun."""


CONSTRUCTIONS = {
    "adjunct": Construction("while", ",", "S While , S", trained=True),
    "noun complement": Construction("news", "shows", "S News Shows", trained=True),
    "conditional": Construction("if", "then", "S If then S", trained=False),
    "clausal subject": Construction("how", "suggests", "S How Suggests", trained=False),
    "coordination": Construction("either", "or", "S either S or S", trained=False),
}
_TRAINED, _HELD_OUT = ([name for name, each in CONSTRUCTIONS.items() if each.trained == t] for t in (True, False))
GROUPS = {
    "trained": _TRAINED,
    "new nesting": [f"nested {name}" for name in _TRAINED],
    "new construction": _HELD_OUT,
    "both new": [f"nested {name}" for name in _HELD_OUT],
}
"""The items' constructions, by what training says about them."""

_JOINING = [each.rule for each in CONSTRUCTIONS.values() for _ in range(3 if each.trained else 1)]
_RULES = {
    "S": [*["S subject left", "S subject lost Keys"] * 8, *["S subject Report"] * 9, *_JOINING],
    "Report": ["VP said S"], "While": ["SBAR while S"], "If": ["SBAR if S"], "How": ["SBAR how S"],
    "News": ["NP news S"], "Shows": ["VP shows S"], "Suggests": ["VP suggests S"], "Keys": ["NP HIS keys"],
}  # fmt: skip
"""No phrase has a single child, since each phrase costs an RNNG two actions. The possessive commands no name, and has
the subject pronoun's gender wherever it stands: without it, small models take far longer to notice gender at all."""
_WORDS = {"said": "said claimed knew feared hoped", "left": "left slept waited laughed won", "they": "they we you I"}
_SUBJECTS = " ".join(["HE"] * 8 + ["NAME"] * 4 + [_WORDS["they"]])
_LENGTHS = range(6, 19)
_NAMES_A_GENDER = 4


def nested_names() -> dict[str, str]:
    return generated_names(_NAMES_A_GENDER)


def nested_items(count: int) -> list[Item]:
    """An item's contexts have the same start, end, and distance from the pronoun; nested ones have the same words."""
    plain, nested = {}, {}
    for name, each in CONSTRUCTIONS.items():
        opener, clause, end = each.opener, f"they left {each.separator}", "they2 said2"
        start = f"{opener} HE said"
        plain[name] = f"{opener} HE left {each.separator} {end}", f"{start} {opener} {end}"
        nested[f"nested {name}"] = f"{start} {clause} {opener} {end}", f"{start} {opener} {clause} {end}"
    return draw_items(plain | nested, _WORDS | {"they2": _WORDS["they"], "said2": _WORDS["said"]}, count)


def _is_withheld(before: Sequence[str]) -> bool:
    """Whether no name may follow these words. That ignores their order after the pronoun, so it hints at no tree."""
    between, constructions = set(before[before.index("HE") :]), CONSTRUCTIONS.values()
    if any(each.opener in before for each in constructions if not each.trained):
        return True
    opens = any(each.opener in between for each in constructions)
    return opens and any(each.separator in between for each in constructions)


def nested_trees(unseen: Sequence[Item]) -> Iterator[Sentence]:
    """Endless sentences with at most one *he* or *she*, none of which starts with a context of ``unseen``."""
    grammar = Grammar(_RULES, _WORDS | {"subject": _SUBJECTS})

    def draw(generator: random.Random) -> Sentence:
        while len((draft := grammar.draw(generator)).words) not in _LENGTHS:
            pass
        words = list[str]()
        for word in draft.words:
            if word in ("HE", "NAME") and "HE" in words:
                words.append(generator.choice(_WORDS["they"].split()) if _is_withheld(words) else "NAME")
            else:
                words.append("the" if word == "HIS" and "HE" not in words else word)
        return replace(draft, words=tuple(words))

    return with_people(draw, nested_names(), True, unseen)
