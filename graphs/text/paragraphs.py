"""Paragraphs of raw text, which may stand one on a line or be hard-wrapped over several."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

from treeprobe.graphs.errors import InputError, require_known
from treeprobe.graphs.io.files import MAX_LINE, StrPath, read_lines

PROSE_LAYOUTS = ("paragraphs", "wrapped", "auto")
"""A paragraph on each line; paragraphs that blank lines separate; whichever of the two a file seems to have."""

DOCUMENT_MARK = re.compile(r"\s*<(/?)doc(\s[^<]*)?>\s*")

END = "<eos>"
"""Ends a sentence. A line that ends with it is taken as tokenised."""

Lines = Iterator[tuple[int, str]]

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 2000, 1 << 20
_STOP = re.compile(r"[.!?]")


def check_layout(layout: str, tokenised: bool = False) -> None:
    require_known("layout", layout, PROSE_LAYOUTS)
    if tokenised and layout != "paragraphs":
        raise InputError("tokenised text has a sentence a line, so it is never wrapped; leave out --layout")


def _stands_alone(line: str) -> bool:
    return not line.strip() or line.rstrip().endswith(END) or DOCUMENT_MARK.fullmatch(line) is not None


def _opening(lines: Lines) -> list[tuple[int, str]]:
    opening, size = [], 0
    for numbered in islice(lines, _SAMPLE_LINES):
        opening.append(numbered)
        if (size := size + len(numbered[1])) > _SAMPLE_CHARACTERS:
            break
    return opening


def _are_wrapped(opening: Iterable[tuple[int, str]]) -> bool:
    """Whether a text has stops, yet many of its lines end without one and go on in lower case on the next."""
    lines = [(number, line.strip()) for number, line in opening if not _stands_alone(line)]
    broken = sum(
        later == number + 1 and not _STOP.match(line[-1]) and following[0].islower()
        for (number, line), (later, following) in pairwise(lines)
    )
    return broken > len(lines) / 5 and any(_STOP.search(line) for _, line in lines)


def _unwrapped(lines: Lines, path: StrPath) -> Lines:
    first, group, size = 0, list[str](), 0
    for number, line in lines:
        if _stands_alone(line):
            if group:
                yield first, "\n".join(group)
            group, size = [], 0
            yield number, line
            continue
        first = first if group else number
        group.append(line)
        if (size := size + len(line)) > MAX_LINE:
            cause = f"the paragraph is over {MAX_LINE:,} characters long"
            raise InputError(f"{cause}; put blank lines between paragraphs", path, first)
    if group:
        yield first, "\n".join(group)


def paragraphs(lines: Lines, path: StrPath, layout: str) -> Lines:
    """A file's lines, with those of a wrapped paragraph as one text under the first's number, its line breaks kept."""
    check_layout(layout)
    if layout == "auto":
        opening = _opening(lines)
        layout, lines = "wrapped" if _are_wrapped(opening) else "paragraphs", chain(opening, lines)
    return _unwrapped(lines, path) if layout == "wrapped" else lines


def looks_wrapped(path: StrPath) -> bool:
    return _are_wrapped(_opening(read_lines(path)))


def warn_if_wrapped(path: StrPath, layout: str, tokenised: bool = False) -> None:
    """Say so if this layout would cut the file's sentences. A pipe is left unread."""
    if layout == "paragraphs" and not tokenised and os.path.isfile(path) and looks_wrapped(path):
        cause = f"{path} seems to be hard-wrapped, so each line break would end a sentence"
        warnings.warn(f"{cause}; if so, pass --layout wrapped", stacklevel=2)
