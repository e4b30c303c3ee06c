import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from mishaps import filling_disk, kill_when
from run_files import weights

from treeprobe.graphs import InputError
from treeprobe.tasks import agreement
from treeprobe.tasks.classification import training
from treeprobe.tasks.running.storage import sole_writer


def test_the_seed_alone_decides_the_weights(train):
    state = torch.get_rng_state()
    first, again, other = train("a", threads=2), train("b", threads=2), train("c", threads=2, seed=1)
    assert weights(first) == weights(again) != weights(other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("backend", ["dgl", "torch"])
def test_the_back_ends_train_to_the_same_model(train, generated, backend):
    runs = [train(name, generated / "valid.jsonl", backend=name) for name in ("fused", backend)]
    np.testing.assert_allclose(
        *(agreement.predict(run, [generated / "test.jsonl"]).log_odds for run in runs), atol=1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize("stop", [1, 13, 20, 39])
@pytest.mark.parametrize("pretrained", [False, True])
def test_an_interrupted_run_resumes_to_the_same_bytes(train, generated, vectors, monkeypatch, stop, pretrained):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    options = {"valid": [generated / "valid.jsonl"], "epochs": 3, "vectors": vectors if pretrained else None}

    def interrupt(progress, total):
        if progress.steps == stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("cut", report=interrupt, **options)
    with pytest.raises(InputError, match="unfinished run with another seed"):
        train("cut", seed=5, **options)
    steps = []
    resumed, whole = train("cut", report=lambda p, _: steps.append(p.steps), **options), train("whole", **options)
    assert steps == list(range(stop + 1, 40))
    assert weights(resumed) == weights(whole)
    assert resumed.record["training"]["history"] == whole.record["training"]["history"]
    assert sorted(path.name for path in resumed.folder.iterdir()) == [
        "run.json", "vectors.safetensors", "vocabulary.json", "weights.safetensors",
    ]  # fmt: skip


@pytest.mark.parametrize("room", range(7))
def test_a_disk_that_fills_at_any_write_loses_no_checkpoint(train, monkeypatch, room):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with filling_disk(room), pytest.raises(InputError, match="No space left"):
        train("cut", epochs=1, batch_size=200)
    steps = []
    resumed = train("cut", epochs=1, batch_size=200, report=lambda progress, _: steps.append(progress.steps))
    assert steps == [1, 2][room:]
    assert weights(resumed) == weights(train("whole", epochs=1, batch_size=200))


@pytest.mark.slow
def test_a_killed_command_ends_as_an_undisturbed_one(command, generated, tmp_path):
    arguments = "agreement", "train", "--train", generated / "train.jsonl", "--hidden-size", 8, "--threads", 1
    arguments += "--epochs", 400, "--batch-size", 200, "--out"
    kill_when(lambda: (tmp_path / "cut/checkpoint.safetensors").exists(), *arguments, "cut")
    assert not (tmp_path / "cut/run.json").exists()
    assert command(*arguments, "cut").code == command(*arguments, "whole").code == 0
    assert weights(agreement.load_run("cut")) == weights(agreement.load_run("whole"))


def test_a_finished_run_is_returned_and_never_replaced_unasked(train):
    before = weights(train())
    assert weights(train(report=lambda *_: pytest.fail("trained again"))) == before
    with pytest.raises(InputError, match="already holds a run with another hidden size"):
        train(hidden_size=8)
    assert weights(train()) == before != weights(train(hidden_size=8, overwrite=True))


def test_two_processes_cannot_share_a_folder(train, tmp_path):
    with sole_writer(tmp_path / "run"), pytest.raises(InputError, match="another process"):
        train()


def test_early_stopping_keeps_the_best_weights(train, generated, tmp_path):
    flipped = [replace(item, plural=not item.plural) for item in agreement.read_items(generated / "valid.jsonl")]
    agreement.write_items(flipped, tmp_path / "flipped")
    run = train(valid=[tmp_path / "flipped"], epochs=30, patience=2, learning_rate=0.02)
    done = run.record["training"]
    assert (done["stopped_early"], len(done["history"])) == (True, done["best_check"] + 3)
    predictions = agreement.predict(agreement.load_run(run.folder), [tmp_path / "flipped"])
    right = np.where(predictions.dataset.plural, predictions.plural_probability, 1 - predictions.plural_probability)
    assert -np.log(right).mean() == pytest.approx(min(check["valid_loss"] for check in done["history"]))


def test_vectors_are_frozen_unless_tuned(train, vectors):
    short, long = train("a", vectors=vectors, epochs=1), train("b", vectors=vectors)
    assert weights(short)[1] == weights(long)[1] != weights(train("c", vectors=vectors, tune_vectors=True))[1]


def test_a_run_needs_no_other_file_and_knows_unseen_words(train, vectors, generated, tmp_path):
    run = train(vectors=vectors)
    expected = agreement.predict(run, [generated / "test.jsonl"]).log_odds
    vectors.unlink()
    moved = agreement.load_run(shutil.move(run.folder, tmp_path / "elsewhere"))
    assert np.array_equal(agreement.predict(moved, [generated / "test.jsonl"]).log_odds, expected)
    assert "unseen" in moved.model.embedding.vocabulary.words


def test_fine_tuning_starts_from_the_run_and_leaves_it_alone(train, generated, vectors, tmp_path):
    base = train(encoder="head", vectors=vectors)
    before, items = weights(base), [generated / "valid.jsonl"]
    tuned = agreement.train(items, tmp_path / "tuned", init=base.folder, learning_rate=1e-7)
    assert (tuned.settings.encoder, tuned.settings.hidden_size, tuned.record["training"]["steps"]) == ("head", 16, 60)
    np.testing.assert_allclose(*(agreement.predict(run, items).log_odds for run in (base, tuned)), atol=1e-3)
    assert weights(tuned)[0] != before[0]
    train("tuned", overwrite=True)
    assert weights(base) == before
    with pytest.raises(InputError, match="has encoder head, not bilstm"):
        agreement.train(items, tmp_path / "other", init=base.folder, encoder="bilstm")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("weights.safetensors", "junk", "is damaged"),
        ("vocabulary.json", json.dumps({"words": [], "endings": [], "labels": [""]}), "do not fit"),
        ("run.json", "{", "run.json:1: is not valid JSON"),
        ("run.json", json.dumps({"version": 9, "recipe": {}, "training": {}}), "upgrade"),
    ],
)
def test_a_damaged_run_is_refused(train, name, content, message):
    folder = train(epochs=1).folder
    (folder / name).write_text(content)
    with pytest.raises(InputError, match=message):
        agreement.load_run(folder)


