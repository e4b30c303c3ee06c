from dataclasses import replace

import numpy as np
import pytest
import torch
from gpu import DEVICE, MARKS
from oracle import assert_close
from random_cells import random_cell

from treeprobe import graphs
from treeprobe.graphs import Forest, InputError, Sentence
from treeprobe.models import Batcher, BinaryTreeLSTM, Embedding, EncoderConfig, Layout, TreeLayer, find_encoder
from treeprobe.models.cells import BinaryCell

pytestmark = MARKS

BiLSTM = find_encoder("bilstm")


def resident(lengths, kind=BiLSTM):
    from treeprobe.models.resident.corpus import ResidentCorpus

    corpus = graphs.pack([Sentence(tuple(f"w{word % 7}" for word in range(length))) for length in lengths], ())
    embedding = Embedding.from_scratch(dict.fromkeys(corpus.types, 2), 4).to(DEVICE)
    encoder, batcher = kind(EncoderConfig(4, 3, "triton")).to(DEVICE), Batcher(corpus, embedding)
    return ResidentCorpus(encoder, batcher), encoder, batcher


def test_one_long_sentence_enlarges_its_own_batch_alone():
    lengths = np.append(np.random.default_rng(0).integers(5, 45, 9999), 5000)
    *usual, last = resident(lengths)[0].capacities(np.arange(10_000), 40)
    assert len(set(usual)) == 1
    assert usual[0][0] < 2.2 * 40 * lengths.mean()
    assert lengths[-40:].sum() <= last[0] < 1.6 * lengths[-40:].sum()


def test_a_batch_has_its_sentences_words_and_trees_across_the_parts_that_were_packed(monkeypatch):
    monkeypatch.setattr("treeprobe.models.resident.packing._SENTENCES_AT_ONCE", 2)
    (corpus, encoder, batcher), order = resident([3, 1, 70, 2, 5]), np.array([4, 2, 1, 4])
    found, expected = corpus.batch(*next(corpus.batches(order, 4))), batcher(order)
    vectors = batcher.embedding.table[found.words[0]]
    assert (found.words[0] >= 0).tolist() == [word < 81 for word in range(len(vectors))]
    for name, layout in encoder.layouts(expected).items():
        ours, nodes = found.layouts[name], len(layout.forest)
        assert ours.forest.height.tolist() == [*layout.forest.height, *[-1] * (len(ours.forest) - nodes)]
        assert ours.forest.roots.tolist() == layout.forest.roots.tolist()
        assert torch.equal(vectors[ours.rows[:nodes]], expected.vectors[layout.rows])


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (Layout(Forest.from_chains([4]), np.arange(4)), "one tree for each sentence"),
        (Layout(Forest.from_parents([2, 3, -1, -1]), np.arange(4)), "trees end to end"),
        (Layout(Forest.from_chains([2, 2]), np.array([0, 2, 2, 3])), "outside its own sentence"),
        (Layout(Forest.from_chains([2, 2]), np.arange(4), np.full(4, 0.5)), "whole numbers"),
    ],
)
def test_a_layout_that_is_not_sentence_by_sentence_is_refused(layout, message):
    with pytest.raises(InputError, match=message):
        resident([2, 2], type("Mixed", (BiLSTM,), {"layouts": lambda self, batch: {"mixed": layout}}))


def test_a_binary_layer_refuses_a_corpus_in_which_any_tree_is_not_binary():
    layout = Layout(Forest.from_parents([-1, 4, 4, 4, -1], [0, 0, 1, 2, 0]), np.arange(5))
    corpus = resident([1, 4], type("Wide", (BiLSTM,), {"layouts": lambda self, batch: {"wide": layout}}))[0]
    wide = corpus.batch(*next(corpus.batches(np.array([0]), 1))).layouts["wide"]
    with pytest.raises(InputError, match="not binary"):
        BinaryTreeLSTM(4, 3).to(DEVICE)(wide.forest, torch.ones(5, 4, device=DEVICE), rows=wide.rows)


def labelled(parents, slots, relations):
    return replace(Forest.from_parents(parents, slots), relation=np.array(relations))


def first_sentence_on_device(forest, cell):
    """The layer for a cell, and the layout of a batch of the forest's first tree alone."""

    class Own(BiLSTM):
        def __init__(self, config):
            super().__init__(config)
            self.own = TreeLayer(cell, "triton")

        def layouts(self, batch):
            return {"tree": Layout(forest, np.arange(len(forest)), np.arange(len(forest)))}

    corpus, encoder, _ = resident(np.bincount(forest.tree), Own)
    return encoder.own, corpus.batch(*next(corpus.batches(np.array([0]), 1))).layouts["tree"]


@pytest.mark.parametrize("downward", [False, True])
def test_a_cell_that_reads_labels_runs_on_a_padded_forest(downward):
    cell = next(cell for seed in range(50) if (cell := random_cell(seed, 4, 3)).by_label == 0)
    cell.steps = {name: [] for name in cell.steps}
    forest = labelled([1, -1, 1, 2, 1], [0, 0, 1, 0, 2], [3, 0, 1, 4, 3])
    layer, tree = first_sentence_on_device(forest, cell)
    assert len(tree.forest) > 5
    assert tree.marks[:5].tolist() == [*range(5)]
    x = torch.randn(5, 4, device=DEVICE, requires_grad=True)
    found = layer(tree.forest, x, rows=tree.rows, downward=downward)
    expected = TreeLayer(cell, "torch")(forest, x, downward=downward)
    assert not found[5:].any()
    assert_close(found[:5], expected, "h")
    inputs = x, cell.word.weight, cell.word.bias, cell.relation.weight
    for ours, theirs in zip(*(torch.autograd.grad(h.sum(), inputs) for h in (found, expected))):
        assert_close(ours, theirs, "a gradient")


@pytest.mark.parametrize("slots", [[0, 1, 0, 0, 2, 0], [0, 1, 0, 1, 1, 0]], ids=["too large", "shared"])
def test_a_slot_that_a_cell_cannot_take_is_found_anywhere_in_the_corpus(slots):
    layer, tree = first_sentence_on_device(labelled([2, 2, -1, 5, 5, -1], slots, [0] * 6), BinaryCell(4, 3))
    with pytest.raises(InputError, match="BinaryCell needs the torch back end"):
        layer(tree.forest, torch.ones(3, 4, device=DEVICE), rows=tree.rows)
