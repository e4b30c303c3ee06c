"""The one exception for anything that a user can put right, and the wording of users' text in messages."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable
from os import PathLike


class InputError(ValueError):
    """Bad input, worded as ``file:line: cause, and what to do``."""

    def __init__(self, message: str, path: str | PathLike[str] | None = None, line: int | None = None):
        place = "".join(f"{part}:" for part in (path, line) if part is not None)
        super().__init__(f"{place} {message}" if place else message)


def quote(value: object, limit: int = 60) -> str:
    """A user's value as it appears in a message: escaped, and cut to a readable length."""
    text = repr(value)
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def unknown_name(what: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not among the known ones, with the nearest as a suggestion."""
    names = list(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    suggestion = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return f"unknown {what} {quote(name)}{suggestion}; choose from {', '.join(names)}"


def require_known(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(unknown_name(what, name, known))


def printable(text: str) -> str:
    """Text with control characters spelled out, so that it cannot steer a terminal or break XML."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Cn", "Zl", "Zp") else char for char in text
    )
