"""The names that are most frequent in a corpus, which is how the paper chose its 200."""

from collections import Counter

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import Paths, as_paths
from treeprobe.graphs.text.prose import read_sentences
from treeprobe.tasks.coreference.materials import GENDERS, Names, doubtful_names


def rank_names(
    text: Paths, names: Names, top: int = 100, tokenised: bool = False, keep_doubtful: bool = False
) -> list[tuple[str, str, int]]:
    """The name, gender and count of the ``top`` names of each gender that occur, the most frequent first."""
    wanted = {name for name in names if keep_doubtful or name not in doubtful_names()}
    counts: Counter[str] = Counter()
    for path in as_paths(text):
        for _, words in read_sentences(path, tokenised):
            counts.update(filter(wanted.__contains__, words))
    if not counts:
        raise InputError("has none of the names; check the text, and the names' capitals", as_paths(text)[0])
    ranked = [(name, names[name], counts[name]) for name in sorted(counts, key=lambda name: (-counts[name], name))]
    return [row for gender in GENDERS for row in [row for row in ranked if row[1] == gender][:top]]
