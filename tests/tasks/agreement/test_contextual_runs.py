import json
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from language_models import save_bert

from treeprobe.graphs import Dependencies, InputError, Sentence
from treeprobe.models import Batcher, ContextualCache, ContextualEmbedding, find_encoder
from treeprobe.tasks import agreement
from treeprobe.tasks.agreement.dataset import load_dataset
from treeprobe.tasks.agreement.settings import Settings
from treeprobe.tasks.classification import training
from treeprobe.tasks.classification.noise import Noise
from treeprobe.tasks.classification.word_inputs import cache_layers

pytest.importorskip("transformers")
pytestmark = pytest.mark.slow

BILSTM = find_encoder("bilstm")


@pytest.fixture
def train(train, bert, generated):
    return lambda name="run", **options: train(name, generated / "valid.jsonl", **{"contextual": bert, **options})


def parsed_item(subject, other):
    words = ("the", subject, "to", "the", other, ",", "is", "here")
    arcs = Dependencies((1, 7, 4, 4, 1, 7, 7, -1), ("det", "nsubj", "case", "det", "nmod", "punct", "cop", "root"))
    sentence = Sentence(words, arcs, lemmas=tuple(word.removesuffix("s") for word in words))
    singular, plural = (tuple(n for n in (1, 4) if words[n].endswith("s") == each) for each in (False, True))
    return agreement.Item(f"{subject} {other}", sentence, 6, 1 in plural, 1, None, None, singular, plural)


def respelled(item, place, form):
    words, lemmas = ((*each[:place], form, *each[place + 1 :]) for each in (item.sentence.words, item.sentence.lemmas))
    return replace(item, sentence=replace(item.sentence, words=words, lemmas=lemmas))


@pytest.mark.parametrize("hide_punctuation", [False, True])
def test_the_masked_verbs_form_changes_no_contextual_vector(bert, tmp_path, monkeypatch, hide_punctuation):
    items = [parsed_item(*nouns) for nouns in product(("key", "keys"), ("door", "doors", "box"))]
    settings = Settings(contextual=bert, flips=2, generated=2, hide_punctuation=hide_punctuation)

    def vectors(name, items):
        monkeypatch.setenv("TREEPROBE_CACHE", str(tmp_path / name))  # so that the model itself is asked each time
        agreement.write_items(items, tmp_path / f"{name}.jsonl")
        corpus = load_dataset([tmp_path / f"{name}.jsonl"], BILSTM, settings, training=True).corpus
        assert len(corpus) > 8
        return Batcher(corpus, ContextualEmbedding(ContextualCache(bert)))(np.arange(len(corpus))).vectors

    original = vectors("original", items)
    forms = ["is", "overgeneralises", "'s", "-LRB-", "\u200b", "***unk***"]
    assert torch.equal(
        vectors("verbs", [respelled(item, item.verb, form) for item, form in zip(items, forms)]), original
    )
    assert not torch.equal(vectors("other", [respelled(item, 0, "a") for item in items]), original)


def test_a_run_names_its_model_and_answers_alike_from_an_empty_cache(train, bert, generated, tmp_path):
    run = train(layer=2, word_dropout=0.1)
    named = json.loads((run.folder / "vocabulary.json").read_text())["contextual"]
    assert named == {"name": bert, "revision": ContextualCache(bert).revision, "layer": 2, "dtype": "float32"}
    assert sum(tensor.numel() for tensor in run.model.embedding.state_dict().values()) == 4 * 16
    before = agreement.predict(run, generated / "test.jsonl").log_odds
    shutil.rmtree(tmp_path / "cache")
    loaded = agreement.load_run(run.folder)
    assert np.array_equal(agreement.predict(loaded, generated / "test.jsonl").log_odds, before)
    assert agreement.evaluate(loaded, generated / "test.jsonl")["unknown_word_share"] == 0
    explanation = agreement.explain(loaded, generated / "test.jsonl")
    assert explanation.plural_probability == pytest.approx(1 / (1 + np.exp(-before[0])), abs=1e-5)


