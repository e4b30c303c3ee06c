import json
import math
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from language_models import SMALL, write_text
from mishaps import files_of_at_most

from treeprobe.graphs import InputError
from treeprobe.models.language.softmax import new_decoder, target_scores
from treeprobe.tasks import language
from treeprobe.tasks.language import training
from treeprobe.tasks.language.batches import perplexity
from treeprobe.tasks.language.corpus import TRAIN, VALID, Windows, map_tokens, pack_corpus
from treeprobe.tasks.language.settings import Settings, choose_settings
from treeprobe.tasks.language.team import Team
from treeprobe.tasks.language.trainer import Trainer

CPU = Team(torch.device("cpu"))
FLAGS = [part for name, value in SMALL.items() for part in (f"--{name.replace('_', '-')}", str(value))]

KILLED = """
import json, os, sys
from treeprobe.tasks.language import training

def die(text, done, total):
    if done == int(sys.argv[1]):
        os.kill(os.getpid(), 9)

training.CHECKPOINT_SECONDS = 0
training.train(*sys.argv[2:4], threads=1, report=die, **json.loads(sys.argv[4]))
"""


@pytest.fixture
def text(tmp_path):
    return write_text(tmp_path / "text.txt")


def weights(run):
    return (run.folder / "weights.safetensors").read_bytes()


@given(st.lists(st.integers(0, 5), min_size=3, max_size=30), st.integers(1, 3), st.integers(1, 7), st.booleans())
def test_windows_hold_each_sentence_once_and_whole(lengths, rows, steps, shuffle):
    sentences = [[10 * number + 1 + word for word in range(length)] + [0] for number, length in enumerate(lengths)]
    windows = Windows(np.array([word for sentence in sentences for word in sentence], np.uint32), 0, rows, steps)
    if shuffle:
        windows.shuffle(3, 1)
        sentences = [sentences[place] for place in np.random.default_rng((3, 1)).permutation(len(sentences))]
    plain = [0] + [word for sentence in sentences for word in sentence]
    cut = [windows.window(index) for index in range(len(windows))]
    kept = (len(plain) - 1) // rows * rows
    assert np.concatenate([window[:-1] for window in cut]).T.ravel().tolist() == plain[:kept]
    assert np.concatenate([window[1:] for window in cut]).T.ravel().tolist() == plain[1 : kept + 1]


def test_whole_documents_are_held_out_and_add_no_words(tmp_path):
    documents = ["The cat sat. The cat ran.\nThe Zoe", "The dog sat.\nThe dog dog", "The cat cat"]
    (tmp_path / "a").write_text("".join(f"<doc>\n{document}\n</doc>\n" for document in documents))
    lexicon = pack_corpus([tmp_path / "a"], [], tmp_path, Settings(hold_out=2, vocabulary_size=6), keep=["Zoe", "Al"])
    assert lexicon.words == ["<eos>", "<unk>", "The", "cat", ".", "Zoe"]
    assert isinstance(map_tokens(tmp_path / TRAIN), np.memmap)
    train, valid = (" ".join(lexicon.words[token] for token in map_tokens(tmp_path / part)) for part in (TRAIN, VALID))
    assert train == "The cat <unk> . <eos> The cat <unk> . <eos> The Zoe <eos> The cat cat <eos>"
    assert valid == "The <unk> <unk> . <eos> The <unk> <unk> <eos>"


def test_perplexity_is_that_of_reading_each_stream_whole():
    model, tokens = Settings(**SMALL).new_model(9).eval(), np.random.default_rng(0).integers(9, size=2500, dtype="u4")
    tokens[-1] = 0
    inputs, targets = (torch.tensor(part.astype(int)).view(10, -1).T for part in (np.roll(tokens, 1), tokens))
    assert perplexity(model, tokens, 0, CPU) == pytest.approx(math.exp(-model(inputs, targets)[0].mean().item()))


