import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import WORDS

from treeprobe.graphs import InputError
from treeprobe.models import Embedding, WordVectors, read_vectors, write_vectors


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


def test_a_blank_word_is_skipped_and_counted(command, inputs):
    path = inputs / "reported/blank_word.vec"
    assert command("vectors", "inspect", path, "--json").json == {
        "words": 2,
        "width": 3,
        "duplicates": 0,
        "wordless": 1,
    }
    np.testing.assert_allclose(read_vectors(path).table[:, 0], [0.1, 0.7])