def test_a_resumed_run_that_filled_the_cache_equals_one_that_found_it_full(train, monkeypatch):
    def interrupt(progress, _):
        if progress.steps == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train("resumed", report=interrupt, word_dropout=0.2)
    resumed, whole = (train(name, word_dropout=0.2).model.state_dict() for name in ("resumed", "whole"))
    assert all(torch.equal(resumed[name], whole[name]) for name in whole)


def test_fine_tuning_keeps_the_layer_and_its_scale(train):
    base = train(layer=1, contextual_dtype="bfloat16")
    tuned = agreement.load_run(train("tuned", init=base.folder, contextual=None).folder)
    assert (tuned.model.embedding.layer, tuned.settings.contextual_dtype) == (1, "bfloat16")
    assert torch.equal(tuned.model.embedding.scale, base.model.embedding.scale)
    with pytest.raises(InputError, match="has layer 1, not 2"):
        train("other", init=base.folder, layer=2)


def test_a_model_whose_weights_have_changed_is_not_taken_for_the_runs(train, generated, tmp_path):
    run = train(contextual=str(save_bert(tmp_path / "model")))
    save_bert(tmp_path / "model", seed=1)
    with pytest.raises(InputError, match="no longer holds the model that the run was trained with"):
        agreement.evaluate(agreement.load_run(run.folder), generated / "test.jsonl")
    with pytest.raises(InputError, match="with another contextual model"):
        train(contextual=str(tmp_path / "model"))


def test_a_moved_model_is_found_in_the_current_folder_and_shows_its_progress(train, command, generated, tmp_path):
    run = train(contextual=str(save_bert(tmp_path / "elsewhere" / "model")))
    (tmp_path / "elsewhere" / "model").rename(tmp_path / "model")
    outcome = command("agreement", "evaluate", run.folder, generated / "test.jsonl", "--json")
    assert outcome.json["items"] == 100
    assert "reading sentences with" in outcome.err


def test_word_dropout_puts_zeros_in_a_words_place(bert, generated):
    settings = Settings(contextual=bert, word_dropout=0.5)
    corpus, chosen = load_dataset([generated / "valid.jsonl"], BILSTM, settings).corpus, np.arange(20)
    batcher = Batcher(corpus, ContextualEmbedding(ContextualCache(bert)))
    noisy = Noise(settings, batcher)(batcher(chosen), chosen, 0)
    kept = noisy.vectors[noisy.tokens].any(1)
    assert 0.3 < kept.float().mean() < 0.7
    assert kept[noisy.focus_words].all()
    assert torch.equal(noisy.vectors[noisy.tokens][kept], batcher(chosen).vectors[kept])


def test_layers_that_were_cached_together_need_no_model(train, bert, generated, monkeypatch):
    settings = Settings(contextual=bert)
    assert cache_layers(settings, [load_dataset([generated / "valid.jsonl"], BILSTM, settings).corpus], [0, None]) == 60
    monkeypatch.delattr(ContextualCache, "_opened")
    assert [train(str(layer), layer=layer).model.embedding.layer for layer in (0, 3)] == [0, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noun_swaps": 0.3}, "pass --noun-swaps 0"),
        ({"tune_vectors": True}, "stays frozen"),
        ({"vectors": "vectors.txt"}, "leave out --vectors"),
        ({"contextual": None, "layer": 0}, "name one with --contextual"),
        ({"contextual": " "}, "is empty"),
        ({"contextual_dtype": "int8"}, "contextual dtype"),
    ],
)
def test_options_that_mean_nothing_with_it_are_refused(train, options, message):
    with pytest.raises(InputError, match=message):
        train(**options)


def test_the_command_takes_a_model_and_a_layer(command, bert, generated):
    options = ("--contextual", bert, "--layer", 0, "--contextual-dtype", "bfloat16", "--epochs", 1, "--json")
    assert (
        command("agreement", "train", "--train", generated / "valid.jsonl", "--out", "run", *options).json["items"]
        == 60
    )
    settings = agreement.load_run("run").settings
    assert (settings.contextual, settings.layer, settings.contextual_dtype) == (bert, 0, "bfloat16")
