"""Sentences without a focus word."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from oracle import assert_close

from treeprobe import graphs
from treeprobe.graphs.walks import word_nodes
from treeprobe.models import Batcher, Embedding, Encoder, EncoderConfig, find_encoder, focus_or_mean
from treeprobe.models.encoders import ENCODERS
from treeprobe.tasks import agreement
from treeprobe.tasks.classification.model import Classifier
from treeprobe.tasks.classification.noise import Noise

ALL, MIXED = np.arange(5), np.array([1, -1, 0, -1, -1])


def pack(sentences, kind, focus):
    builder = graphs.CorpusBuilder(kind.graphs)
    for sentence, position in zip(sentences, focus):
        builder.add(sentence, position)
    corpus = builder.build()
    torch.manual_seed(0)
    embedding = Embedding.from_scratch(dict.fromkeys(corpus.types, 2), 6)
    embedding.table.detach().normal_()
    return corpus, embedding


def build(name, sentences, focus):
    kind = find_encoder(name)
    batch = Batcher(*pack(sentences, kind, focus))(ALL)
    return kind(EncoderConfig(6, 10)), batch


@pytest.mark.parametrize("name", ENCODERS)
def test_a_sentence_with_a_focus_is_read_there_whatever_its_neighbours_have(name, sentences):
    encoder, batch = build(name, sentences, MIXED)
    assert_close(encoder(batch)[MIXED >= 0], encoder(replace(batch, focus=MIXED.clip(0)))[MIXED >= 0], name)


@pytest.mark.parametrize("name", ["linear", "gcn", "gat", "rgcn", "transformer", "latent", "top-down"])
def test_these_take_the_mean_of_the_words_states(name, sentences):
    encoder, batch = build(name, sentences, MIXED)
    states = encoder.node_states(batch)
    words = states[word_nodes(batch.forest(encoder.graphs[0]), batch.offsets)] if encoder.graphs else states
    each = words.split(batch.lengths.tolist())
    assert_close(encoder(batch), torch.stack([h.mean(0) if at < 0 else h[at] for h, at in zip(each, MIXED)]), name)


@pytest.mark.parametrize("name", ["rerooted", "bidirectional"])
def test_these_are_read_at_the_root(name, sentences):
    encoder, batch = build(name, sentences, [-1] * 5)
    roots = batch.forest(encoder.graphs[0]).roots
    assert_close(encoder(batch), encoder.node_states(batch)[roots, -10:], name)


def test_the_bilstm_gives_its_two_final_states(sentences):
    encoder, batch = build("bilstm", sentences, [-1] * 5)
    states = encoder.node_states(batch)
    expected = torch.cat([states[batch.offsets[1:] - 1, :10], states[batch.offsets[:-1], 10:]], 1)
    assert_close(encoder(batch), expected, "final states")


def test_the_linear_encoder_is_the_word_vectors_alone(sentences):
    encoder, batch = build("linear", sentences, MIXED)
    assert list(encoder.parameters()) == []
    assert torch.equal(encoder.node_states(batch), batch.vectors[batch.tokens])


def test_word_dropout_spares_only_real_focus_words(sentences):
    batcher = Batcher(*pack(sentences, Encoder, MIXED))
    noise, batch = Noise(agreement.Settings(word_dropout=0.9), batcher), batcher(ALL)
    kept = np.all([noise(batch, ALL, step).tokens == batch.tokens for step in range(9)], 0)
    assert np.flatnonzero(kept).tolist() == [1, batch.offsets[2]]


class First(Encoder):
    def forward(self, batch):
        return batch.vectors[batch.tokens[batch.offsets[:-1]]]


class ByHand(Encoder):
    def forward(self, batch):
        return batch.vectors[batch.tokens[batch.offsets[:-1] + batch.focus]]


class ByProperty(Encoder):
    def forward(self, batch):
        return batch.vectors[batch.tokens[batch.focus_words]]


class Aware(Encoder):
    focus_optional = True

    def forward(self, batch):
        return focus_or_mean(batch, batch.vectors, batch.tokens)


def scores(kind, sentences, focus):
    corpus, embedding = pack(sentences, kind, focus)
    model = Classifier(agreement.Settings(hidden_size=6), embedding, encoder=kind)
    return model.log_odds(model.batcher(corpus))


@pytest.mark.parametrize("kind", [ByHand, ByProperty])
def test_a_users_encoder_that_needs_a_focus_is_refused_sentences_without(kind, sentences):
    assert len(scores(kind, sentences, [0] * 5)) == 5
    with pytest.raises(graphs.InputError, match="reads at the focus word, but"):
        scores(kind, sentences, MIXED)


@pytest.mark.parametrize("kind", [First, Aware])
def test_one_that_ignores_the_focus_or_does_without_takes_them(kind, sentences):
    assert np.isfinite(scores(kind, sentences, MIXED)).all()


def test_the_contract_catches_one_that_only_claims_to_do_without():
    class Claiming(ByHand):
        focus_optional = True

        def __init__(self, config):
            super().__init__(config)
            self.output_size = config.input_size

    with pytest.raises(AssertionError, match="without a focus word"):
        agreement.CONTRACT["batching"](Claiming)
