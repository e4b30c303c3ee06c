import numpy as np
import pytest
from language_models import SMALL, write_text

from treeprobe.models import WordVectors, write_vectors
from treeprobe.tasks import agreement, language


@pytest.fixture
def train(generated, tmp_path):
    def run(name="run", items=None, **options):
        options = {"hidden_size": 16, "epochs": 2, **options}
        return agreement.train([items or generated / "train.jsonl"], tmp_path / name, **options)

    return run


@pytest.fixture
def vectors(generated, tmp_path):
    words = sorted({w for item in agreement.read_items(generated / "train.jsonl") for w in item.sentence.words})
    table = np.random.default_rng(0).normal(size=(len(words) + 1, 12)).astype(np.float32)
    write_vectors(WordVectors([*words, "unseen"], table), tmp_path / "vectors.txt")
    return tmp_path / "vectors.txt"


@pytest.fixture(scope="session")
def small_lstm(tmp_path_factory):
    """A run that knows "the", "cat", "sat" and w0 to w19."""
    folder = tmp_path_factory.mktemp("small-lstm")
    language.train([write_text(folder / "text", 100, 20)], folder / "run", tokenised=True, **SMALL)
    return folder / "run"