@pytest.mark.slow
def test_a_model_learns_its_text_and_can_be_continued(command):
    Path("a.txt").write_text("Ann likes tea. Tom likes cake.\n" * 300)
    Path("b.txt").write_text("Ann likes cake. Tom likes tea.\n" * 300)
    done = command("lm", "train", "a.txt", "--out", "a", *FLAGS, "--learning-rate", 0.05, "--epochs", 2, "--json").json
    assert done["perplexity"] < 1.3
    assert (done["train_tokens"], done["valid_tokens"], done["tokens_seen"]) == (2970, 30, 2 * 2968)
    assert sorted(os.listdir("a")) == ["run.json", "weights.safetensors", "words.json"]
    more = "lm", "train", "b.txt", "--init", "a", "--batch-size", 4, "--steps", 5, "--learning-rate"
    assert command(*more, 0.05, "--out", "b").code == 0
    assert command(*more, 1e-9, "--out", "c", "--max-tokens", 90, "--json").json["tokens_seen"] == 100
    assert "has hidden size 12" in command(*more, 0.1, "--out", "d", "--hidden-size", 5).refusal

    pairs = [("Ann likes tea.", "Ann likes cake."), ("Tom likes cake.", "Tom likes tea."), ("Ann sings.", "Ann sing.")]
    Path("p.jsonl").write_text("".join(json.dumps({"sentence_good": a, "sentence_bad": b}) + "\n" for a, b in pairs))
    for run, accuracy in ("a", 1), ("b", 0), ("c", 1):
        found = command("lm", "pairs", "--model", run, "p.jsonl", "--json").json
        assert (found["pairs"], found["ties"], found["known_pairs"], found["known_accuracy"]) == (3, 1, 2, accuracy)
        assert found["accuracy"] == found["by_paradigm"]["p"]["accuracy"] == accuracy * 2 / 3
    score = "lm", "score", "--model", "a", "--context", "Ann likes", "--word"
    assert -0.2 < command(*score, "tea", "--json").json["log_probability"] < 0
    assert "does not know 'coffee'" in command(*score, "coffee").refusal
    assert "nothing to correct" in command(*score, "tea", "--corrected").refusal


def test_the_preset_is_gulordava_s_model():
    with torch.device("meta"):
        model = choose_settings("gulordava").new_model(50_001)
    shapes = {name: tuple(weight.shape) for name, weight in model.state_dict().items()}
    assert shapes["encoder.weight"] == shapes["decoder.weight"] == (50_001, 650)
    assert sum(map(math.prod, shapes.values())) == 71_821_701