def interrupt(progress, total):
    raise KeyboardInterrupt


def test_an_unfinished_retraining_is_mentioned_and_kept(train, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    folder = train().folder
    with pytest.raises(KeyboardInterrupt):
        train(encoder="bilstm", overwrite=True, report=interrupt)
    with pytest.warns(UserWarning, match="holds the earlier run"):
        assert train().settings.encoder == "constituency"
    assert (folder / "checkpoint.safetensors").exists()


def test_a_run_resumes_on_another_back_end(train, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(report=interrupt)
    steps = []
    with pytest.warns(UserWarning, match="changes the rounding"):
        train(backend="torch", report=lambda progress, _: steps.append(progress.steps))
    assert steps[0] == 2


def test_a_setting_that_a_run_lacks_has_its_default_and_an_unknown_one_asks_for_an_upgrade(train):
    path = train().folder / "run.json"
    record = json.loads(path.read_text())
    del record["recipe"]["settings"]["branching"]
    path.write_text(json.dumps(record))
    assert train(report=interrupt).settings.branching == "right"
    record["recipe"]["settings"]["dropout"] = 0.5
    path.write_text(json.dumps(record))
    with pytest.raises(InputError, match="upgrade treeprobe"):
        agreement.load_run(path.parent)


def test_a_run_stored_before_types_were_checked_opens_as_it_was_trained(train):
    path = train().folder / "run.json"
    record = json.loads(path.read_text())
    record["recipe"]["settings"] |= {"balance": "no", "hide_punctuation": None, "epochs": 1.5}
    path.write_text(json.dumps(record))
    settings = agreement.load_run(path.parent).settings
    assert (settings.balance, settings.hide_punctuation, settings.epochs) == (True, False, 2)


def test_only_our_own_drafts_are_cleared_from_a_folder(train, tmp_path):
    (tmp_path / "run").mkdir()
    for name in (".lock", ".thesis.pdf.part", ".items.0123abcd.part", ".run.json.0123abcd.part"):
        (tmp_path / "run" / name).touch()
    assert {path.name for path in train().folder.glob(".*")} == {".lock", ".thesis.pdf.part", ".items.0123abcd.part"}


def test_one_path_serves_for_a_list_and_reuse_of_a_file_is_mentioned(generated, tmp_path):
    items = generated / "valid.jsonl"
    with pytest.warns(UserWarning, match="also a training file"):
        agreement.train(str(items), tmp_path / "run", valid=items, epochs=1)
    assert agreement.evaluate(tmp_path / "run", items)["items"] == 60
    with pytest.warns(UserWarning, match="more than once"):
        agreement.evaluate(tmp_path / "run", [items, items])


def test_another_runs_weights_or_a_reordered_vocabulary_is_refused(train):
    folder, other = train(epochs=1).folder, train("other", epochs=1, seed=1).folder
    names = json.loads((folder / "vocabulary.json").read_text())
    (other / "vocabulary.json").write_text(json.dumps(names | {"words": names["words"][::-1]}))
    for name in ("weights.safetensors", "vectors.safetensors", "vocabulary.json"):
        mixed = shutil.copytree(folder, folder.with_name(f"mixed-{name}"))
        shutil.copy(other / name, mixed)
        with pytest.raises(InputError, match=f"/{name}: is not the file that this run wrote"):
            agreement.load_run(mixed)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"training": {}}, 'has no "items" under "training"'),
        ({"training": 3}, "has the wrong kind of value for 'training'"),
        ({"version": "1"}, "its \"version\" is '1', which no release writes"),
        ({"format": "treeprobe language model", "version": 2}, "is a 'treeprobe language model', and was not"),
    ],
)
def test_an_edited_record_gets_its_true_cause(train, change, message):
    path = train(epochs=1).folder / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=f"run.json: {message}"):
        train(epochs=1)


