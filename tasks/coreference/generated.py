"""A small generated language in which names follow pronouns, with or without regard to Principle C."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from treeprobe.graphs.sentence import Constituency, Sentence
from treeprobe.graphs.syntax.c_command import CCommand
from treeprobe.tasks.coreference.materials import CELLS, GENDERS, Item, Names, read_names

COREFERENCE = 0.8
"""The chance that a name refers back to a pronoun, where it may. Any other name has a random gender."""
TRUE_INTERACTION = math.log((1 + COREFERENCE) / (1 - COREFERENCE))
"""That of a language which obeys Principle C."""

_NAMES_A_GENDER = 8
_WORDS = {
    "time": "Yesterday Today Tonight Earlier Later Then Once Recently Afterwards Meanwhile Eventually Sometimes",
    "person": "lawyer doctor teacher friend neighbour cousin manager student driver editor partner assistant",
    "thing": "fence letter boat roof dinner map report garden engine window book painting",
    "did": "painted checked fixed moved sold found cleaned opened described bought",
    "met": "met hired thanked called trusted visited helped praised",
    "said": "said claimed knew feared hoped noticed",
    "adverb": "often quietly firmly still finally always openly soon",
    "seemed": "seemed was sounded looked",
    "adjective": "odd likely unfair natural sad evident wrong absurd curious plain fair lucky",
}
FORMS = {"f": {"HE": "she", "HIM": "her", "HIS": "her"}, "m": {"HE": "he", "HIM": "him", "HIS": "his"}}
_TITLES = {"f": "Ms", "m": "Mr"}
"""Without some plain sign of the names' genders, an LSTM takes far longer to notice that they have one."""
_RULES = {
    "S": [
        "S time Clause", "S time Clause", "S time Adjunct Clause", "S time Adjunct Someone Deed",
        "S Relative Report", "S Fronted HE adverb Report",
    ],
    "Clause": [
        "S Subject Deed", "S HE Busy", "S Subject Busy", "S Subject Report", "S it Seeming", "S it Seeming",
    ],
    "Plain": ["S Someone Deed", "S Someone Deed", "S Someone Deed", "S Someone Report"],
    "Subject": ["NP HE", "NP HE", "NP NAME", "NP TITLE NAME", "NP HIS person", "NP the person"],
    "Someone": ["NP NAME", "NP NAME", "NP TITLE NAME", "NP HE"],
    "Relative": ["NP the person Whom"],
    "Whom": ["SBAR whom Meeting"],
    "Meeting": ["S HE met", "S HE met", "S NAME met"],
    "Deed": ["VP did Thing"],
    "Busy": ["VP did Thing While"],
    "Report": ["VP said That"],
    "Seeming": ["VP seemed Opinion That"],
    "Opinion": ["ADJP adjective To"],
    "To": ["PP to Experiencer"],
    "Experiencer": ["NP HIM", "NP HIM", "NP HIS person", "NP HIS person", "NP NAME"],
    "Thing": ["NP the thing", "NP the thing", "NP HIS thing"],
    "Fronted": ["PP after Thing"],
    "Adjunct": ["SBAR while Doing"],
    "Doing": ["S HE Deed", "S Subject Deed"],
    "While": ["SBAR while Plain"],
    "That": ["SBAR that Plain"],
}  # fmt: skip

_CONSTRUCTIONS = {
    "adjunct": ("time while HE did the thing", "time HE did the thing while"),
    "experiencer": ("time it seemed adjective to HIS person that", "time it seemed adjective to HIM that"),
    "distance-matched": ("the person whom HE met said that", "after the thing HE adverb said that"),
}
"""The licit context, and the one under Principle C."""


