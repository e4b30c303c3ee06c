import numpy as np
import pytest
import torch

from treeprobe.models import Embedding, WordVectors
from treeprobe.models.words.embedding import MASK, UNKNOWN

KNOWN = WordVectors(
    ["cats", "bats", "rats", "hats", "mats", "Apple", "apple"], np.arange(1, 15, dtype="f").reshape(7, 2)
)


def look_up(embedding, *words):
    return embedding(embedding.vocabulary.rows(words)).tolist()


def test_a_word_falls_back_to_its_lower_case_then_its_ending_then_zeros():
    found = look_up(
        Embedding.pretrained(KNOWN, rescale=False, ending_weight=0),
        "Apple",
        "APPLE",
        "GNATS",
        "dogs",
        "dog",
        UNKNOWN,
        MASK,
    )
    assert found == [[11, 12], [13, 14], [5, 6], [5, 6], [0, 0], [0, 0], [1, 1]]


def test_a_known_word_gains_its_longest_common_ending():
    found = look_up(Embedding.pretrained(KNOWN, rescale=False, ending_weight=2), "cats", "apple", "gnats")
    assert found == [[11, 14], [13, 14], [5, 6]]


def test_without_back_off_an_unknown_word_is_zeros():
    assert look_up(Embedding.pretrained(KNOWN, backoff=False, rescale=False), "gnats") == [[0, 0]]


def test_rescaling_gives_words_one_length_and_leaves_the_source_alone():
    lengths = torch.tensor(look_up(Embedding.pretrained(KNOWN), "cats", "apple")).norm(dim=1)
    assert lengths.tolist() == pytest.approx([0.5 * 2**0.5] * 2)
    assert KNOWN.table[0].tolist() == [1, 2]
