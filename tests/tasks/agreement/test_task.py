from dataclasses import replace

import numpy as np
import pytest
import torch
from run_files import weights

from treeprobe.models.encoders import ENCODERS
from treeprobe.tasks import agreement
from treeprobe.tasks.agreement.task import AGREEMENT
from treeprobe.tasks.classification import training
from treeprobe.tasks.classification.trainer import should_stop


@pytest.mark.parametrize(
    ("encoder", "low", "high"),
    [("bilstm", 0.9, 1), ("constituency", 0.9, 1), ("head", 0.9, 1), ("dependency", 0.55, 0.88)],
)
def test_models_learn_agreement_but_dependency_cannot_tell_subject_from_object(train, generated, encoder, low, high):
    run = train(encoder=encoder, epochs=12, learning_rate=0.01)
    assert run.record["training"]["sentences_seen"] == 12 * 400
    assert low <= agreement.evaluate(run, [generated / "test.jsonl"])["accuracy"] <= high


@pytest.mark.parametrize("encoder", ENCODERS)
def test_the_masked_verbs_form_and_tags_change_nothing(train, tmp_path, inputs, encoder):
    """The verb and its subject's tags are flipped in the treebank itself, so the labels flip too."""
    flips = {
        "swims\tswim\tVERB\tVBZ\tNumber=Sing": "paddle\tpaddle\tAUX\tVBP\tNumber=Plur",
        "otter\tNOUN\tNN\tNumber=Sing": "otter\tNOUN\tNNS\tNumber=Plur",
        "(VBZ swims)": "(VBP paddle)",
        "(NP (DT The) (NN otter))": "(NP-SBJ (DT The) (NNS otter))",
    }
    for suffix in ("conllu", "mrg"):
        text = (inputs / f"plain.{suffix}").read_text()
        for old, new in flips.items():
            text = text.replace(old, new)
        (tmp_path / f"plain.{suffix}").write_text(text)
    run, outputs = train(encoder=encoder, epochs=1), []
    for name, folder in (("before", inputs), ("after", tmp_path)):
        agreement.extract(tmp_path / name, conllu=folder / "plain.conllu", trees=folder / "plain.mrg")
        outputs.append(agreement.predict(run, [tmp_path / name]))
    before, after = outputs
    assert (before.rows()[0]["label"], after.rows()[0]["label"]) == ("singular", "plural")
    assert before.dataset.corpus.types == after.dataset.corpus.types
    assert np.array_equal(before.log_odds, after.log_odds)
    torch.testing.assert_close(before.states(nodes=True), after.states(nodes=True), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("losses", "stops"), [([0.5] * 5, False), ([0.5] * 5 + [0.4976], True), ([0.5] * 5 + [0.4974], False)]
)
def test_the_paper_stops_when_the_mean_fall_over_five_checks_is_small(losses, stops):
    assert should_stop(losses, AGREEMENT.choose_settings("paper")) == stops


def test_the_paper_preset_is_the_published_protocol(train, generated, vectors, tmp_path):
    items = list(agreement.read_items(generated / "train.jsonl"))
    agreement.write_items([i for i in items if i.plural][:10] + [i for i in items if not i.plural], tmp_path / "few")
    run = train("paper", tmp_path / "few", preset="paper", valid=[tmp_path / "few"], vectors=vectors, epochs=3)
    done, embedding = run.record["training"], run.model.embedding
    assert (done["items"], done["steps"], done["sentences_seen"]) == (20, 60, 60)
    assert embedding(embedding.vocabulary.rows(["\0mask", "wugs"])).tolist() == [[1] * 12, [0] * 12]
    assert embedding(embedding.vocabulary.rows(["unseen"]))[0, 0] == pytest.approx(
        float(vectors.read_text().split()[-12])
    )
    paper = AGREEMENT.choose_settings("paper")
    assert (paper.hidden_size, paper.learning_rate, paper.check_every, paper.epochs) == (100, 0.001, 10_000, 50)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:no item could be flipped")
def test_the_best_preset_learns_from_unlabelled_trees_and_resumes_to_the_same_bytes(
    train, generated, tmp_path, monkeypatch
):
    def unlabelled(item):
        arcs, tree = item.sentence.dependencies, item.sentence.constituency
        arcs, tree = replace(arcs, relations=None), replace(tree, labels=("",) * len(tree.labels))
        return replace(item, sentence=replace(item.sentence, dependencies=arcs, constituency=tree))

    def stop_midway(progress, total):
        if progress.steps == 69:
            monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
        if progress.steps == 71:
            raise KeyboardInterrupt

    for name in ("train", "test"):
        agreement.write_items(map(unlabelled, agreement.read_items(generated / f"{name}.jsonl")), tmp_path / name)
    options = {"items": tmp_path / "train", "preset": "best", "generated": 40, "epochs": 8, "learning_rate": 0.02}
    whole = train("whole", **options)
    with pytest.raises(KeyboardInterrupt):
        train("cut", report=stop_midway, **options)
    assert weights(train("cut", **options)) == weights(whole)
    assert (whole.settings.encoder, whole.record["training"]["items"]) == ("combined", 440)
    assert agreement.evaluate(whole, tmp_path / "test")["accuracy"] > 0.8