def test_sgd_slows_on_a_plateau_keeps_its_best_epoch_and_resumes(text, tmp_path, monkeypatch):
    options = {**SMALL, "preset": "gulordava", "epochs": 5, "hold_out": 10, "steps": 50}
    whole = language.train(text, tmp_path / "whole", **options)
    done = whole.record["training"]
    found = [check["perplexity"] for check in done["history"]]
    assert done["plateaus"] == sum(found[place] >= min(found[:place]) for place in range(1, 5)) > 0
    assert done["perplexity"] == min(found) < found[-1]
    pack_corpus([text], [], tmp_path, whole.settings)
    assert perplexity(whole.model, map_tokens(tmp_path / VALID), 0, CPU) == pytest.approx(min(found))

    def stop(_, step, total):
        if step == total - 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        language.train(text, tmp_path / "cut", report=stop, **options)
    resumed = language.train(text, tmp_path / "cut", **options)
    assert (weights(resumed), resumed.record["training"]["history"]) == (weights(whole), done["history"])


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_a_killed_run_resumes_to_the_uninterrupted_result(text, tmp_path):
    options = {**SMALL, "epochs": 2, "steps": 30, "layers": 2, "dropout": 0.3}
    killed = subprocess.run([sys.executable, "-c", KILLED, "27", text, tmp_path / "cut", json.dumps(options)])
    assert killed.returncode == -9
    with pytest.raises(InputError, match="its training is unfinished"):
        language.load_model(tmp_path / "cut")
    with pytest.raises(InputError, match="an unfinished run with another seed"):
        language.train(text, tmp_path / "cut", seed=1, **options)
    steps = []
    resumed = language.train(text, tmp_path / "cut", report=lambda _, done, total: steps.append(done), **options)
    assert steps[0] == 28
    assert not isinstance(resumed.model.decoder, torch.nn.Linear)
    assert weights(resumed) == weights(language.train(text, tmp_path / "whole", **options))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_killed_and_resumed_train_the_model_that_one_does(text, tmp_path):
    def torchrun(*arguments):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        start = [
            "-m",
            "torch.distributed.run",
            "--nproc-per-node=2",
            "--master-addr=127.0.0.1",
            f"--master-port={port}",
        ]
        environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        return subprocess.run(
            [sys.executable, *start, *map(str, arguments)], env=environment, capture_output=True, timeout=200
        )

    options = {**SMALL, "batch_size": 5, "dropout": 0.0}
    (tmp_path / "killed.py").write_text(KILLED)
    assert torchrun(tmp_path / "killed.py", 20, text, tmp_path / "two", json.dumps(options)).returncode != 0
    flags = [*FLAGS, "--batch-size", 5, "--dropout", 0, "--json"]
    finished = torchrun("-m", "treeprobe.cli", "lm", "train", text, "--out", tmp_path / "two", *flags)
    assert b"(21 of " in finished.stderr
    shared, alone = json.loads(finished.stdout), language.train(text, tmp_path / "one", **options)
    assert shared["processes"] == 2
    assert shared["perplexity"] == pytest.approx(alone.record["training"]["perplexity"], rel=1e-4)
    both = language.load_run(tmp_path / "two").model.state_dict(), alone.model.state_dict()
    torch.testing.assert_close(*both, atol=1e-4, rtol=0)


@pytest.mark.parametrize("adaptive", [False, True])
def test_mixed_precision_stays_close_to_float32(adaptive, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # not every CPU has its bfloat16 LSTM
    settings = Settings(**SMALL, dropout=0, adaptive_softmax=adaptive, learning_rate=0.05)
    tokens = np.tile(np.array([5, 700, 9, 0], np.uint32), 100)
    team, losses = Team(torch.device("cuda" if torch.cuda.is_available() else "cpu")), []
    for mixed in (False, True):
        torch.manual_seed(0)
        trainer = Trainer(settings.new_model(800).to(team.device), settings, tokens, tokens, 0, team, mixed)
        list(trainer.steps())
        trainer.restore(trainer.state_dict(), trainer.progress)
        losses.append(math.log(trainer.finish()))
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.05)


@pytest.mark.parametrize("adaptive", [False, True])
def test_the_softmax_for_a_cpus_autocast_gives_the_plain_ones_scores_and_gradients(adaptive):
    torch.manual_seed(0)
    decoder, outputs = new_decoder(6, 3100, adaptive).double(), torch.randn(7, 6, dtype=torch.double).requires_grad_()
    for targets in ([3099, 0, 499, 500, 2000, 999, 1], [5] * 7):  # one cluster is absent, and then all are
        results = []
        for mixed in (False, True):
            with torch.autocast("cpu", torch.bfloat16, enabled=mixed):  # which leaves float64 as it is
                scores = target_scores(decoder, outputs, torch.tensor(targets))
            inputs = [outputs, *decoder.parameters()]
            results.append([scores, *torch.autograd.grad(scores, inputs, scores.detach(), materialize_grads=True)])
        torch.testing.assert_close(*results)


def test_bf16_on_a_cpu_is_stated_or_refused(text, command, monkeypatch):
    train = "lm", "train", text, "--out", "run", *FLAGS, "--max-tokens", 200, "--precision", "bf16"
    monkeypatch.setattr(training, "cpu_has_bfloat16", lambda: False)
    assert "a CPU with bfloat16 instructions" in command(*train).refusal
    monkeypatch.setattr(training, "cpu_has_bfloat16", lambda: True)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # so that any CPU can run it
    assert "trained in bf16, which is less exact" in command(*train).out


