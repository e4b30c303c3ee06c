"""Whether common nouns and verbs are singular or plural."""

from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.syntax.features import features_of, finest_tags, has_penn_tags
from treeprobe.graphs.syntax.verbs import DEFAULT_TENSES, finite_verbs, tense_values

_PENN_NOUNS = {"NN": ("Sing",), "NNS": ("Plur",)}
_IS_PLURAL: dict[tuple[str, ...], bool] = {("Sing",): False, ("Coll",): False, ("Plur",): True, ("Ptan",): True}
"""UD's Coll and Ptan are nouns that have only a singular and only a plural."""
_DEFAULT_TENSES = tense_values(DEFAULT_TENSES)

Numbers = dict[int, bool | None]
"""For each of some words, whether it is plural; None where it is not known to be singular or plural."""


def is_plural(number: tuple[str, ...]) -> bool | None:
    """From the values of UD's Number."""
    return _IS_PLURAL.get(number)


def common_nouns(sentence: Sentence) -> dict[int, tuple[str, ...]]:
    """Each common noun's values of UD's Number."""
    if has_penn_tags(sentence):
        return {word: _PENN_NOUNS[tag] for word, tag in enumerate(finest_tags(sentence)) if tag in _PENN_NOUNS}
    nouns = (word for word, tag in enumerate(sentence.upos or ()) if tag == "NOUN")
    return {word: features_of(sentence, word).get("Number", ()) for word in nouns}


def verbs_and_nouns(sentence: Sentence) -> tuple[Numbers, Numbers]:
    """The verbs of the default tenses that might agree with a noun, as far as tags can tell, and the common nouns.

    A verb's number is None if it takes a parse or the rest of the treebank to tell it.
    """
    verbs = {
        verb.position: is_plural(verb.agreement("Number"))
        for verb in finite_verbs(sentence)
        if verb.has_tense(_DEFAULT_TENSES)
        and "3" in (verb.agreement("Person") or ("3",))
        and (verb.may_be_bare_plural or any(name.startswith("Number") for name in verb.features))
    }
    return verbs, {word: is_plural(number) for word, number in common_nouns(sentence).items()}
