"""Each encoder beyond the paper's, against a slow and plain statement of it."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_close, recursive_states
from strategies import sentences

from treeprobe import graphs
from treeprobe.models import Batcher, Embedding, EncoderConfig, find_encoder
from treeprobe.models.encoders.latent import arc_marginals
from treeprobe.models.encoders.padding import Padding

few = settings(max_examples=8)
batches = st.lists(sentences(), min_size=1, max_size=3)


def build(name, batch, backend=None):
    torch.manual_seed(0)
    kind = find_encoder(name)
    corpus = graphs.pack(batch, kind.graphs, labelled=kind.labelled)
    embedding = Embedding.from_scratch(dict.fromkeys(corpus.types, 2), 6)
    embedding.table.detach().normal_()
    encoder = kind(EncoderConfig(6, 8, backend, len(corpus.labels)))
    return encoder, Batcher(corpus, embedding, corpus.labels)(np.arange(len(batch))), corpus.labels


def last_words(batch):
    return batch.vectors[batch.tokens[batch.offsets[-2] :]]


def states(layer, x, parents, slots=None):
    cell, kind = layer.cell, "binary" if slots else "child-sum"
    return recursive_states(kind, cell.W, cell.U, cell.b, x, parents, slots or [0] * len(parents))


def inputs(tree, words):
    return torch.stack([words[word] if word >= 0 else torch.zeros(words.shape[1]) for word in tree.words])


def place(heads, word):
    sisters = [other for other, head in enumerate(heads) if head == heads[word] >= 0]
    between = sum(word <= other < heads[word] or heads[word] < other <= word for other in sisters)
    return 4 + min(between, 4) * (-1 if word < heads[word] else 1)


@pytest.mark.parametrize("name", ["typed", "ordered", "rerooted"])
@few
@given(batch=batches)
def test_a_marked_dependency_tree_is_child_sum_over_words_and_marks(batch, name):
    (encoder, packed, labels), parse = build(name, batch), batch[-1].dependencies
    parents, focus = list(parse.heads), len(parse.heads) // 2
    marks = [
        labels.index(relation) if name == "typed" else place(parents, w) for w, relation in enumerate(parse.relations)
    ]
    if name == "rerooted":
        word, below = focus, -1
        while word >= 0:
            parents[word], word, below = below, parse.heads[word], word
        marks = [4 * mark + 2 * (parents[w] != parse.heads[w]) + (w < focus) for w, mark in enumerate(marks)]
    expected = states(encoder.layer, torch.cat([last_words(packed), encoder.marks[marks]], 1), parents)
    assert_close(encoder(packed)[-1], expected[parents.index(-1)], name)


@few
@given(batches)
def test_labelled_phrases_read_their_labels_vectors(batch):
    (encoder, packed, labels), tree = build("labelled", batch), graphs.build_tree(batch[-1], "constituency")
    words = last_words(packed)
    x = torch.cat([words, encoder.labels[[labels.index(label) for label in tree.labels[len(words) :]]]])
    assert_close(encoder(packed)[-1], states(encoder.layer, x, tree.parents, tree.slots)[-1], "root")


@pytest.mark.parametrize("name", ["top-down", "bidirectional"])
@few
@given(batch=batches)
def test_a_downward_state_is_an_lstm_over_the_path_from_the_root(name, batch):
    encoder, packed, _ = build(name, batch)
    tree = graphs.build_tree(batch[-1], encoder.graphs[0])
    values = inputs(tree, last_words(packed))
    if name == "bidirectional":
        values = states(encoder.upwards, values, tree.parents, tree.slots).float()

    def downward(node):
        steps = []
        while node >= 0:
            beside = [torch.zeros_like(values[0])] * 2
            for other, parent in enumerate(tree.parents):
                if other != node and parent == tree.parents[node]:
                    beside[tree.slots[other]] = values[other]
            steps, node = [torch.cat([values[node], *beside]), *steps], tree.parents[node]
        return states(encoder.downwards, torch.stack(steps), [*range(1, len(steps)), -1])[-1]

    expected = torch.stack([downward(node) for node in range(len(values))])
    assert_close(encoder.node_states(packed)[-len(values) :, -8:], expected, "nodes")
    assert_close(encoder(packed)[-1], expected[packed.focus[-1]], "mask")


@few
@given(batches)
def test_in_the_joint_graph_each_leaf_is_its_words_dependency_state(batch):
    (encoder, packed, _), tree = build("joint", batch), graphs.build_tree(batch[-1], "constituency")
    words = states(encoder.words, last_words(packed), list(batch[-1].dependencies.heads)).float()
    assert_close(encoder(packed)[-1], states(encoder.layer, inputs(tree, words), tree.parents, tree.slots)[-1], "root")


@pytest.mark.parametrize("name", ["gcn", "gat", "rgcn"])
@few
@given(batch=batches)
@pytest.mark.dgl
def test_each_twin_equals_dgls_layer_in_states_and_gradients(name, batch):
    found = []
    for backend in ("dgl", "torch"):
        encoder, packed, _ = build(name, batch, backend)
        h = encoder.node_states(packed)
        found.append([h, *torch.autograd.grad(h.square().sum(), list(encoder.parameters()))])
    scale = max(float(each.detach().abs().max()) for each in found[0])
    for theirs, ours in zip(*found, strict=True):
        torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-5 * scale)


def test_a_transformer_block_is_torchs():
    encoder, packed, _ = build("transformer", [graphs.Sentence(("w",) * count) for count in (3, 50, 1, 7)])
    block, h = encoder.blocks[0], torch.randn(61, 8)
    theirs = torch.nn.TransformerEncoderLayer(8, 2, 16, 0.0, norm_first=True)
    theirs.norm1, attention = block.queries_keys_values[0], theirs.self_attn
    attention.in_proj_weight, attention.in_proj_bias = block.queries_keys_values[1].parameters()
    attention.out_proj, (theirs.norm2, theirs.linear1, _, theirs.linear2) = block.attended, block.feed
    assert_close(block(h, Padding(packed)), torch.cat(list(map(theirs, h.split([3, 50, 1, 7])))), "block")


@pytest.mark.parametrize("count", [1, 2, 4])
def test_arc_marginals_equal_a_sum_over_all_trees(count):
    scores, expected, total = torch.randn(5, 5), torch.zeros(5, 5), 0
    for heads in product(range(-1, count), repeat=count):
        try:
            graphs.Dependencies(heads)
        except ValueError:
            continue
        weight = sum(scores[word if head < 0 else head, word] for word, head in enumerate(heads)).exp()
        total += weight
        for word, head in enumerate(heads):
            expected[head, word] += weight * (head >= 0)
    torch.testing.assert_close(arc_marginals(scores[None], torch.arange(5)[None] < count)[0], expected / total)
