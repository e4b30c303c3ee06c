from dataclasses import replace

import pytest

from treeprobe.graphs import Sentence
from treeprobe.tasks.agreement import Item, read_items
from treeprobe.tasks.agreement.baselines import NoNounsError, bag_of_words, nearest_noun


def item(text, plural, **nouns):
    words = tuple(text.split())
    return Item(text, Sentence(words), len(words) - 1, plural, **nouns)


def test_the_bag_of_words_sees_the_words_but_neither_their_order_nor_the_verb():
    train = [item("many of them are", True), item("one of them is", False)] * 5
    many, shuffled, one = bag_of_words(
        train, train, [item("many of them is", False), item("them of Many are", True), item("one of them are", True)]
    )
    assert many == shuffled > 0 > one


def test_the_nearest_noun_decides_and_none_means_singular():
    items = [
        item("key to doors is", False, singular_nouns=(0,), plural_nouns=(2,)),
        item("keys to door here are", True, singular_nouns=(2,), plural_nouns=(0,)),
        item("these are", True, singular_nouns=(), plural_nouns=()),
    ]
    assert nearest_noun([], items).tolist() == [1, -1, -1]


def test_nouns_that_are_not_recorded_are_found_by_a_tagger(generated):
    test = list(read_items(generated / "test.jsonl"))
    mixed = [replace(each, plural_nouns=None) if place % 3 else each for place, each in enumerate(test)]
    assert nearest_noun(read_items(generated / "train.jsonl"), mixed).tolist() == nearest_noun([], test).tolist()
    with pytest.raises(NoNounsError):
        nearest_noun([], mixed)
