import numpy as np

from treeprobe.models import Embedding, train_vectors


def test_trained_vectors_repeat_and_put_words_of_one_kind_together(tmp_path, inputs):
    lines = [f"{a} {b}" for a, bs in (("One", "cat dog"), ("two", "cats dogs")) for b in bs.split()]
    filler = np.random.default_rng(0).integers(300, size=(3000, 2))
    text = "".join(f"{lines[n % 4]} {('runs', 'run')[n % 4 > 1]} w{a} w{b}\n" for n, (a, b) in enumerate(filler))
    (tmp_path / "text").write_text(f'<doc id="1">\n{text}</doc>\n')
    first, second = (train_vectors([tmp_path / "text", inputs / "plain.conllu"], width=20, epochs=20) for _ in range(2))
    assert np.array_equal(first.table, second.table)
    assert {"one", "otter"} <= set(first.words)
    assert not {"One", "doc", "nsubj"} & set(first.words)
    embedding = Embedding.pretrained(first)
    cat, dog, cats = embedding(embedding.vocabulary.rows(["cat", "dog", "cats"]))
    assert cat @ dog > cat @ cats
