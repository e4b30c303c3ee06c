import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from language_models import SMALL, write_trees
from plain_rnng import CLOSE, action_scores

from treeprobe.graphs import InputError, read_treebank
from treeprobe.tasks import language
from treeprobe.tasks.language import training
from treeprobe.tasks.language.batches import TreeBatches
from treeprobe.tasks.language.corpus import TRAIN, VALID, map_tokens, pack_corpus
from treeprobe.tasks.language.settings import Settings
from treeprobe.tasks.language.team import Team
from treeprobe.tasks.language.trainer import Trainer
from treeprobe.tasks.language.treebanks import Skipped

RNNG = {**SMALL, "architecture": "rnng", "hold_out": 10}
FLAGS = [part for name, value in RNNG.items() for part in (f"--{name.replace('_', '-')}", str(value))]


@pytest.fixture
def trees(tmp_path):
    return write_trees(tmp_path / "trees.ptb")


def packed(path, **choices):
    """The training and validation symbols as text, and what was skipped."""
    skipped = Skipped()
    lexicon = pack_corpus([], [], path.parent, Settings(**choices), trees=[path], skipped=skipped)
    names = [*lexicon.words, "]", *(f"[{label}" for label in lexicon.labels)]
    return [" ".join(names[symbol] for symbol in map_tokens(path.parent / part)) for part in (TRAIN, VALID)], skipped


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({}, "[S [NP [NP It ] ] [VP 's \" ] ] <eos> [X <unk> ] <eos>"),
        ({"control": "left"}, "[X [X It 's ] \" ] <eos> [X <unk> ] <eos>"),
        ({"control": "right"}, "[X It [X 's \" ] ] <eos> [X <unk> ] <eos>"),
        ({"architecture": "lstm"}, "It 's \" <eos> <unk> <eos>"),
    ],
)
def test_traces_tags_and_the_outer_bracket_go_and_unary_chains_stay(tmp_path, choices, expected):
    tree = "( (S (NP-SBJ-1 (NP (PRP It))) (VP (VBZ \u2019s) (NP (-NONE- *T*-1)) (`` ``))))\n(ROOT (SYM <eos>))"
    (tmp_path / "a.mrg").write_text(tree, encoding="utf-8")
    assert packed(tmp_path / "a.mrg", **{"architecture": "rnng", **choices})[0] == [expected, ""]


def test_every_architecture_and_control_gets_the_same_sentences(trees):
    deep, long = "(S " * 20 + "(N deep)" + ")" * 20, "(S" + " (N long)" * 11 + ")"
    trees.write_text(f"{deep}\n{long}\n{trees.read_text()}")
    expected, skipped = packed(trees, stack_size=20, hold_out=7)
    assert skipped == Skipped(too_deep=2)
    assert all(part and "deep" not in part and "long" not in part for part in expected)
    for control in ("none", "left", "right", "random"):
        parts, also = packed(trees, stack_size=20, hold_out=7, architecture="rnng", control=control)
        assert [" ".join(word for word in part.split() if word[0] not in "[]") for part in parts] == expected
        assert also == skipped


def test_processes_share_out_every_sentence_once_even_if_some_get_none():
    model = Settings(**RNNG).new_model(9)
    symbols = np.array([symbol for word in range(1, 8) for symbol in (10, *[word] * word, 9, 0)], np.uint32)
    seen, counted = [], 0
    for rank in range(3):
        batches = TreeBatches(model, 12, symbols, Team(torch.device("cpu"), rank, 3))
        batches.shuffle(0, 1)
        for index in range(len(batches)):
            scores, tokens = batches.score(lambda batch: torch.from_numpy(batch.symbols), index)
            seen, counted = [*seen, *scores[scores > 0].tolist()], counted + tokens
    assert (sorted(seen), counted) == (sorted(symbols[symbols > 0]), 3 * 35)


def test_the_small_rnng_has_about_as_many_parameters_as_the_small_lstm():
    with torch.device("meta"):
        models = [Settings(architecture=name).new_model(30_000, 0, "X" * 40) for name in ("lstm", "rnng")]
    lstm, rnng = (sum(weight.numel() for weight in model.parameters()) for model in models)
    assert lstm < rnng < 1.04 * lstm


