"""Which words are present-tense verbs or common nouns, and whether each is singular or plural."""

from treeprobe.graphs.sentence import Sentence

_PENN_VERBS = {"VBZ": False, "VBP": True}
_PENN_NOUNS = {"NN": False, "NNS": True}
_OTHER_PENN_VERBS = ("VB", "VBD", "VBG", "VBN", "MD")
_NUMBERS = {"Number=Sing": False, "Number=Plur": True}
_FINITE_PRESENT = {"VerbForm=Fin", "Tense=Pres", "Person=3"}

Numbers = dict[int, bool | None]
"""For each of some words, whether it is plural; None where its number is not marked."""


def _number(features: str) -> bool | None:
    return next((_NUMBERS[feature] for feature in features.split("|") if feature in _NUMBERS), None)


def verbs_and_nouns(sentence: Sentence) -> tuple[Numbers, Numbers]:
    """Penn tags decide only in a sentence with VBZ or VBP: other tag sets use NN for plurals too."""
    blank = ("_",) * len(sentence.words)
    tags, features = sentence.xpos or sentence.upos or blank, sentence.features or blank
    verbs: Numbers = {word: _PENN_VERBS[tag] for word, tag in enumerate(tags) if tag in _PENN_VERBS}
    if verbs:
        return verbs, {word: _PENN_NOUNS[tag] for word, tag in enumerate(tags) if tag in _PENN_NOUNS}
    verbs = {
        word: _number(text)
        for word, text in enumerate(features)
        if "Tense=Pres" in text and _FINITE_PRESENT.issubset(text.split("|")) and tags[word] not in _OTHER_PENN_VERBS
    }
    return verbs, {word: _number(features[word]) for word, tag in enumerate(sentence.upos or ()) if tag == "NOUN"}
