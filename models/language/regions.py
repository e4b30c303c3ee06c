"""A text in regions: how they are joined, and which of its tokens each one takes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from treeprobe.graphs.text.spelling import composed
from treeprobe.models.language.prefixes import Tokens

JOINS = re.compile(
    r"""
      [.,;:!?%)\]}\u2026\u201d]+(?!\w)                  # closing punctuation, but not .5
    | (?:n['\u2019]t|['\u2019](?:s|re|ve|ll|d|m|t))\b   # a clitic
    | ['\u2019](?!\S)                                   # the boys|'
    """,
    re.VERBOSE | re.IGNORECASE,
)


def written(regions: Sequence[str], attach: bool = False) -> list[str]:
    """Each region in NFC, with the space that comes before it in the text. An empty region has none.

    With ``attach``, nor has one that opens with closing punctuation, a clitic, or the end of an open quotation.
    """
    parts, begun, quoting = [], False, False
    for region in regions:
        part = composed(region).strip()
        joins = attach and (JOINS.match(part) or (quoting and part.startswith('"')))
        parts.append(f" {part}" if part and begun and not joins else part)
        begun, quoting = begun or bool(part), quoting != part.count('"') % 2
    return parts


@dataclass(frozen=True, slots=True)
class Tokenised:
    tokens: Tokens
    """Without the start token."""
    ends: tuple[int, ...]
    """How many tokens there are up to the end of each region. One that spans two regions belongs to the later."""
    words: tuple[int, ...] = ()
    """For a masked model, a number for each token, which the pieces of one word share."""


@dataclass(frozen=True, slots=True)
class Passage:
    """Tokens that a model reads together. Those from ``first`` up to ``last`` are to be scored."""

    tokens: Tokens
    first: int
    last: int
    words: tuple[int, ...] = ()


def passages(text: Tokenised, first: int, last: int, room: float, both_ways: bool) -> Iterator[Passage]:
    """The passages that score a text's tokens from ``first`` up to ``last``: one, or overlapping windows.

    A window has ``room`` tokens. It keeps half of them as context: before the scored tokens, or around them for a
    model that reads both ways.
    """
    length = len(text.tokens) if both_ways else last
    size = int(min(room, length))
    after = size // 4 if both_ways else 0
    before = size // 2 - after
    while first < last:
        start = max(0, min(first - before, length - size))
        stop = start + size
        scored = last if stop == length else min(last, stop - after)
        yield Passage(text.tokens[start:stop], first - start, scored - start, text.words[start:stop])
        first = scored
