import random

import pytest

from treeprobe.tasks import labels

VALUES = {"awful": 0, "dull": 0, "plain": 1, "film": 1, "plot": 1, "fine": 2, "great": 2}


def random_tree(chance, size):
    """A tree of two or three children a phrase, each labelled as its last word is."""
    if size == 1:
        word = chance.choice(list(VALUES))
        return f"({VALUES[word]} {word})"
    cuts = sorted(chance.sample(range(1, size), min(size - 1, chance.choice([1, 1, 2]))))
    children = [random_tree(chance, stop - start) for start, stop in zip([0, *cuts], [*cuts, size])]
    return f"({children[-1][1]} {' '.join(children)})"


@pytest.fixture(scope="session")
def trees():
    chance = random.Random(0)
    return [random_tree(chance, chance.randint(1, 6)) for _ in range(60)]


@pytest.fixture
def write(tmp_path):
    def run(name, *lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return tmp_path / name

    return run


@pytest.fixture
def fit(tmp_path):
    def run(sentences, name="run", **options):
        return labels.train(sentences, tmp_path / name, **{"hidden_size": 8, "epochs": 1, **options})

    return run