def test_an_option_that_a_built_in_encoder_lacks_is_refused_but_a_run_that_recorded_one_opens(train, generated):
    with pytest.raises(InputError, match="the linear encoder has no options, so leave out 'layers'"):
        train(encoder="linear", encoder_options={"layers": 2})
    path = train(epochs=1).folder / "run.json"
    path.write_text(path.read_text().replace('"encoder_options": {}', '"encoder_options": {"layers": 2}'))
    assert agreement.load_run(path.parent).settings.encoder_options == {"layers": 2}
    tuned = agreement.train(generated / "valid.jsonl", path.parent.with_name("tuned"), init=path.parent)
    assert tuned.record["training"]["steps"] == 60


NOTEBOOK = """
import torch
from treeprobe.models import Encoder

SCALE = 2

def squash(x, power=1):
    return sum(part.tanh() ** power for part in [x * SCALE])

class Base(Encoder):
    def __init__(self, config):
        super().__init__(config)
        self.linear = torch.nn.Linear(config.input_size, config.hidden_size)

class Mine(Base):
    def forward(self, batch):
        return squash(self.linear(batch.vectors[batch.tokens[batch.offsets[:-1]]]))
"""


@pytest.mark.parametrize(
    "edit", [("[:-1]", "[1:] - 1"), ("tanh", "relu"), ("= 2", "= 3"), ("=1", "=3"), ("_size)", "_size, True)")]
)
def test_a_class_edited_in_a_notebook_is_another_recipe(train, edit):
    def run(source, **options):
        exec(source, cells := {"__name__": "notebook"})
        return train(encoder=cells["Mine"], epochs=1, **options)

    run(NOTEBOOK)
    run(f"# run again, further down\n{NOTEBOOK}\nother = 1", report=interrupt)
    with pytest.raises(InputError, match=r"another version of the encoder's class; .*overwrite"):
        run(NOTEBOOK.replace(*edit))
    assert run(NOTEBOOK.replace(*edit), overwrite=True).record["training"]["steps"] == 13


@pytest.mark.filterwarnings("ignore:.*no longer answers")
def test_an_edit_that_no_digest_covers_is_found_by_the_answers(train):
    exec(NOTEBOOK.replace("return squash(", "return OPTIONS['sign'] * squash("), cells := {"__name__": "notebook"})
    cells["OPTIONS"] = {"sign": 1}
    train(encoder=cells["Mine"], epochs=1)
    train(encoder=cells["Mine"], epochs=1, report=interrupt)
    cells["OPTIONS"] = {"sign": -1}
    with pytest.raises(InputError, match=r"another version of this encoder; .*overwrite"):
        train(encoder=cells["Mine"], epochs=1)
