import os
import pickle

import numpy as np
import pytest
from mirror import pickled

from treeprobe.graphs import InputError
from treeprobe.models import read_vectors
from treeprobe.tasks import agreement

IDS = {"***mask***": 0, "***unk***": 1, "the": 3, "The": 2, "bears": 4}
MATRIX = np.array([[1, 1], [0, 0], [0, 0], [0.5, -2], [3, 4]], np.float64)


def save(tmp_path, content, ids=IDS):
    (tmp_path / "word2idx.pkl.gz").write_bytes(pickled(ids))
    (tmp_path / "embed_matrix.pkl").write_bytes(content)
    return tmp_path / "embed_matrix.pkl"


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("matrix", [MATRIX, np.asfortranarray(MATRIX), MATRIX.astype(">f4")])
def test_each_word_gets_its_row(tmp_path, matrix, protocol):
    vectors = read_vectors(save(tmp_path, pickle.dumps(matrix, protocol)))
    assert (vectors.words, vectors.table.tolist()) == (["The", "the", "bears"], [[0, 0], [0.5, -2], [3, 4]])


def test_the_names_of_numpy_1_are_known(tmp_path):
    old = pickle.dumps(MATRIX, 3).replace(b"numpy._core", b"numpy.core")
    assert read_vectors(save(tmp_path, old)).table.shape == (3, 2)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.array([[Trap()]] * 5), "names the Python object"),
        (MATRIX.astype(object), "not a NumPy matrix of floats"),
        (MATRIX[0], "not a NumPy matrix of floats"),
        (IDS, "not a NumPy matrix of floats"),
        (MATRIX[:4], "has 4 rows, which are not the ids of the 5 words"),
        (MATRIX + np.nan, "not a finite number"),
    ],
)
def test_anything_else_is_refused_and_not_run(tmp_path, monkeypatch, value, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        read_vectors(save(tmp_path, pickle.dumps(value, 3)))
    assert not os.path.exists("ran")


def test_the_papers_preset_uses_the_matrix_as_it_is_and_the_default_backs_off(tmp_path, generated):
    options = {"valid": generated / "valid.jsonl", "vectors": save(tmp_path, pickle.dumps(MATRIX, 3)), "epochs": 1}
    paper, usual = (
        agreement.train(generated / "test.jsonl", tmp_path / str(preset), preset=preset, hidden_size=4, **options)
        for preset in ("paper", None)
    )
    words, embedding = ["\0mask", "***unk***", "The", "the", "bears"], paper.model.embedding
    assert embedding(embedding.vocabulary.rows(words)).tolist() == MATRIX.tolist()
    assert usual.model.embedding.vocabulary.row("The") == usual.model.embedding.vocabulary.row("the")
    assert paper.record["inputs"]["vectors"] == ["embed_matrix.pkl", "word2idx.pkl.gz"]
