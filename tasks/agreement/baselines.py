"""Two ways to answer without syntax. Each gives a number an item, above zero for plural."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline

from treeprobe.graphs.errors import InputError
from treeprobe.models.words.embedding import MASK
from treeprobe.tasks.agreement.items import Item
from treeprobe.tasks.classification import baselines

_TAGGED_SENTENCES = 10_000


class NoNounsError(InputError):
    pass


def _bags(items: Iterable[Item]) -> tuple[list[list[str]], list[bool]]:
    pairs = [([word.lower() for word in item.masked_words(MASK)], item.plural) for item in items]
    return [words for words, _ in pairs], [plural for _, plural in pairs]


def bag_of_words(train: Iterable[Item], valid: Iterable[Item], test: Iterable[Item]) -> NDArray[np.float64]:
    """Logistic regression on which words occur, with the penalty that gives the least validation loss."""
    (words, plural), (valid_words, valid_plural) = _bags(train), _bags(valid)
    if len(set(plural)) < 2:
        raise InputError("the training items are all of one number; add items of the other")
    return baselines.bag_of_words((words, plural), (valid_words, valid_plural), _bags(test)[0])


def _recorded(item: Item) -> list[int] | None:
    """For each word before the verb: 1 for a plural common noun, -1 for a singular one, and else 0."""
    if item.singular_nouns is None or item.plural_nouns is None:
        return None
    numbers = dict.fromkeys(item.singular_nouns, -1) | dict.fromkeys(item.plural_nouns, 1)
    return [numbers.get(word, 0) for word in range(item.verb)]


def _clues(words: Sequence[str], place: int) -> list[str]:
    word, before = words[place].lower(), words[place - 1].lower() if place else ""
    shape = f"capital {words[place][:1].isupper()} {place == 0} {word.isalpha()}"
    return [f"is {word}", f"after {before}", shape, *(f"ends {word[-length:]}" for length in (1, 2, 3))]


def _tagger(items: Iterable[Item]) -> Any:
    known = ((item.sentence.words, numbers) for item in items if (numbers := _recorded(item)))
    pairs = [
        (_clues(words, place), number)
        for words, numbers in islice(known, _TAGGED_SENTENCES)
        for place, number in enumerate(numbers)
    ]
    if len({number for _, number in pairs}) < 2:
        raise NoNounsError("there is no nearest-noun baseline, as neither the test nor the training items mark nouns")
    return make_pipeline(CountVectorizer(analyzer=list), SGDClassifier(alpha=1e-5, random_state=0)).fit(*zip(*pairs))


def nearest_noun(marked: Iterable[Item], test: Iterable[Item]) -> NDArray[np.float64]:
    """The number of the last common noun before the verb, or singular if there is none.

    Where an item does not record its nouns, a linear tagger that has learned from the ``marked`` items finds them.
    """
    answers, tagger, items = [], None, iter(test)
    while chunk := list(islice(items, 5000)):
        bare = [item for item in chunk if _recorded(item) is None]
        clues = [_clues(item.sentence.words, place) for item in bare for place in range(item.verb)]
        if clues and tagger is None:
            tagger = _tagger(marked)
        guesses = iter(tagger.predict(clues) if tagger is not None and clues else ())
        for item in chunk:
            numbers = _recorded(item)
            numbers = list(islice(guesses, item.verb)) if numbers is None else numbers
            answers.append(next(filter(None, reversed(numbers)), -1))
    return np.array(answers, np.float64)
