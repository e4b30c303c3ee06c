import numpy as np
import pytest

from treeprobe.models import WordVectors, write_vectors
from treeprobe.tasks import agreement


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
