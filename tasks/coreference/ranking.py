"""The names that are most frequent in a corpus, which is how the paper chose its 200."""

from collections import Counter
from typing import NamedTuple

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.memory import Source
from treeprobe.graphs.text.prose import read_sentences, text_files
from treeprobe.tasks.coreference.materials import GENDERS, Names, doubtful_names
from treeprobe.tasks.reporting.results import Rows


class RankedName(NamedTuple):
    name: str
    gender: str
    occurrences: int


def rank_names(
    text: Source, names: Names, top: int = 100, tokenised: bool = False, keep_doubtful: bool = False
) -> Rows[RankedName]:
    """The name, gender and count of the ``top`` names of each gender that occur, the most frequent first."""
    wanted = {name for name in names if keep_doubtful or name not in doubtful_names()}
    counts: Counter[str] = Counter()
    for path in (files := text_files(text)):
        for _, words in read_sentences(path, tokenised):
            counts.update(filter(wanted.__contains__, words))
    if not counts:
        raise InputError("has none of the names; check the text, and the names' capitals", files[0])
    ranked = [
        RankedName(name, names[name], counts[name]) for name in sorted(counts, key=lambda name: (-counts[name], name))
    ]
    return Rows(row for gender in GENDERS for row in [row for row in ranked if row.gender == gender][:top])
