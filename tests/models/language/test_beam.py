import math

import numpy as np
import pytest
import torch
from plain_rnng import CLOSE, action_scores, after, choices, derivations, empty_stack, small_rnng
from scipy.special import logsumexp

from treeprobe.graphs import InputError, draw_text
from treeprobe.models.language.actions import tree_steps
from treeprobe.models.language.rnng_model import RNNGModel
from treeprobe.models.language.scoring import NoParse
from treeprobe.models.language.vocabulary import Lexicon


def scorer(network, beam):
    words = ["a", "b", "<eos>", "<unk>", *(f"w{number}" for number in range(4, network.words))]
    return RNNGModel(network, Lexicon(words, network.label_names), beam)


def actions_of(model, parse):
    steps = tree_steps(parse.sentence.constituency, parse.sentence.words)
    return [model.lexicon.ids[step] if isinstance(step, str) else step.label or CLOSE for step in steps]


@torch.no_grad()
def plain_bounds(network, words, size):
    """The search for one sentence, one hypothesis at a time."""

    def best(hypotheses, count):
        return sorted(hypotheses, key=lambda each: -each[0])[:count]

    beam, bounds, word_beam = [(0.0, empty_stack(network))], [], math.ceil(size / 10)
    for word in words:
        active, found, floor, generated = beam, [], -math.inf, 0
        while active and generated < size:
            fringe = [
                (total + float(score), stack, action)
                for total, stack in active
                for action, score in choices(network, stack).items()
                if action == word or isinstance(action, str)
            ]
            lexical = [each for each in fringe if each[2] == word and each[0] > floor]
            kept = best([each for each in fringe if each[2] != word] + lexical, size)
            passed = best(lexical, max(math.ceil(size / 100), sum(each[2] == word for each in kept)))
            found, generated = best(found + passed, word_beam), generated + len(passed)
            floor = found[-1][0] if len(found) == word_beam else -math.inf
            going = [each for each in kept if each[2] != word and each[0] > floor]
            active = [(total, after(network, stack, action)) for total, stack, action in going]
        beam = [(total, after(network, stack, word)) for total, stack, _ in found]
        bounds.append(logsumexp([total for total, _ in beam]))
    return bounds


@pytest.mark.slow
@pytest.mark.parametrize("layers", [1, 2])
def test_a_wide_beam_gives_the_sum_over_all_trees_and_the_best_of_them(layers):
    network = small_rnng(stack_size=5 - layers + 1, layers=layers, labels=("X", "NP")[:layers]).double()
    model, words = scorer(network, 100_000), [0, 1, 4, 2]
    found = model.score_regions([["a", "b", "w4", "<eos>"]])[0].cumsum()
    for length in (1, 2, 3, 4):
        every, scores = zip(*derivations(network, words[:length]))
        assert found[length - 1] == pytest.approx(logsumexp(scores), abs=1e-10)
        parse = model.parse(" ".join(["a", "b", "w4"][:length]), prefix=length < 4)
        assert (parse.log_probability, parse.lower_bound) == pytest.approx((max(scores), found[length - 1]))
        best = every[np.argmax(scores)]
        closed = best[:-1] if length == 4 else best + [CLOSE] * len(parse.open_phrases)
        assert actions_of(model, parse) == closed
    assert len(every) > 20


def test_what_may_follow_a_prefix_sums_to_one_under_a_wide_beam_and_to_less_under_a_narrow_one():
    network, texts = small_rnng(stack_size=4), [["a", word] for word in ("a", "b", "<eos>", "<unk>", "w4")]
    wide, narrow = (np.array(scorer(network, beam).score_regions(texts)) for beam in (100_000, 2))
    assert np.exp(wide[:, 1]).sum() == pytest.approx(1, abs=1e-12)
    assert np.exp(narrow[:, 1]).sum() < 0.99
    assert (narrow.sum(1) < wide.sum(1)).all()


@pytest.mark.slow
@pytest.mark.parametrize(("beam", "size"), [(1, 9), (4, 9), (25, 9), (110, 5), (12, 1600)])
def test_a_narrow_beam_keeps_what_a_plain_search_does(beam, size):
    network = small_rnng(size, labels=("X", "NP", "VP"), stack_size=12, adaptive=True, seed=beam).double()
    words = [0, size - 1, 1, max(4, size // 2), 0]
    model = scorer(network, beam)
    (found,) = model.score_regions([[model.lexicon.words[word] for word in words]])
    assert found.cumsum() == pytest.approx(plain_bounds(network, words, beam), abs=1e-10)
    parse = model.parse(" ".join(model.lexicon.words[word] for word in words))
    assert parse.log_probability == pytest.approx(action_scores(network, actions_of(model, parse)).sum().item())


@pytest.mark.slow
def test_scores_do_not_depend_on_the_batch_and_each_prefix_is_searched_once(monkeypatch):
    model, chance = scorer(small_rnng(800, stack_size=30, adaptive=True, sizes=(8, 16)), 20), np.random.default_rng(0)
    texts = [list(chance.choice(["a", "b", "w700"], chance.integers(1, 6))) for _ in range(12)]
    texts += [["a", f"w{number}"] for number in range(490, 510)]
    alone = [model.score_regions([text])[0] for text in texts]
    advance, searched = model.search.advance, []
    monkeypatch.setattr(model.search, "advance", lambda *asked: searched.append(len(asked[2])) or advance(*asked))
    for model.prefixes_at_once in (1, 50):
        searched.clear()
        assert np.concatenate(model.score_regions(texts)) == pytest.approx(np.concatenate(alone), abs=1e-12)
        assert sum(searched) == len({tuple(text[: stop + 1]) for text in texts for stop in range(len(text))})
    names = model.score_words(["a"], [text[1] for text in texts[12:]]).raw[0]
    assert names == pytest.approx([scores[1] for scores in alone[12:]], abs=1e-12)


def test_a_second_sentence_starts_from_an_empty_stack():
    model = scorer(small_rnng(stack_size=3, layers=2), 10_000)
    both, second = model.score_regions([["b <eos>", "a b"], ["a b"]])
    assert both[1] == pytest.approx(second[0], abs=1e-10)


def test_a_text_without_a_parse_is_an_error_that_names_it():
    model = scorer(small_rnng(stack_size=3), 100)  # which has room for two words
    assert [list(scores) for scores in model.score_regions([[""]])] == [[0]]
    with pytest.raises(NoParse, match="a beam of 100 finds no parse of 'a b a b'") as caught:
        model.score_sentences(["a b", "a b a b", "b"])
    assert caught.value.index == 1
    for failing in (lambda: model.score_words("a b a", "b"), lambda: model.parse("a b a")):
        with pytest.raises(NoParse):
            failing()


def test_a_prefix_is_drawn_with_its_open_phrases_marked():
    model = scorer(small_rnng(stack_size=2, labels=("S",)), 10)
    drawings = [draw_text(parse.tree(), ["yak"]) for parse in (model.parse("yak"), model.parse("yak", prefix=True))]
    assert drawings == ["S\n└─ yak", "S…\n└─ yak"]


@pytest.mark.parametrize("beam", [0, 2.5, True, 10**9])
def test_an_impossible_beam_is_refused(beam):
    with pytest.raises(InputError, match="the beam must be a whole number from 1"):
        scorer(small_rnng(), beam)