@pytest.mark.slow
def test_an_interrupted_rnng_resumes_to_the_same_weights_and_counts(trees, tmp_path, monkeypatch):
    def stop(_, step, total):
        if total and step == total - 3:
            raise KeyboardInterrupt

    (tmp_path / "text.txt").write_text("No tree here. Nor here.\n")
    options = {**RNNG, "trees": trees, "epochs": 2, "threads": 1}
    with pytest.warns(UserWarning, match="skipped 2 of the sentences for having no tree"):
        whole = language.train(tmp_path / "text.txt", tmp_path / "whole", **options)
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with pytest.warns(UserWarning, match="no tree"), pytest.raises(KeyboardInterrupt):
        language.train(tmp_path / "text.txt", tmp_path / "cut", report=stop, **options)
    resumed = language.train(tmp_path / "text.txt", tmp_path / "cut", **options)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)
    done = resumed.record["training"]
    assert (done["skipped"], done["labels"]) == ({"too_deep": 0, "without_tree": 2}, ["X", "NP", "S", "VP", "PP"])
    assert done["tokens_seen"] == 2 * done["train_tokens"]
    assert done["history"][1]["perplexity"] < done["history"][0]["perplexity"]
    assert sorted(path.name for path in resumed.folder.iterdir()) == ["run.json", "weights.safetensors", "words.json"]


@pytest.mark.slow
def test_a_continued_rnng_keeps_its_labels_and_its_perplexity_is_that_of_words_and_trees(trees, tmp_path):
    first = language.train((), tmp_path / "first", trees=list(read_treebank(trees=trees)), max_tokens=50, **RNNG)
    (tmp_path / "valid.ptb").write_text("(FRAG (NP (D the) (N yak)))")
    with pytest.warns(UserWarning, match="lacks 1 of the phrase labels, such as 'FRAG', and reads them as X"):
        run = language.train((), tmp_path / "more", trees=trees, valid=tmp_path / "valid.ptb", init=first.folder)
    lexicon, done = run.lexicon, run.record["training"]
    loss = -action_scores(run.model, ["X", "NP", lexicon.ids["the"], lexicon.unknown, CLOSE, CLOSE, lexicon.end]).sum()
    assert (done["valid_tokens"], done["valid_unknown_share"]) == (3, 1 / 3)
    assert done["perplexity"] == pytest.approx(math.exp(loss.item() / 3), rel=1e-4)
    record = json.loads((run.folder / "run.json").read_text())
    del record["training"]["labels"][1]
    (run.folder / "run.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="its files do not fit together"):
        language.load_run(run.folder)


@pytest.mark.slow
def test_mixed_precision_stays_close_to_float32():
    settings, losses = Settings(**RNNG, dropout=0, learning_rate=0.05), []
    symbols = np.tile(np.array([801, 5, 801, 700, 9, 800, 800, 0], np.uint32), 100)
    team = Team(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    for mixed in (False, True):
        torch.manual_seed(0)
        trainer = Trainer(settings.new_model(800).to(team.device), settings, symbols, symbols, 0, team, mixed)
        list(trainer.steps())
        losses.append(math.log(trainer.finish()))
    assert losses[0] == pytest.approx(losses[1], rel=0.05)


def test_validation_trees_that_are_all_too_deep_are_refused(trees, tmp_path):
    (tmp_path / "deep.ptb").write_text("(S " * 300 + "(N deep)" + ")" * 300)
    with pytest.warns(UserWarning, match="skipped 1"), pytest.raises(InputError, match="every tree of --valid is too"):
        language.train((), tmp_path / "run", trees=trees, valid=tmp_path / "deep.ptb", **RNNG)


@pytest.mark.slow
def test_left_branching_trees_are_opened_with_a_warning_about_the_beam(trees, tmp_path):
    language.train((), tmp_path / "run", trees=trees, control="left", max_tokens=1, **RNNG)
    with pytest.warns(UserWarning, match="a beam of 100 follows at most 10 sentence lengths"):
        language.load_model(tmp_path / "run")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.ptb", "--architecture", "rnng"], "an RNNG learns from trees"),
        (["--trees", "a.ptb", "--control", "left"], "an LSTM reads no trees"),
        (["--trees", "a.ptb", "--architecture", "rnn"], "did you mean 'rnng'"),
        (["--trees", "a.ptb", *FLAGS, "--control", "lefty"], "did you mean 'left'"),
        (["--trees", "a.ptb", *FLAGS], "a.ptb:2: the tree that opens here never closes"),
        ([], "there is no text to train on"),
    ],
)
def test_bad_requests_are_refused_and_leave_nothing(arguments, cause, command):
    Path("a.ptb").write_text("(S (N a))\n(S (N b)")
    outcome = command("lm", "train", *arguments, "--out", "run")
    assert (outcome.code, Path("run").exists()) == (1, False)
    assert cause in outcome.err.splitlines()[-1]
