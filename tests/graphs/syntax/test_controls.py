import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import sentences

from treeprobe.graphs import Dependencies, Sentence, build_tree, with_control_trees
from treeprobe.graphs.syntax.controls import CONTROLS


def spans(sentence):
    tree = build_tree(sentence, "constituency")
    below = [[node] * (node < len(sentence.words)) for node in range(len(tree.parents))]
    for node, parent in enumerate(tree.parents[:-1]):
        below[parent] += below[node]
    return {tuple(sorted(words)) for words in below[len(sentence.words) :]}


@pytest.mark.parametrize(
    ("shape", "phrases", "heads"),
    [
        ("left", {(0, 1), (0, 1, 2), (0, 1, 2, 3)}, (1, 2, 3, -1)),
        ("right", {(2, 3), (1, 2, 3), (0, 1, 2, 3)}, (-1, 0, 1, 2)),
        ("balanced", {(0, 1), (2, 3), (0, 1, 2, 3)}, (1, -1, 1, 2)),
    ],
)
def test_a_shape_needs_no_parse(shape, phrases, heads):
    shaped = with_control_trees(Sentence(tuple("abcd")), shape)
    assert (spans(shaped), shaped.dependencies.heads) == (phrases, heads)


@given(sentences(), st.sampled_from(CONTROLS), st.sampled_from([0, 0.3, 1]))
def test_every_control_is_a_tree_over_the_words_in_order_and_repeats(sentence, shape, rate):
    control = with_control_trees(sentence, shape, rate, seed=3)
    assert control == with_control_trees(sentence, shape, rate, seed=3)
    assert len(spans(control)) == len(sentence.words) - 1
    assert all(span == tuple(range(span[0], span[-1] + 1)) for span in spans(control))
    assert control.dependencies.heads.count(-1) == 1


def test_a_word_that_moves_does_not_keep_its_relation():
    true = Sentence(("w",) * 200, Dependencies((-1, *[0] * 199), tuple(map(str, range(200)))))
    kept = zip(true.dependencies.relations, with_control_trees(true, corruption=1).dependencies.relations)
    assert sum(old == new for old, new in kept) < 10


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_about_the_chosen_share_of_phrases_and_arcs_goes_wrong(rate):
    true = with_control_trees(Sentence(("w",) * 3000), "random")
    spoiled = with_control_trees(true, corruption=rate)
    assert len(spans(true) - spans(spoiled)) / 3000 == pytest.approx(rate, abs=0.025)
    moved = sum(a != b for a, b in zip(true.dependencies.heads, spoiled.dependencies.heads))
    assert moved / 3000 == pytest.approx(rate, abs=0.025)
    assert spoiled != with_control_trees(true, corruption=rate, seed=1)
