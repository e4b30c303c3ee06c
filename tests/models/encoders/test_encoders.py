from dataclasses import replace

import numpy as np
import pytest
import torch
from oracle import assert_close, recursive_states

from treeprobe import graphs
from treeprobe.models import Batcher, Embedding, EncoderConfig, find_encoder
from treeprobe.models.encoders import ENCODERS
from treeprobe.models.encoders.convolution import GraphEncoder
from treeprobe.models.layers import has_compiled_layers

ALL = np.arange(5)


def build(name, sentences, backend=None):
    torch.manual_seed(0)
    encoder = find_encoder(name)(EncoderConfig(6, 10, backend))
    corpus = graphs.pack(sentences, encoder.graphs)
    return encoder, Batcher(corpus, Embedding.from_scratch(dict.fromkeys(corpus.types, 2), 6))


def back_ends_with_other_code(name):
    """A graph network has DGL's layers and one twin of them; an encoder with neither kind of layer has no choice."""
    encoder = ENCODERS[name](EncoderConfig(6, 10))
    return ["dgl", "torch"] if has_compiled_layers(encoder) else ["dgl"] if isinstance(encoder, GraphEncoder) else []


@pytest.mark.parametrize(("name", "backend"), [(n, b) for n in ENCODERS for b in back_ends_with_other_code(n)])
def test_back_ends_share_one_state_dict_and_agree(name, backend, sentences):
    (fused, batcher), (other, _) = build(name, sentences, "fused"), build(name, sentences, backend)
    with torch.no_grad():
        for parameter in fused.parameters():
            parameter.normal_(0, 0.3)
    other.load_state_dict(fused.state_dict())
    assert_close(fused(batcher(ALL)), other(batcher(ALL)), name)


@pytest.mark.parametrize("name", [name for name, encoder in ENCODERS.items() if encoder.graphs])
@pytest.mark.dgl
def test_dgl_graphs_serve_as_well_as_forests(name, sentences):
    encoder, batcher = build(name, sentences)
    batch = batcher(ALL)
    batched = {
        kind: graphs.import_dgl().batch([graphs.build_graph(s, kind) for s in sentences]) for kind in batch.graphs
    }
    assert torch.equal(encoder(replace(batch, graphs=batched)), encoder(batch))
    assert all(batch.dgl_graph(kind).batch_size == 5 for kind in batched)


@pytest.mark.parametrize("name", ["dependency", "constituency", "head"])
def test_a_tree_encoder_is_the_equations_over_its_graph_read_at_the_root(name, sentences):
    encoder, batcher = build(name, sentences)
    embedding, cell, tree = batcher.embedding, encoder.layer.cell, graphs.build_tree(sentences[2], name)
    words = embedding(embedding.vocabulary.rows(sentences[2].words))
    x = torch.stack([words[word] if word >= 0 else torch.zeros(6) for word in tree.words])
    kind = "child-sum" if name == "dependency" else "binary"
    expected = recursive_states(kind, cell.W, cell.U, cell.b, x, tree.parents, tree.slots)
    assert_close(encoder.node_states(batcher(ALL[[2]])), expected, "nodes")
    assert_close(encoder(batcher(ALL))[2], expected[tree.parents.index(-1)], "root")
