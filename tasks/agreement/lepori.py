"""The data files of Lepori, Linzen and McCoy (2020)."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath, check_output, plain_name
from treeprobe.graphs.io.pickles import read_pickle
from treeprobe.graphs.sentence import MAX_WORDS, Constituency, Dependencies, Sentence
from treeprobe.models.words.embed_matrix import read_vocabulary
from treeprobe.tasks.agreement.extraction import Written
from treeprobe.tasks.agreement.items import Item, write_items

_MASK_ID = 0
_SPLIT_WORD = "its tree has more words than its ids"
_FEW_ROWS, _FEW_SHARE = 3, 0.05
"""More such rows than both of these mean that the file is wrong."""


def _bounded(values: Any) -> Any:
    """A pickle can repeat one list at no cost in size, so each is checked before it is walked."""
    if not isinstance(values, list | tuple) or not 0 < len(values) <= MAX_WORDS:
        raise ValueError(f"expected a list of 1 to {MAX_WORDS:,} entries")
    return values


def _constituency(levels: Any, count: int) -> Constituency:
    """Level 0 has the words. A later ``[a]`` carries a node up from the level below; ``[a, b]`` joins two."""
    parents, below = [-1] * count, list(range(count))
    for level in _bounded(levels)[1:]:
        if [place for places in _bounded(level) for place in _bounded(places)] != list(range(len(below))):
            raise ValueError("a constituency level does not cover the level below it")
        nodes = []
        for places in level:
            if len(places) > 1:
                for place in places:
                    parents[below[place]] = len(parents)
                parents.append(-1)
            nodes.append(len(parents) - 1 if len(places) > 1 else below[places[0]])
        below = nodes
    return Constituency(tuple(parents), ("",) * (len(parents) - count))


def _dependencies(levels: Any, count: int) -> Dependencies:
    """A node is ``(word, places in the level below)``; the words there, but for itself, depend on it."""
    heads = [-1] * count
    for below, level in zip(_bounded(levels), levels[1:]):
        for word, places in _bounded(level):
            for place in _bounded(places):
                if (dependent := below[place][0]) != word:
                    heads[dependent] = int(word)
    return Dependencies(tuple(heads))


def _item(entry: Any, vocabulary: dict[int, str], id: str) -> Item:
    ids, constituency, _, dependencies, (label,), attractors = entry
    if missing := [number for number in _bounded(ids) if type(number) is not int or number not in vocabulary]:
        raise ValueError(f"{len(missing)} of its word ids are not in the vocabulary")
    if ids.count(_MASK_ID) != 1 or label not in (0, 1):
        raise ValueError("expected one masked word and a label of 0 or 1")
    words = tuple(vocabulary[number] for number in ids)
    sentence = Sentence(
        words, _dependencies(dependencies, len(words)), _constituency(constituency, len(words)), document=id
    )
    # Label 1 is plural, although the authors' code calls it singular.
    return Item(id, sentence, ids.index(_MASK_ID), label == 1, attractors=int(attractors))


def _has_split_word(entry: Any) -> bool:
    """The authors' parser split some words, such as co-wrote, that have one id."""
    try:
        ids, constituency, _, dependencies, *_ = entry
        return max(len(constituency[0]), len(dependencies[0])) > len(ids)
    except (ValueError, TypeError, LookupError):
        return False  # reading the entry says what is wrong with it


def read_lepori(path: StrPath, vocabulary: StrPath, skipped: Counter[str] | None = None) -> Iterator[Item]:
    """The items of one ``final_*`` file. It names no documents, so each item is its own."""
    words, entries = read_vocabulary(vocabulary), read_pickle(path)
    if not isinstance(entries, list) or not entries:
        raise InputError("is not a list of sentences; pass one of the authors' final_* files", path)
    split = {number for number, entry in enumerate(entries, 1) if _has_split_word(entry)}
    if len(split) > max(_FEW_ROWS, _FEW_SHARE * len(entries)) or len(split) == len(entries):
        cause = f"{len(split):,} of its {len(entries):,} sentences have more words in their tree than ids"
        raise InputError(f"{cause}, the first being sentence {min(split)}; check that it is the right file", path)
    if split and skipped is not None:
        skipped[_SPLIT_WORD] += len(split)
    for number, entry in enumerate(entries, 1):
        if number in split:
            continue
        try:
            item = _item(entry, words, f"{plain_name(path).stem}/{number}")
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            cause = f"sentence {number} is not in the authors' format ({error})"
            raise InputError(f"{cause}; check the file and its --vocabulary", path) from None
        yield item


def import_lepori(path: StrPath, vocabulary: StrPath, out: StrPath, overwrite: bool = False) -> Written:
    """Convert a data set of Lepori et al. (2020) into the item file ``out``. ``vocabulary`` is their word2idx file."""
    check_output(out, overwrite)
    skipped: Counter[str] = Counter()
    count = write_items(read_lepori(path, vocabulary, skipped), out, overwrite)
    return Written(count, dict(skipped))
