from pathlib import Path

import numpy as np
import pytest
import torch

from treeprobe.graphs import Sentence
from treeprobe.models import Batcher, Embedding, find_encoder
from treeprobe.models.words.embedding import MASK, UNKNOWN, Vocabulary
from treeprobe.tasks import agreement
from treeprobe.tasks.agreement.dataset import DatasetBuilder
from treeprobe.tasks.agreement.nouns import swappable_nouns
from treeprobe.tasks.agreement.settings import Settings
from treeprobe.tasks.agreement.task import AGREEMENT
from treeprobe.tasks.classification.noise import Noise

ENGLISH = [
    "the key/0 to doors/1 _ species/0",
    "mice/1 _ that cats/1 contain species/1 dogs/1 rats/1 bats/1 hens/1 owls/1",
]
UNSEEN = ["fern", "ferns", "lily", "lilies", "contains", "moss", "as", "ass"]


def prepared(texts, **choices):
    """From words marked /0 for a singular noun and /1 for a plural. A word's vector is the number of its row."""
    settings = Settings(**choices)
    builder = DatasetBuilder(find_encoder("bilstm"), settings)
    for text in texts:
        words, _, marks = zip(*(word.partition("/") for word in text.split()))
        nouns = [tuple(place for place, mark in enumerate(marks) if mark == number) for number in "01"]
        builder.add(agreement.Item(text, Sentence(words), words.index("_"), False, None, None, None, *nouns))
    dataset = builder.build()
    vocabulary = Vocabulary([word for word in dataset.corpus.types if word != MASK] + UNSEEN)
    return settings, dataset, Embedding(vocabulary, torch.arange(len(vocabulary), dtype=torch.float32)[:, None])


def spelled(rows, embedding):
    return [["_", UNKNOWN, *embedding.vocabulary.words][int(row)] for row in rows]


def noisy(steps, **choices):
    """Each step's words, for a batch of the second sentence and then the first."""
    settings, dataset, embedding = prepared(ENGLISH, **choices)
    batcher, chosen = Batcher(dataset.corpus, embedding), np.array([1, 0])
    noise = Noise(settings, batcher, AGREEMENT.swaps(dataset, embedding.vocabulary, settings))
    batches = (noise(batcher(chosen), chosen, step) for step in steps)
    return [spelled(batch.vectors[batch.tokens, 0], embedding) for batch in batches]


def pools(texts):
    _, dataset, embedding = prepared(texts, noun_swaps=1)
    return [set(spelled(rows, embedding)) for rows in swappable_nouns(dataset, embedding.vocabulary)]


SINGULAR = {"key", "fern", "lily"}
PLURAL = {"doors", "mice", "cats", "dogs", "rats", "bats", "hens", "owls", "ferns", "lilies"}


def test_the_vocabularys_pairs_join_the_items_nouns_but_not_verbs_or_nouns_of_both_numbers():
    assert pools(ENGLISH) == [SINGULAR, PLURAL]


def test_a_language_whose_plurals_do_not_end_in_s_keeps_to_its_items_nouns():
    assert pools(["hund/0 _ katzen/1 und autos/1"]) == [{"hund"}, {"katzen", "autos"}]


def test_a_noun_gives_way_to_any_of_its_number_and_no_other_word_changes():
    marked = [word.partition("/") for word in f"{ENGLISH[1]} {ENGLISH[0]}".split()]
    expected = [{"0": SINGULAR, "1": PLURAL, "": {word}}[mark] for word, _, mark in marked]
    assert list(map(set, zip(*noisy(range(200), noun_swaps=1)))) == expected


def test_the_rates_are_the_shares_of_words_that_change_and_the_mask_is_never_dropped():
    swapped, dropped = np.array(noisy(range(400), noun_swaps=0.25)), np.array(noisy(range(400), word_dropout=0.25))
    assert (swapped == "species").sum() / 800 == pytest.approx(0.75, abs=0.05)
    assert (dropped == UNKNOWN).sum() / (400 * 15) == pytest.approx(0.25, abs=0.02)
    assert (dropped[:, [1, 15]] == "_").all()


def test_a_step_draws_the_same_whatever_came_before_it():
    choices = {"noun_swaps": 0.5, "word_dropout": 0.2}
    assert noisy([5], **choices) == noisy(range(6), **choices)[5:] != noisy([5], seed=1, **choices)


def test_each_kind_of_noise_reaches_the_training_from_the_command_line(command, generated):
    runs = {"plain": [], "swapped": ["--noun-swaps", 0.5], "dropped": ["--word-dropout", 0.5]}
    for name, noise in runs.items():
        options = "--preset", "best", "--encoder", "bilstm", "--keep-punctuation", "--hidden-size", 4, "--epochs", 1
        options += "--flips", 0, "--generated", 0, "--noun-swaps", 0, "--word-dropout", 0, *noise
        assert command("agreement", "train", "--train", generated / "valid.jsonl", *options, "--out", name).code == 0
    assert len({Path(name, "weights.safetensors").read_bytes() for name in runs}) == 3
    assert not agreement.load_run("plain").settings.hide_punctuation


def test_items_that_mark_no_nouns_are_left_alone_with_a_warning():
    settings, dataset, embedding = prepared(["the key _"], noun_swaps=1)
    with pytest.warns(UserWarning, match="no noun can be swapped"):
        assert AGREEMENT.swaps(dataset, embedding.vocabulary, settings) is None
