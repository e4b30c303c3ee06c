"""Sentences in which a verb's number cannot be seen, so that no parse can depend on it.

The verb becomes its lemma. With Penn tags it is tagged as a past tense, which is finite and takes any subject.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.syntax.numbers import verbs_and_nouns
from treeprobe.graphs.text.parser import Parser
from treeprobe.graphs.text.passages import Passage

_PENN_PRESENT = ("VBZ", "VBP")
_IRREGULAR = {
    **dict.fromkeys(("am", "is", "are", "'m", "'re", "ai"), "be"), **dict.fromkeys(("has", "'ve"), "have"),
    "aches": "ache", "caches": "cache", "focuses": "focus", "biases": "bias", "quizzes": "quiz",
}  # fmt: skip


@dataclass(frozen=True)
class VerbPassage(Passage):
    """A tokenised English sentence, one of whose words is known to be a present-tense verb."""

    verb: int = 0
    plural: bool = False

    @classmethod
    def of(cls, words: tuple[str, ...], verb: int, plural: bool, line: int = 1) -> "VerbPassage":
        return cls(" ".join(words), line, words=words, verb=verb, plural=plural)


def _put(column: tuple[str, ...] | None, values: dict[int, str]) -> tuple[str, ...] | None:
    return column and tuple(values.get(word, value) for word, value in enumerate(column))


def _as_verbs(upos: tuple[str, ...] | None, verbs: Collection[int]) -> tuple[str, ...] | None:
    return _put(upos, {verb: "VERB" for verb in verbs if upos and upos[verb] != "AUX"})


def with_known_verb(tagged: Sentence, passage: VerbPassage) -> Sentence:
    """The tagger's answer, corrected where it did not take the verb for what it is."""
    verb, tag = passage.verb, _PENN_PRESENT[passage.plural]
    if tagged.xpos and tagged.xpos[verb] == tag:
        return tagged
    features = f"Mood=Ind|Number={'Plur' if passage.plural else 'Sing'}|Person=3|Tense=Pres|VerbForm=Fin"
    return replace(
        tagged,
        upos=_as_verbs(tagged.upos, [verb]),
        xpos=_put(tagged.xpos, {verb: tag}),
        features=_put(tagged.features, {verb: features}),
    )


def present_verbs(tagged: Sentence) -> list[int]:
    """The verbs that could become agreement items."""
    return list(verbs_and_nouns(tagged)[0])


def is_singular_form(verb: str) -> bool:
    """Of English verbs, those in -s, but for pass, focus and bias."""
    return re.search(r"([^sua]|^ha|^wa)s$", verb) is not None


def singulars(plural: str) -> set[str]:
    """What the singular of this English verb could be."""
    irregular = {"are": "is", "have": "has", "were": "was", "'re": "'s", "'ve": "'s"}
    verb, negation = re.sub("n't$", "", plural), "n't" * plural.endswith("n't")
    regular = {f"{verb}s", f"{verb}es", f"{verb}{verb[-1:]}es", re.sub("y$", "ies", verb)} - {verb}
    return {form + negation for form in ({irregular[verb]} if verb in irregular else regular)}


def _stand_in(sentence: Sentence, verb: int) -> str:
    """In English the plural is the base form, and a lemmatiser that is asked for both may give two answers."""
    word, tag = sentence.words[verb].lower().replace("\u2019", "'"), sentence.xpos and sentence.xpos[verb]
    lemma = (sentence.lemmas or sentence.words)[verb].lower()
    if tag not in _PENN_PRESENT:
        return lemma
    if word in _IRREGULAR or word == "'s":
        return _IRREGULAR.get(word, "have" if lemma == "have" else "be")
    if not is_singular_form(word):
        return word
    return re.sub(r"(?<=ss|ch|sh|zz|.x|.o)es$|s$", "", re.sub(r"(?<=..)ies$", "y", word)) or word


def neutralise(parser: Parser, sentences: Sequence[Sentence], verbs: Sequence[Collection[int]]) -> list[Sentence]:
    """What the parsers may see of lemmatised sentences.

    Every word is tagged afresh, since a tagger that saw the verb's number may have passed it on to other words.
    """
    changed = [place for place, hidden in enumerate(verbs) if hidden]
    stand_ins = [{verb: _stand_in(sentences[place], verb) for verb in verbs[place]} for place in changed]
    plain = [Sentence(_put(sentences[place].words, words) or ()) for place, words in zip(changed, stand_ins)]
    neutral = list(sentences)
    for place, words, fresh in zip(changed, stand_ins, parser.lemmatise(parser.tag(plain))):
        tags = sentences[place].xpos
        penn = [verb for verb in words if tags and tags[verb] in _PENN_PRESENT]
        neutral[place] = replace(
            fresh,
            lemmas=_put(fresh.lemmas, words),
            upos=_as_verbs(fresh.upos, words),
            xpos=_put(fresh.xpos, dict.fromkeys(penn, "VBD")),
            features=_put(
                fresh.features, dict.fromkeys(words, f"Mood=Ind|Tense={'Past' if penn else 'Pres'}|VerbForm=Fin")
            ),
        )
    return neutral
