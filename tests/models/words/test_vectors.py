import re

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import WORDS

from treeprobe.graphs import InputError
from treeprobe.models import Embedding, WordVectors, read_vectors, train_vectors, write_vectors
from treeprobe.models.backends.fused.decimals import parse_decimals
from treeprobe.models.words.embedding import MASK, UNKNOWN


def test_words_with_spaces_keep_their_own_values(inputs):
    vectors = read_vectors(inputs / "vec_spaces.txt")
    assert vectors.words[3:] == [". . .", "hay barn", ".\xa0.", "\x85"]
    np.testing.assert_allclose(vectors.table[1:5], [[-0.4, 0.5, 0.6], [0.7, -0.8, 0.09], [1, 2, 3], [4, 5, 6]], 1e-6)


def test_the_first_of_two_rows_wins_and_the_other_is_counted(inputs):
    vectors = read_vectors(inputs / "vec_duplicates.txt")
    assert (vectors.words, vectors.duplicates) == (["the", "otter", "swims", "Otter"], 1)
    assert vectors.table[:, 2].tolist() == pytest.approx([0.3, 0.6, 0.09, 1])


@pytest.mark.parametrize("value", ["nan", "inf", "1e99", "x"])
def test_a_value_that_is_no_finite_number_is_located(tmp_path, value):
    (tmp_path / "v").write_text(f"a 1 2\n\nb 1 {value}\n")
    with pytest.raises(InputError, match=f"v:3: '{value}' is not a finite number"):
        read_vectors(tmp_path / "v")


def test_written_vectors_read_back(tmp_path):
    vectors = WordVectors(["#", "10 000", "7", '"'], np.random.default_rng(0).normal(size=(4, 5)).astype(np.float32))
    write_vectors(vectors, tmp_path / "v.gz")
    embedding = Embedding.pretrained(read_vectors(tmp_path / "v.gz"), rescale=False)
    np.testing.assert_allclose(embedding(embedding.vocabulary.rows(vectors.words)), vectors.table, 1e-4)


@given(st.lists(WORDS, min_size=1, max_size=6, unique=True), st.integers(1, 4), st.integers(-30, 30))
def test_any_words_and_values_read_back_to_five_digits(tmp_path_factory, words, width, power):
    table = (np.random.default_rng(0).normal(size=(len(words), width)) * 10.0**power).astype(np.float32)
    write_vectors(WordVectors(words, table), path := tmp_path_factory.getbasetemp() / "any.txt", overwrite=True)
    assert read_vectors(path).words == words
    np.testing.assert_allclose(read_vectors(path).table, table, rtol=1e-4)


def test_real_glove_rows_read(data):
    assert read_vectors(data / "glove/first-100-rows.txt").table.shape == (100, 100)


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


def test_trained_vectors_repeat_and_put_words_of_one_kind_together(tmp_path, inputs):
    lines = [f"{a} {b}" for a, bs in (("One", "cat dog"), ("two", "cats dogs")) for b in bs.split()]
    filler = np.random.default_rng(0).integers(300, size=(3000, 2))
    text = "".join(f"{lines[n % 4]} {('runs', 'run')[n % 4 > 1]} w{a} w{b}\n" for n, (a, b) in enumerate(filler))
    (tmp_path / "text").write_text(f'<doc id="1">\n{text}</doc>\n')
    first, second = (train_vectors([tmp_path / "text", inputs / "plain.conllu"], width=20, epochs=20) for _ in range(2))
    assert np.array_equal(first.table, second.table)
    assert {"one", "otter"} <= set(first.words)
    assert not {"One", "doc", "nsubj"} & set(first.words)
    cat, dog, cats = torch.tensor(look_up(Embedding.pretrained(first), "cat", "dog", "cats"))
    assert cat @ dog > cat @ cats


NUMBER = st.from_regex(r"-?[0-9]{0,4}\.?[0-9]{0,17}(e-[0-9]{1,2})?", fullmatch=True) | st.text("0-.e+ 1", max_size=5)


@settings(max_examples=400)
@given(
    st.lists(NUMBER, min_size=4, max_size=4) | st.lists(st.floats(-9, 9).map("{:.6g}".format), min_size=4, max_size=4)
)
def test_the_fast_number_reader_agrees_with_python_or_declines(values):
    out = np.zeros((2, 2), np.float32)
    if parse_decimals(np.frombuffer("{} {}\n{} {}\n".format(*values).encode(), np.uint8), out):
        assert out.flatten().tolist() == [float(np.float32(float(value))) for value in values]
    else:
        assert not all(re.fullmatch(r"-?\d\.\d{1,9}(e-0\d)?", value) for value in values)


def test_large_files_read_like_small_ones(inputs, tmp_path, monkeypatch):
    (tmp_path / "vec_shifted.txt").write_text("a 1 2\nb 3 4\nc 5 6 7\nd 8\n")

    def outcomes():
        for path in [*sorted(inputs.glob("*vec_*")), tmp_path / "vec_shifted.txt"]:
            try:
                read = read_vectors(path)
                yield read.words, read.table.tolist()
            except InputError as error:
                yield str(error)

    expected = list(outcomes())
    for rows in (1, 2):
        monkeypatch.setattr("treeprobe.models.words.vectors._CHUNK", rows)
        assert list(outcomes()) == expected
