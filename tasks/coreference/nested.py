"""The generated language with nested clauses, in which only some constructions hold evidence for Principle C."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from treeprobe.graphs.sentence import Sentence
from treeprobe.tasks.coreference.generated import Grammar, draw_items, generated_names, with_people
from treeprobe.tasks.coreference.materials import Item


@dataclass(frozen=True)
class Construction:
    """Joins two clauses, A and B, so that the subject of A commands nothing in B."""

    opener: str
    separator: str
    """The words before A, and those between A and B."""
    rule: str
    trained: bool


CONSTRUCTIONS = {
    "adjunct": Construction("while", ",", "S While , B", trained=True),
    "noun complement": Construction("news", "shows", "S News Shows", trained=True),
    "conditional": Construction("if", "then", "S If then B", trained=False),
    "clausal subject": Construction("how", "suggests", "S How Suggests", trained=False),
    "coordination": Construction("either", "or", "S either A or B", trained=False),
}
HELD_OUT_SHARE = 0.3
"""This share of the sentences has a held-out construction, and no name after a pronoun."""

_PARTS = {
    "While": "SBAR while A", "If": "SBAR if A", "How": "SBAR how A", "News": "NP news A", "Shows": "VP shows B",
    "Suggests": "VP suggests B", "Report": "VP said B",
}  # fmt: skip
"""No phrase has a single child, since each phrase costs an RNNG two actions."""
_WORDS = {"said": "said claimed knew", "left": "left slept", "they": "they we"}
_SUBJECTS = "HE HE HE NAME NAME NAME NAME NAME NAME they we"
_DEPTH, _LENGTHS = 5, range(8, 19)
_NAMES_A_GENDER = 2


def _grammar(constructions: Sequence[Construction]) -> Grammar:
    """A sentence joins two clauses, and a clause is simple, reports a clause, or joins two.

    Each depth has its own symbols, so that nesting ends.
    """
    joining = [each.rule for each in constructions]
    clauses = ["S subject left", "S subject Report"] * 2 * len(joining) + joining
    rules = {}
    for depth in range(_DEPTH + 1):
        names = {part: f"{part}{depth}" for part in _PARTS} | dict.fromkeys("AB", f"S{depth + 1}")
        level = {f"S{depth}": clauses if depth < _DEPTH else clauses[:1]} if depth else {"S": joining}
        level |= {names[part]: [rule] for part, rule in _PARTS.items()}
        for symbol, expansions in level.items():
            rules[symbol] = [" ".join(names.get(child, child) for child in rule.split()) for rule in expansions]
    return Grammar(rules, _WORDS | {"subject": _SUBJECTS})


def nested_names() -> dict[str, str]:
    return generated_names(_NAMES_A_GENDER)


def nested_items(count: int) -> list[Item]:
    """Items whose two contexts differ only in where the construction's second opener stands.

    So they have the same words, the same start up to the pronoun's verb, the same distance, and the same last words.
    """
    contexts = {}
    for name, each in CONSTRUCTIONS.items():
        start, clause, end = f"{each.opener} HE said", f"they left {each.separator}", "they2 said2"
        contexts[name] = f"{start} {clause} {each.opener} {end}", f"{start} {each.opener} {clause} {end}"
    return draw_items(contexts, _WORDS | {"they2": _WORDS["they"], "said2": _WORDS["said"]}, count)


def nested_trees(unseen: Sequence[Item]) -> Iterator[Sentence]:
    """Endless sentences that obey Principle C, none of which starts with a context of ``unseen``."""
    whole, trained = (_grammar([c for c in CONSTRUCTIONS.values() if c.trained or all_]) for all_ in (True, False))
    held_out = {each.opener for each in CONSTRUCTIONS.values() if not each.trained}

    def draw(generator: random.Random) -> Sentence:
        without_evidence = generator.random() < HELD_OUT_SHARE
        while True:
            draft = (whole if without_evidence else trained).draw(generator)
            if len(draft.words) in _LENGTHS and held_out.isdisjoint(draft.words) != without_evidence:
                break
        if not without_evidence or "HE" not in draft.words:
            return draft
        first = draft.words.index("HE")
        later = (generator.choice(_WORDS["they"].split()) if word == "NAME" else word for word in draft.words[first:])
        return replace(draft, words=(*draft.words[:first], *later))

    return with_people(draw, nested_names(), True, unseen)
