import math

import numpy as np
import pytest
import torch
from plain_rnng import CLOSE, action_scores, derivations, small_rnng, symbols_of

from treeprobe.graphs import Forest, sentence_from
from treeprobe.models.language.actions import Bracket, stack_needed, steps_tree, tree_steps
from treeprobe.models.language.derivations import derive
from treeprobe.models.layers import using_backend

pytestmark = pytest.mark.slow

SENTENCES = [
    ["X", "NP", 0, 700, CLOSE, "X", 4, "NP", "NP", 3, CLOSE, CLOSE, 1, 0, CLOSE, 799, CLOSE, 2],
    ["NP", 1, CLOSE, 2],
    ["X", 0, 1, 3, 4, 0, 1, CLOSE, 2],  # which fills the stack
    ["X", "X", "X", "NP", 3, CLOSE, 3, CLOSE, 501, CLOSE, CLOSE, 2],
]


def swept(model, sentences):
    symbols = np.array([symbol for actions in sentences for symbol in symbols_of(model, actions)])
    return model(derive(symbols, model.words, model.end))


@pytest.mark.filterwarnings("error")  # such as that a cell is not compiled
@pytest.mark.parametrize(("backend", "layers", "adaptive"), [("fused", 1, True), ("torch", 2, False)])
def test_the_sweeps_give_the_loss_and_gradients_of_one_action_at_a_time(backend, layers, adaptive):
    model, results = small_rnng(800, stack_size=7, layers=layers, adaptive=adaptive), []
    with using_backend(model, backend):
        for scores in (swept(model, SENTENCES), torch.cat([action_scores(model, each) for each in SENTENCES])):
            results.append([scores, *torch.autograd.grad(scores.sum(), list(model.parameters()))])
    assert all(gradient.abs().max() > 0 for gradient in results[1])
    torch.testing.assert_close(*results, atol=2e-5, rtol=1e-4)


def test_the_probabilities_of_all_sentences_and_trees_sum_to_one():
    model = small_rnng(3, end=1, stack_size=3).double()
    every, scores = zip(*derivations(model))
    # A label; a word or a phrase of one word; and perhaps another word, for which alone there is room.
    assert len(every) == 2 * (2 + 2 * 2) * 3
    found = [float(part.sum()) for part in swept(model, every).detach().split(list(map(len, every)))]
    assert math.fsum(map(math.exp, found)) == pytest.approx(1, abs=1e-12)
    assert found == pytest.approx(scores, abs=1e-12)


def test_a_phrase_depends_on_its_label_and_the_order_of_its_children():
    model = small_rnng(stack_size=9)
    phrases = [["X", 0, 1, 3, 4], ["NP", 0, 1, 3, 4], ["X", 1, 0, 3, 4], ["X", 0, 3, 1, 4]]
    following = [swept(model, [["X", *phrase, CLOSE, 0, CLOSE, 2]])[-3].item() for phrase in phrases]
    assert len(set(following)) == 4


def test_the_forests_are_those_that_their_parents_give():
    model = small_rnng(800)
    batch = derive(np.array([symbol for each in SENTENCES for symbol in symbols_of(model, each)]), 800, 2)
    for forest in (batch.phrases, batch.stacks):
        plain = Forest.from_parents(forest.parent)
        assert (forest.height.tolist(), forest.tree.tolist()) == (plain.height.tolist(), plain.tree.tolist())
    batch.phrases.check_binary()


def test_a_tree_and_its_actions_give_each_other():
    sentence = sentence_from(trees="(S (NP (NP (D the) (N cat))) (VP (V sat) (PP (P on) (N it))) (. .))")
    steps = tree_steps(sentence.constituency, sentence.words)
    assert steps[:4] == [Bracket("S"), Bracket("NP"), Bracket("NP"), "the"]
    assert stack_needed(steps) == 7  # (S NP (VP sat (PP on it
    assert steps_tree(steps) == (sentence.constituency, [])
    tree, unfinished = steps_tree(steps[:9])
    assert (tree.labels, [tree.label(node) for node in unfinished]) == (("NP", "NP", "VP", "S"), ["VP", "S"])
