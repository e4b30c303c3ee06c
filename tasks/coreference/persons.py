"""Whether a listed name stands for a person in its sentence, judged from the words around it."""

from collections.abc import Sequence
from itertools import takewhile

from treeprobe.tasks.coreference.materials import doubtful_names

_THINGS = frozenset(
    """
    Arbor Gospel Heights Hurricane Springs
    Abbey Academy Act Airport Avenue Award Awards Bay Beach Boulevard Bridge Building Canal Cape Castle Cathedral Center
    Centre Chapel Church City College Company Corporation County Creek Cup Day Falls Festival Fort Foundation Gallery
    Gardens HMS Harbor Harbour Hospital Hotel House Institute Island Islands Lake Library Medal Memorial Mount Mountains
    Museum Palace Port Prize River Road Saint San Santa School Show Society Square St Stadium State Station Street
    Theater Theatre Town Trophy USS University Valley
    """.split()  # noqa: SIM905
)
_TITLES = frozenset(
    "Aunt Captain Dame Dr Duchess Emperor Empress General King Lady Lord Miss Mr Mrs Ms President Prince Princess "  # noqa: SIM905
    "Pope Professor Queen Sir Tsar Uncle".split()
)


def _capitalised(words: Sequence[str]) -> list[str]:
    """The run of capitalised words that these open with."""
    return list(takewhile(lambda word: word[:1].isupper() and word != "I", words))


def is_person(words: Sequence[str], place: int) -> bool:
    """False for St. John, Victoria Station, the Elizabeth, Elton John, John 3:16, Jean-Paul, and Florence alone.

    A name that is also a place or a word counts only after a title or before a surname.
    """
    left, right = list(reversed(words[max(0, place - 5) : place])), list(words[place + 1 : place + 6])
    if left[:1] == ["."] and left[1:2] and left[1] in _TITLES | _THINGS:
        del left[0]
    before, after = _capitalised([word.removesuffix(".") for word in left]), _capitalised(right)
    owned = _capitalised(right[1:]) if right[:1] == ["'s"] else []
    if not _THINGS.isdisjoint([*before, *after, *owned]) or (left and left[0].lower() == "the"):
        return False
    if any(side[:1] in (["-"], ["'"]) and _capitalised(side[1:2]) for side in (left, right)):
        return False
    if before and not after and place > 1 and _TITLES.isdisjoint(before):  # a surname
        return False
    if any(side and not side[0].isprintable() for side in (left, right)):  # part of a word with a soft hyphen
        return False
    if right and right[0][0].isdigit() and ":" in "".join(right[:2]):
        return False
    if {"place", "word"}.isdisjoint(doubtful_names().get(words[place], ())):
        return True
    return bool(after) or not _TITLES.isdisjoint(before)
