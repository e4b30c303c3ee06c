"""Files that released versions wrote. They are never written again: each must keep opening, with the same results."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from treeprobe.graphs import InputError
from treeprobe.tasks import agreement, coreference, labels, language
from treeprobe.tasks.language.corpus import pack_corpus
from treeprobe.tasks.running.steps import _digest

STORED = Path(__file__).parent / "stored"
"""A folder for each release. The second reads the items, text and vectors of the first."""
ITEMS, TEXT, VECTORS = (
    STORED / "1" / name for name in ("items.jsonl", "unfinished/text.txt", "unfinished/vectors.txt")
)


@pytest.mark.parametrize(
    "expected", sorted(STORED.glob("*/*.json")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_stored_run_scores_stored_items_as_it_did(expected):
    run = agreement.load_run(expected.with_suffix(""))
    rows = agreement.predict(run, [ITEMS]).rows()
    for row, stored in zip(rows, json.loads(expected.read_text()), strict=True):
        assert {key: row[key] for key in stored} == pytest.approx(stored, abs=1e-5)


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/language-model")), ids=lambda path: path.parent.name)
def test_a_stored_language_model_scores_as_it_did(folder, command):
    expected = float((folder.parent / "language-model.txt").read_text())
    found = command("lm", "score", "--model", folder, "--context", "the otter", "--word", "swims", "--json").json
    assert found["log_probability"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("folder", "task", "jobs"),
    [("1/study", agreement, 9), ("2/study", agreement, 9), ("3/labels", labels, 4), ("3/principle-c", coreference, 10)],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_stored_studys_jobs_are_all_used_again(folder, task, jobs, tmp_path):
    study = shutil.copytree(STORED / folder, tmp_path / "study")
    result = task.run_study(study / "study.toml", study, jobs=1)
    assert (result["cells"], result["failures"]) == ({"ran": 0, "finished": jobs}, [])


def test_a_stored_classifier_of_labelled_sentences_predicts_as_it_did():
    folder = STORED / "3/labels"
    header, rows = labels.predict(next(folder.glob("cells/train-*/run")), folder / "sentences.csv").table()
    for row, stored in zip(rows[:4], json.loads((folder / "predictions.json").read_text()), strict=True):
        assert dict(zip(header, row)) == pytest.approx(stored, abs=1e-5)


@pytest.mark.slow
def test_options_that_a_stored_run_ignored_stay_ignored_and_a_new_run_applies_them(tmp_path):
    """The run was trained as a BiLSTM with ``layers=2`` and ``dropout=0.5``, which it only recorded."""
    old = shutil.copytree(STORED / "1/ignored-options", tmp_path / "old")
    settings = agreement.load_run(old).settings
    choices = {name: getattr(settings, name) for name in ("encoder", "encoder_options", "hidden_size", "epochs")}
    choices |= {"learning_rate": 0.05, "averaging": 0.0, "vectors": VECTORS}
    with pytest.raises(InputError, match="with another meaning of the encoder's options;"):
        agreement.train(ITEMS, old, **choices)
    new = agreement.train(ITEMS, tmp_path / "new", **choices).folder
    for folder, expected in ((old, (1, 0.0)), (new, (2, 0.5))):
        tuned = agreement.train(ITEMS, tmp_path / f"{folder.name}-tuned", init=folder)
        for run in (agreement.load_run(folder), tuned, agreement.load_run(tuned.folder)):
            assert (run.model.encoder.leftwards_stack.depth, run.model.encoder.leftwards_stack.rate) == expected


@pytest.mark.slow
def test_a_stored_job_that_ignored_an_option_is_not_used_again(tmp_path):
    study = shutil.copytree(STORED / "1/ignored-options-study", tmp_path / "study")
    assert agreement.run_study(study / "study.toml", study, jobs=1)["failures"] == []
    runs = map(agreement.load_run, study.glob("cells/train-*/run"))
    assert sorted(run.model.encoder.layer_stack.depth for run in runs) == [1, 2]


def test_a_stored_study_whose_answers_are_nan_publishes_nothing(tmp_path):
    study = shutil.copytree(STORED / "1/study", tmp_path / "study")
    path = next(study.glob("cells/score-*/log-odds.npy"))
    np.save(path, np.load(path) * np.nan)
    record = path.with_name("cell.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"digest": _digest(path.parent, [path.name])}))
    with pytest.raises(InputError, match="has NaN as the answer to item 1 "):
        agreement.run_study(study / "study.toml", study, jobs=1)


def assert_resumed(run, steps, stopped, expected):
    """Starting afresh would reach the same weights, so the steps that were taken are checked too."""
    assert steps == list(range(stopped + 1, run.record["training"]["steps"] + 1))
    torch.testing.assert_close(load_file(run.folder / "weights.safetensors"), load_file(expected), atol=1e-4, rtol=0)


def train_classifier(stored, folder, backend):
    """The call that made the stored folder, repeated on a copy. Returns the run and the steps that it took."""
    steps = []
    run = agreement.train(
        ITEMS,
        shutil.copytree(STORED / stored, folder),
        vectors=VECTORS,
        report=lambda progress, _: steps.append(progress.steps),
        backend=backend,
        encoder="head",
        hidden_size=3,
        batch_size=2,
        epochs=4,
        learning_rate=0.05,
        averaging=0.5,
        word_dropout=0.3,
        noun_swaps=0.5,
        tune_vectors=True,
    )
    return run, steps


def train_language_model(stored, folder, text=TEXT, **choices):
    steps, sizes = [], {"embedding_size": 3, "hidden_size": 4, "batch_size": 4, "steps": 8}
    run = language.train(
        text,
        shutil.copytree(STORED / stored, folder),
        report=lambda _, done, total: steps.append(done),
        epochs=2,
        hold_out=4,
        dropout=0.2,
        learning_rate=0.05,
        **sizes | choices,
    )
    return run, steps


@pytest.mark.parametrize(
    ("release", "backend", "weights"),
    [("1", None, "unfinished/classifier.safetensors"), ("2", "torch", "head/weights.safetensors")],
)
def test_an_unfinished_classifier_resumes_to_the_released_weights(release, backend, weights, tmp_path):
    run, steps = train_classifier(f"{release}/unfinished/classifier", tmp_path / "run", backend)
    assert_resumed(run, steps, 5, STORED / release / weights)


@pytest.mark.parametrize(
    ("release", "weights"),
    [("1", "unfinished/language-model.safetensors"), ("2", "language-model/weights.safetensors")],
)
def test_an_unfinished_language_model_resumes_to_the_released_weights(release, weights, tmp_path):
    run, steps = train_language_model(f"{release}/unfinished/language-model", tmp_path / "run")
    assert_resumed(run, steps, 4, STORED / release / weights)


def test_an_unfinished_rnng_resumes_to_the_released_weights(tmp_path):
    choices = {
        "architecture": "rnng",
        "trees": [STORED / "3/trees.ptb"],
        "embedding_size": 4,
        "batch_size": 2,
        "steps": 4,
    }
    run, steps = train_language_model("3/unfinished/language-model", tmp_path / "run", (), **choices)
    assert_resumed(run, steps, 5, STORED / "3/language-model/weights.safetensors")


def test_repeating_the_call_of_a_finished_run_trains_nothing(tmp_path):
    assert train_classifier("2/head", tmp_path / "classifier", "torch")[1] == []
    assert train_language_model("2/language-model", tmp_path / "language-model")[1] == []


def test_a_text_gives_the_words_and_tokens_that_it_gave(tmp_path):
    stored = STORED / "1/unfinished"
    lexicon = pack_corpus([TEXT], [], tmp_path, language.Settings(hold_out=4))
    assert list(lexicon.words) == json.loads((stored / "language-model/tokens.json").read_text())
    for name in ("train.tokens", "valid.tokens"):
        assert (tmp_path / name).read_bytes() == (stored / "language-model" / name).read_bytes()
