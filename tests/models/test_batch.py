import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from strategies import sentences

from treeprobe import graphs
from treeprobe.models import Batch, Batcher, Embedding
from treeprobe.models.encoders.bilstm import chains_to_focus


@given(st.lists(sentences(), min_size=1, max_size=5), st.data())
def test_compiled_batching_equals_numpys(batch, data):
    chosen = np.array(data.draw(st.lists(st.integers(0, len(batch) - 1), min_size=1, max_size=6)))
    corpus = graphs.pack(batch, graphs.GRAPH_KINDS, labelled=True)
    embedding, labels = Embedding.from_scratch(dict.fromkeys(corpus.types, 2), 3), ["", "obj", "NP"]
    made = Batcher(corpus, embedding, labels)(chosen)

    types, offsets = corpus.words(chosen)
    rows = embedding.vocabulary.rows(corpus.types)[types]
    assert torch.equal(made.vectors[made.tokens], embedding.table[rows])
    assert (len(made.vectors), made.offsets.tolist()) == (len(set(rows)), offsets.tolist())
    for kind in graphs.GRAPH_KINDS:
        fast, plain = made.forest(kind), corpus.forest(kind, chosen)
        for name in ("parent", "slot", "height", "tree", "word"):
            assert np.array_equal(getattr(fast, name), getattr(plain, name))
        for name in ("label", "relation"):
            names = [corpus.labels[number] for number in getattr(plain, name)]
            assert [labels[number] for number in getattr(fast, name)] == [n if n in labels else "" for n in names]
        assert np.array_equal(
            made.rows(fast), np.where(plain.word < 0, -1, made.tokens[offsets[plain.tree] + plain.word])
        )

    words = list(zip(np.split(made.tokens, offsets[1:-1]), corpus.focus[chosen]))
    halves = [own[: focus + 1] for own, focus in words], [own[focus:][::-1] for own, focus in words]
    for (chains, tokens), expected in zip(chains_to_focus(made), halves):
        plain = graphs.Forest.from_chains([len(half) for half in expected])
        assert np.array_equal(tokens, np.concatenate(expected))
        assert all(np.array_equal(getattr(chains, name), getattr(plain, name)) for name in ("parent", "height", "tree"))


@pytest.mark.slow
def test_importing_a_batch_or_an_encoder_does_not_load_numba():
    script = "import sys; from treeprobe.models import Batch, Encoder, internals; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.dgl
def test_a_graph_for_a_longer_sentence_is_refused(inputs):
    sentence = next(graphs.read_treebank(inputs / "plain.conllu"))
    batch = Batch(torch.zeros(1, 2), [0, 0], [0, 2], [0], {"dependency": graphs.build_graph(sentence, "dependency")})
    with pytest.raises(graphs.InputError, match="beyond its sentence"):
        batch.rows(batch.forest("dependency"))
