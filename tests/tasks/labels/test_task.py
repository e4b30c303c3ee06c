from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics

from treeprobe.graphs import InputError
from treeprobe.tasks import agreement, labels
from treeprobe.tasks.labels.metrics import confusion_matrix, label_scores

PAIRS = [("a fine film", "good"), ("a dull film", "bad"), ("a film", "neither")] * 4


def weights(run):
    return {name: tensor.cpu() for name, tensor in run.model.state_dict().items()}


@pytest.mark.parametrize("seed", range(5))
def test_the_scores_are_scikit_learns(seed):
    random = np.random.default_rng(seed)
    targets, predicted = random.choice([0, 1, 3, 4], 12), random.choice([0, 1, 2, 3], 12)
    assert label_scores(targets, predicted)["macro_f1"] == pytest.approx(
        metrics.f1_score(targets, predicted, average="macro")
    )
    assert (
        confusion_matrix(targets, predicted, 6) == metrics.confusion_matrix(targets, predicted, labels=range(6))
    ).all()


def test_sentences_in_memory_are_learned_stored_and_scored(fit):
    run = fit(PAIRS, encoder="bilstm", epochs=30, learning_rate=0.05)
    summary = labels.evaluate(run.folder, pd.DataFrame([*PAIRS[:2], ("a fine film", "bad")], columns=["text", "label"]))
    assert (summary["accuracy"], summary["majority_baseline"], summary["macro_f1"]) == pytest.approx([2 / 3] * 3)
    assert (summary["classes"], summary["confusion"]) == (["bad", "good", "neither"], [[1, 1, 0], [0, 1, 0], [0] * 3])
    assert summary.confusion_frame().loc["bad", "good"] == 1
    assert summary.to_frame().loc["good"].tolist() == pytest.approx([1, 0.5, 1, 2 / 3])
    assert repr(summary).startswith("Results(items=3, accuracy=0.6667, macro_f1=0.6667, majority_baseline=0.6667, ")
    frame = labels.predict_text(run, ["a film", "a dull film"]).to_frame()
    assert frame["prediction"].tolist() == ["neither", "bad"]
    assert frame[["P(bad)", "P(good)", "P(neither)"]].sum(axis=1).tolist() == pytest.approx([1, 1])
    with pytest.raises(InputError, match="was not written by `agreement train`"):
        agreement.load_run(run.folder)


def test_texts_may_be_lists_of_words_and_a_table_or_labels_in_the_wrong_place_are_refused(fit):
    run = fit(PAIRS, encoder="linear")
    words, text = (labels.predict_text(run, [each]).rows() for each in (["dull", "film"], "dull film"))
    assert words == text
    with pytest.raises(InputError, match="the texts are a whole table"):
        labels.predict_text(run, pd.DataFrame(PAIRS, columns=["text", "label"]))
    with pytest.raises(InputError, match="the second argument is the run's folder"):
        labels.train(*zip(*PAIRS))


def test_two_words_that_were_read_as_a_pair_get_a_warning_and_a_real_pair_gets_none(fit, recwarn):
    run = fit(PAIRS, encoder="linear")
    recwarn.clear()
    labels.predict(run, [["dull", " bad "], ("dull", ""), ("a dull film", "unseen")])
    assert recwarn.list == []
    with pytest.warns(UserWarning, match="'dull' was read as a sentence, and 'film' as its label.*predict_text"):
        labels.predict(run, [["dull", "film"]])


