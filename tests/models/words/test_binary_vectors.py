import gzip
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from treeprobe.graphs import InputError
from treeprobe.models import read_vectors


def word2vec(words, table, between=b"\n"):
    rows = (word.encode() + b" " + row.astype("<f4").tobytes() + between for word, row in zip(words, table))
    return b"%d %d\n" % table.shape + b"".join(rows)


def test_word2vecs_binary_file_is_read_whatever_its_name(inputs, tmp_path):
    content = (inputs / "reported/word2vec.bin").read_bytes()
    (tmp_path / "a.txt").write_bytes(content)
    (tmp_path / "a.bin.gz").write_bytes(gzip.compress(content))
    for path in tmp_path.iterdir():
        found = read_vectors(path)
        assert found.words == ["kiln", "kilns"]
        np.testing.assert_allclose(found.table, [[-0.3, 0.7, -1.1], [-0.6, 0.7, -1.1]])


@given(st.integers(1, 300), st.integers(0, 1000), st.sampled_from([b"", b"\n"]))
def test_any_values_read_back_and_dropped_rows_are_counted(tmp_path_factory, width, seed, between):
    table = np.random.default_rng(seed).normal(size=(5, width)).astype(np.float32)
    (path := tmp_path_factory.getbasetemp() / "any.bin").write_bytes(word2vec(["a", "é", "a", "", "b"], table, between))
    found = read_vectors(path)
    assert (found.words, found.duplicates, found.wordless) == (["a", "é", "b"], 1, 1)
    assert np.array_equal(found.table, table[[0, 1, 4]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (word2vec("ab", np.ones((2, 3)))[:-4], "cannot be read as a binary word2vec file"),
        (b"9999999999" + word2vec("ab", np.ones((2, 3)))[1:], "promises more rows"),
        (word2vec("ab", np.full((2, 3), np.nan)), "not a finite number"),
        ("2 2\ncafé 1 2\nthé 3 4\n".encode("latin-1"), "a:2: is not UTF-8"),
        ("2 2\ntea 1 x\nthé 3 4\n".encode(), "a:2: 'x' is not a finite number"),
    ],
)
def test_a_damaged_file_is_refused_and_text_is_not_taken_for_binary(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / "a")


def test_fasttexts_model_gives_its_words_vectors_and_is_refused_when_cut_short(tmp_path):
    from gensim.models.fasttext import FastText, save_facebook_model

    model = FastText([["kiln", "kilns"]], vector_size=3, min_count=1, bucket=10, workers=1)
    save_facebook_model(model, str(path := tmp_path / "a.bin"))
    found = read_vectors(path)
    assert sorted(found.words) == ["kiln", "kilns"]
    np.testing.assert_allclose(found.table, model.wv[found.words], atol=1e-6)
    content = path.read_bytes()
    for end in (20, 95, 150):
        path.write_bytes(content[:end])
        with pytest.raises(InputError, match="cannot be read as a binary fastText file"):
            read_vectors(path)


def test_without_gensim_the_extra_is_named(inputs, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    with pytest.raises(InputError, match=r"binary word2vec file, which needs gensim.*\[vectors\]"):
        read_vectors(inputs / "reported/word2vec.bin")
