"""Which sentences are worth the parsers' time."""

from collections.abc import Callable
from dataclasses import dataclass

from treeprobe.graphs.errors import require_known
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.syntax.numbers import verbs_and_nouns


def _anything(_: object) -> bool:
    return True


@dataclass(frozen=True)
class Selection:
    """Tests that a sentence must pass, each made as early as it can be.

    A resumed run knows a selection by its ``name`` alone, so the name must change when the tests do.
    """

    name: str
    text: Callable[[str], bool] = _anything
    """Sees a whole passage, before it is tokenised."""
    words: Callable[[tuple[str, ...]], bool] = _anything
    tags: Callable[[Sentence], bool] = _anything
    """Sees words, UPOS, XPOS and features."""


def could_agree(tagged: Sentence) -> bool:
    """Whether a verb of the default tenses follows a common noun that may have its number, as in every item."""
    verbs, nouns = verbs_and_nouns(tagged)
    first = {plural: word for word, plural in reversed(nouns.items()) if plural is not None}
    return any(
        noun < verb and plural in (number, None) for verb, plural in verbs.items() for number, noun in first.items()
    )


EVERYTHING = Selection("all")
AGREEMENT = Selection("agreement", tags=could_agree)
"""Selects the sentences whose tags show that they could give an agreement item."""


def find_selection(name: str) -> Selection:
    known = {selection.name: selection for selection in (EVERYTHING, AGREEMENT)}
    require_known("selection", name, known)
    return known[name]
