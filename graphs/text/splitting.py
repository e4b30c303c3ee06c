"""Where words and sentences end in running text. Stored vocabularies depend on these rules."""

import re
from collections.abc import Iterator

TITLES = ("Mr", "Mrs", "Ms", "Dr", "Prof", "Rev", "St")
ABBREVIATION = "|".join([*TITLES, "Fr|Mt|Jr|Sr|Gen|Col|Capt|Lt|Sgt|Gov|Sen|Rep|No|vs?|cf|ca|Inc|Co"])
"""A pattern for the words whose full stop ends no sentence."""

_BREAK = re.compile(r"""[.!?]["')\]\u201d\u2019]{0,3}(\s+)(?=["'(\[\u201c\u2018]{0,3}([^\W\d_]))""")
_NO_BREAK = re.compile(rf"\b(?:[^\W\d_]|{ABBREVIATION})\.$")
_TOKEN = re.compile(
    r"""
      \d+(?:[.,]\d+)+                       # 3.14 and 10,000
    | \w+?(?=n't\b) | n't\b                 # does|n't
    | '(?:s|re|ve|ll|d|m)\b                 # it|'s
    | [\w\u0300-\u036f]+ | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)


def tokenise(text: str) -> list[str]:
    """Split text roughly as English treebanks do: punctuation, hyphens and clitics stand alone."""
    words = []
    for chunk in text.replace("\u2019", "'").split():
        if chunk.isalpha():
            words.append(chunk)
        else:
            words += _TOKEN.findall(chunk)
    return words


def sentence_breaks(text: str) -> Iterator[int]:
    """Where each later sentence starts: at a capital after a stop that ends no initial or abbreviation."""
    for match in _BREAK.finditer(text):
        stop = match.start() + 1
        if match[2].isupper() and not _NO_BREAK.search(text, max(0, stop - 6), stop):
            yield match.end(1)
