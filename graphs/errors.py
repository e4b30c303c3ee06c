"""The one exception for anything that a user can put right, and the wording of users' text in messages."""

import difflib
import errno
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike

_NO_MEMORY = re.compile("out of memory|can(no|')t allocate memory|not enough memory|bad_alloc|_ALLOC_FAILED", re.I)
"""How torch, its libraries and stanza word it. Few of them raise more than a plain RuntimeError."""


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


def check_version(found: object, current: int, what: str, path: str | PathLike[str], line: int | None = None) -> None:
    """Refuse a stored file whose format is not this release's."""
    if type(found) is int and found > current:
        cause = f"is in {what} format {quote(found)}, and this release reads {current}"
        raise InputError(f"{cause}; upgrade treeprobe", path, line)
    if found != current:
        cause = f'its "version" is {quote(found)}, which no release writes'
        raise InputError(f"{cause}; make it the number {current}, without quotes", path, line)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error says that the CPU's or a GPU's memory ran out."""
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error))))


@contextmanager
def advising_on_memory(advice: str = "lower --batch-size or --jobs, or use a smaller model") -> Iterator[None]:
    """Turn a lack of memory into one line of advice."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        where = "GPU" if re.search("CUDA|CUBLAS|CUDNN|MPS", str(error)) else "machine"
        raise InputError(f"the {where} ran out of memory; {advice}") from None


def printable(text: str) -> str:
    """Text with control characters spelled out, so that it cannot steer a terminal or break XML."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Cn", "Zl", "Zp") else char for char in text
    )