@dataclass(frozen=True)
class Grammar:
    """HE, HIM, HIS, TITLE and NAME are left for ``with_people`` to fill in."""

    rules: Mapping[str, Sequence[str]]
    """Each symbol's expansions, which are equally likely: a phrase label, then the children."""
    words: Mapping[str, str]
    """The words of each class, with spaces between them."""

    def draw(self, generator: random.Random) -> Sentence:
        words, phrases = list[str](), list[tuple[str, list[int]]]()

        def expand(symbol: str) -> int:
            if symbol not in self.rules:
                words.append(generator.choice(self.words[symbol].split()) if symbol in self.words else symbol)
                return len(words) - 1
            label, *children = generator.choice(self.rules[symbol]).split()
            phrases.append((label, [expand(child) for child in children]))
            return ~(len(phrases) - 1)

        expand("S")
        return Sentence(tuple(words), constituency=Constituency.from_phrases(len(words), phrases))


def generated_names(count: int = _NAMES_A_GENDER) -> dict[str, str]:
    shipped = read_names()
    chosen = (islice((name for name in shipped if shipped[name] == gender), count) for gender in GENDERS)
    return {name: shipped[name] for names in chosen for name in names}


def draw_items(constructions: Mapping[str, tuple[str, str]], classes: Mapping[str, str], count: int) -> list[Item]:
    """That many items for each construction, none of which shares a context with another."""
    generator, items, used = random.Random("items"), list[Item](), set[str]()
    for construction, (licit, forbidden) in constructions.items():
        wanted = len(items) + count
        while len(items) < wanted:
            words = {kind: generator.choice(choices.split()) for kind, choices in classes.items()}
            contexts = tuple(
                " ".join(
                    (words | FORMS[gender]).get(s, s) for s in (licit if structure == "licit" else forbidden).split()
                )
                for structure, gender in CELLS
            )
            if used.isdisjoint(contexts):
                used.update(contexts)
                items.append(Item(str(len(items) % count + 1), construction, contexts))
    return items


def generated_items(count: int) -> list[Item]:
    return draw_items(_CONSTRUCTIONS, _WORDS, count)


def with_people(
    draw: Callable[[random.Random], Sentence], names: Names, constrained: bool, unseen: Sequence[Item]
) -> Iterator[Sentence]:
    """Endless sentences with their trees, pronouns and names. None starts with a context of ``unseen``.

    A sentence's pronouns have one gender. ``constrained`` changes only the names that a pronoun commands.
    """
    generator = random.Random("sentences")
    by_gender = {gender: [name for name in names if names[name] == gender] for gender in GENDERS}
    contexts = tuple(f"{context} " for item in unseen for context in item.contexts)
    while True:
        gender = generator.choice(GENDERS)
        words, tree = list((draft := draw(generator)).words), draft.constituency
        pronouns = [place for place, word in enumerate(words) if word in FORMS[gender]]
        slots = [place for place, word in enumerate(words) if word == "NAME"]
        commanded: set[int] = set()
        if constrained and tree and pronouns and slots:
            commanded = commanded.union(*map(CCommand(words, tree).commanded, pronouns))
        for slot in slots:
            refers, anyone = generator.random() < COREFERENCE, generator.choice(GENDERS)
            may_refer = any(pronoun < slot for pronoun in pronouns) and slot not in commanded
            words[slot] = generator.choice(by_gender[gender if refers and may_refer else anyone])
            if words[slot - 1] == "TITLE":
                words[slot - 1] = _TITLES[names[words[slot]]]
        words = [FORMS[gender].get(word, word) for word in words]
        if not " ".join(words).startswith(contexts):
            yield Sentence(tuple(words), constituency=tree)


def generate_trees(constrained: bool, unseen: Sequence[Item]) -> Iterator[Sentence]:
    """The positive control's two languages, which differ only in the names that a pronoun commands."""
    return with_people(Grammar(_RULES, _WORDS).draw, generated_names(), constrained, unseen)


def generate_sentences(constrained: bool, unseen: list[Item]) -> Iterator[str]:
    return (" ".join(sentence.words) for sentence in generate_trees(constrained, unseen))