def test_a_signed_label_is_written_as_it_is_and_a_formula_is_not(fit, tmp_path):
    pairs = [("a", "-1"), ("b", "+0.5"), ("c", "-1+1"), ("d", "=x")]
    labels.predict(fit(pairs, encoder="linear", valid=None), pairs).write_csv(tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["label"].tolist() == ["-1", "+0.5", "'-1+1", "'=x"]


def test_a_finished_run_is_known_by_its_sentences_in_memory(fit):
    first = fit(PAIRS, encoder="bilstm")
    assert fit(iter(PAIRS), encoder="bilstm").record == first.record
    with pytest.raises(InputError, match="already holds a run with another train file"):
        fit(PAIRS[1:], encoder="bilstm")


def test_an_unseen_label_is_refused_wherever_it_would_be_scored(fit, write):
    run, other = fit(PAIRS, encoder="bilstm"), write("other.csv", "text,label", "a,good", "b,superb")
    for call in (
        lambda: labels.evaluate(run, other),
        lambda: fit(PAIRS, "validated", encoder="bilstm", valid=other),
        lambda: fit(other, "tuned", init=run.folder),
    ):
        with pytest.raises(InputError, match=r"other.csv:3: the label 'superb' never occurred .*'bad', 'good'"):
            call()
    predictions = labels.predict(run, other)
    assert [row["label"] for row in predictions.rows()] == ["good", "superb"]
    with pytest.raises(InputError, match="only labelled sentences can be scored"):
        predictions.summary()


def test_fine_tuning_keeps_the_classes_that_its_sentences_lack(fit):
    base = fit(PAIRS, encoder="bilstm")
    tuned = fit([PAIRS[0], PAIRS[2]], "tuned", init=base.folder, learning_rate=1e-9)
    assert labels.load(tuned.folder).task.classes == ("bad", "good", "neither")
    torch.testing.assert_close(weights(tuned), weights(base), atol=1e-6, rtol=0)


def test_the_focus_decides_the_answer_and_cannot_then_be_left_out(fit):
    rows = [{"text": "fine dull", "focus": focus, "label": label} for focus, label in ((1, "good"), (2, "bad"))]
    run = fit(rows * 4, encoder="bilstm", epochs=30, learning_rate=0.05)
    assert labels.evaluate(run.folder, rows)["accuracy"] == 1
    with pytest.raises(InputError, match="has no focus, unlike the training sentences"):
        labels.predict_text(run.folder, "fine dull")


def subtrees(tree):
    opened = []
    for place, char in enumerate(tree):
        if char == "(":
            opened.append(place)
        elif char == ")":
            yield tree[opened.pop() : place + 1]


def test_one_sweep_over_the_nodes_is_a_step_over_every_subtree(trees, write, fit):
    base = fit(write("a.ptb", *trees), "base")
    options = {"init": base.folder, "batch_size": 1000, "epochs": 3, "learning_rate": 0.01}
    swept = fit(write("few.ptb", *trees[:8]), "swept", node_labels=True, **options)
    apart = fit(write("all.ptb", *(each for tree in trees[:8] for each in subtrees(tree))), "apart", **options)
    losses = [[check["train_loss"] for check in run.record["training"]["history"]] for run in (swept, apart)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-5)
    torch.testing.assert_close(weights(swept), weights(apart), atol=1e-4, rtol=0)


def test_interrupting_and_resuming_changes_nothing(trees, write, fit, monkeypatch):
    def stop(progress, total):
        if progress.steps == 3:
            raise KeyboardInterrupt

    path, options = write("a.ptb", *trees), {"node_labels": True, "epochs": 3, "word_dropout": 0.2}
    whole, steps = fit(path, "whole", **options), []
    monkeypatch.setattr("treeprobe.tasks.classification.training.CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        fit(path, report=stop, **options)
    resumed = fit(path, report=lambda progress, _: steps.append(progress.steps), **options)
    assert steps == [4, 5, 6]
    torch.testing.assert_close(weights(resumed), weights(whole), atol=0, rtol=0)


def test_the_commands_train_evaluate_and_predict(trees, write, command):
    train, test = write("train.ptb", *trees[:40]), write("test.ptb", *trees[40:])
    options = ("--node-labels", "--hidden-size", 16, "--epochs", 30, "--learning-rate", 0.03, "--json")
    assert command("classify", "train", "--train", train, "--out", "run", *options).json["sentences_seen"] == 1200
    result = command("classify", "evaluate", "run", test, "--json").json
    assert (result["items"], result["accuracy"], result["macro_f1"]) == (20, 1, 1)
    assert "label \\ prediction" in command("classify", "evaluate", "run", test).out
    rows = command("classify", "predict", "run", test, "--out", "out.csv", "--json").json
    assert [(row["id"], row["prediction"]) for row in rows] == [(str(n), t[1]) for n, t in enumerate(trees[40:], 1)]
    assert all(max(row["probabilities"], key=row["probabilities"].get) == row["prediction"] for row in rows)
    assert Path("out.csv").read_text().splitlines()[0] == "id,label,prediction,P(0),P(1),P(2)"
    assert "already exists" in command("classify", "predict", "run", test, "--out", "out.csv").refusal


def test_a_run_remembers_its_columns_unless_others_are_named(write, command):
    path = write("a.csv", "review,stars", "fine,5", "dull,1")
    columns = ("--text-column", "review", "--label-column", "stars")
    assert command("classify", "train", "--train", path, "--encoder", "bilstm", "--out", "run", *columns).code == 0
    assert command("classify", "evaluate", "run", path, "--json").json["items"] == 2
    assert command("classify", "train", "--train", path, "--init", "run", "--out", "tuned").code == 0
    other = write("b.csv", "review,y", "fine,5")
    assert "b.csv:1: there is no column 'stars'" in command("classify", "evaluate", "run", other).refusal
    assert command("classify", "evaluate", "run", other, "--label-column", "y", "--json").json["items"] == 1
    assert command("classify", "predict", "run", "--text", "so fine", "--json").json[0]["id"] == "so fine"