def test_a_finished_run_is_returned_and_never_replaced_unasked(text, command):
    train = "lm", "train", text, "--out", "run", *FLAGS, "--max-tokens", 200
    first = command(*train, "--json").json
    assert command(*train, "--json").json == first
    assert "a run with another seed" in command(*train, "--seed", 1).refusal
    assert "too few for batches" in command(*train, "--batch-size", 9000, "--overwrite").err
    assert command(*train, "--json").json == first
    assert command(*train, "--seed", 1, "--overwrite", "--json").json["perplexity"] != first["perplexity"]
    Path("mine").mkdir()
    Path("mine/words.json").write_text("mine")
    assert "already holds a words.json" in command("lm", "train", text, "--out", "mine").refusal


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (b"<doc>\n</doc>\n", [], "a.txt: has no words"),
        (b"Too short.\n", [], "too few for batches"),
        (b"Fine.\ncaf\xe9\n", [], "a.txt:2: is not UTF-8"),
        (b"word " * 300, ["--preset", "gulordava", "--hidden-size", 4], "pass --valid"),
        (b"word", ["--preset", "gulordova"], "did you mean 'gulordava'"),
        (b"word", ["--precision", "tf32"], "is for CUDA"),
        (b"word", ["--dropout", "nan"], "dropout must be from 0"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(content, flags, cause, command):
    Path("a.txt").write_bytes(content)
    outcome = command("lm", "train", "a.txt", "--out", "run", *flags)
    assert (outcome.code, os.listdir()) == (1, ["a.txt"])
    assert cause in outcome.err.splitlines()[-1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "p: has no pairs"),
        ("\n{", "p:2: is not JSON"),
        ('{"sentence_good": "a"}', "p:1: the line has no sentence_bad"),
    ],
)
def test_bad_pairs_are_refused(content, cause, command):
    Path("p").write_text(content)
    assert command("lm", "pairs", "--model", "./absent", "p").refusal.startswith(cause)


@pytest.mark.parametrize(
    ("model", "cause"),
    [("./absent", "no such run"), ("a.pt", "no such run"), ("runs/a", "no such run"), ("runs", "not a run")],
)
def test_a_mistyped_path_is_not_looked_up_on_the_hub(model, cause, command):
    Path("runs").mkdir()
    assert cause in command("lm", "score", "--model", model, "--context", "a", "--word", "b").refusal


@pytest.mark.parametrize("name", [TRAIN, VALID, "tokens.json"])
def test_halved_tokens_are_refused_and_made_again_once_deleted(text, tmp_path, monkeypatch, name):
    def stop(_, step, total):
        if step == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    options, path = {**SMALL, "max_tokens": 300, "hold_out": 10}, tmp_path / "cut" / name
    with pytest.raises(KeyboardInterrupt):
        language.train(text, path.parent, report=stop, **options)
    os.truncate(path, path.stat().st_size // 8 * 4)
    with pytest.raises(InputError, match=f"{name}: is not the file that this run wrote"):
        language.train(text, path.parent, **options)
    path.unlink()
    whole = language.train(text, tmp_path / "whole", **options)
    assert weights(language.train(text, path.parent, **options)) == weights(whole)
    (path.parent / "words.json").write_text(json.dumps(whole.lexicon.words[::-1]))
    with pytest.raises(InputError, match=r"words\.json: is not the file that this run wrote"):
        language.load_run(path.parent)


def test_a_disk_that_fills_under_the_tokens_is_named(text, command):
    with files_of_at_most(2000):
        outcome = command("lm", "train", text, "--out", "run", *FLAGS)
    assert outcome.err.splitlines()[-1].startswith("run: cannot be written (File too large)")
