"""Text as it is typed: accents in either Unicode form, curly quotation marks, and one string in place of a list."""

import unicodedata
from collections.abc import Iterable

Texts = str | Iterable[str]
"""One string or several."""

_STRAIGHT = str.maketrans("\u201c\u201d\u201e\u2018\u2019\u201a", "\"\"\"'''")


def as_texts(texts: Texts) -> list[str]:
    """One string is one text, and not a list of its characters."""
    return [texts] if isinstance(texts, str) else list(texts)


def composed(text: str) -> str:
    """Text in Unicode's NFC, where a letter and its accent are one character."""
    return unicodedata.normalize("NFC", text)


def straightened(text: str) -> str:
    """Text with straight quotation marks and apostrophes for curly ones."""
    return text.translate(_STRAIGHT)
