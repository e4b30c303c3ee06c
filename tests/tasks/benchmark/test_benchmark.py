"""That the benchmark compares like with like and counts rightly. Nothing here asserts a speed."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from oracle import assert_close

from treeprobe import graphs
from treeprobe.models import Batcher, Embedding, find_encoder
from treeprobe.tasks.benchmark import load_workload, machine, peers, workload
from treeprobe.tasks.benchmark.contenders import PEERS, Contender, why_absent
from treeprobe.tasks.benchmark.flops import useful_flops
from treeprobe.tasks.classification.model import Classifier
from treeprobe.tasks.classification.settings import Settings

QUICK = "--hidden-size", 8, "--batch-size", 128, "--rounds", 2, "--seconds", 0, "--no-compile-time"


@pytest.fixture(autouse=True)
def _small_products(monkeypatch):
    monkeypatch.setattr(machine, "product_rates", partial(machine.product_rates, size=64))


def batcher_for(encoder, sentences):
    corpus = graphs.pack(sentences, find_encoder(encoder).graphs)
    embedding = Embedding.from_scratch(dict.fromkeys(corpus.types, 2), 5).requires_grad_(False)
    return Batcher(corpus, embedding)


@pytest.mark.parametrize(("name", "encoder"), [(name, e) for name, (_, encoders) in PEERS.items() for e in encoders])
def test_each_peer_computes_and_learns_what_we_do(name, encoder):
    if reason := why_absent(name, torch.device("cpu")):
        pytest.skip(reason)
    batcher = batcher_for(encoder, workload._random_sentences(6, seed=0))
    model = Classifier(Settings(encoder=encoder, hidden_size=7), batcher.embedding)
    chosen, targets = np.array([[4, 0, 5, 0]]), np.arange(6) == 4
    ours, theirs = (Contender(each, model, batcher, targets) for each in ("fused", name))
    (before,) = ours.infer(chosen)
    assert_close(*theirs.infer(chosen), before, "outputs")
    for contender in (ours, theirs):
        contender.train(chosen)
    if name != "nn.LSTM":  # it has two biases, and Adam moves each
        assert_close(*theirs.infer(chosen), *ours.infer(chosen), "outputs after a step")
    assert not torch.equal(*theirs.infer(chosen), before)
    for contender in (ours, theirs):
        contender.reset()
        assert_close(*contender.infer(chosen), before, "outputs after a reset")


@pytest.mark.parametrize(
    ("encoder", "contender", "gate_rows", "squares"),
    [
        ("constituency", "torch", 8 * 3, 6 * 10),
        ("constituency", "fused", 4 * 3, 6 * 10),
        ("head", "torch", 8 * 3 + 6 * 4, 6 * 10),
        ("head", "fused", 2 * 3 + 2 * 4, 6 * 10),
        ("dependency", "torch", 4 * 3 + 4 * 4, 4 * 3 + 6),
        ("dependency", "fused", 2 * 3 + 2 * 4, 4 * 3 + 4),
        ("bilstm", "nn.LSTM", 4 * 3 + 6 * 4, 6 * 4),
    ],
)
def test_useful_operations_for_a_sentence_twice_over(inputs, encoder, contender, gate_rows, squares):
    """The sentence, "The otter swims .", has two dependency leaves and two heads, and its focus is the verb."""
    sentence = next(graphs.read_treebank(inputs / "plain.conllu", inputs / "plain.mrg"))
    batch = batcher_for(encoder, [sentence])([0, 0])
    inputs_cost, recurrent_cost = 2 * gate_rows * 5 * 7, 2 * squares * 7 * 7
    assert useful_flops(batch, 7, contender, training=False) == inputs_cost + recurrent_cost
    assert useful_flops(batch, 7, contender, training=True) == 2 * inputs_cost + 3 * recurrent_cost


@pytest.mark.slow
def test_the_command_reports_every_race_and_what_it_skipped(command, inputs):
    result = command("bench", "--trees", inputs / "plain.mrg", *QUICK, "--out", "out", "--json").json
    assert {(row["encoder"], row["contender"]) for row in result["results"] if row["mode"] == "infer"} == {
        ("bilstm", "fused"), ("bilstm", "torch"), ("bilstm", "nn.LSTM"),
        ("constituency", "fused"), ("constituency", "torch"), ("constituency", "prop_nodes_topo"),
    }  # fmt: skip
    assert {"dependency", "head"} <= set(result["skipped"])
    for row in result["results"]:
        assert 0 < row["slowest_round"] <= row["sentences_per_second"] <= row["fastest_round"]
    assert sorted(path.name for path in Path("out").iterdir()) == ["results.json", "speed.png", "table.txt"]
    assert "already exists" in command("bench", "--out", "out").refusal


def test_a_contender_that_disagrees_is_not_timed(command, inputs, monkeypatch):
    encode = peers.PackedLSTM.encode
    monkeypatch.setattr(peers.PackedLSTM, "encode", lambda self, examples: encode(self, examples) * 1.05)
    outcome = command("bench", "--trees", inputs / "plain.mrg", "--encoder", "bilstm", *QUICK)
    assert (outcome.code, outcome.out) == (1, "")
    assert "nn.LSTM and fused differ" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--contender triton", "does not run on cpu"),
        ("--contender dlg", "did you mean 'dgl'"),
        ("--batch-size 0", "batch size"),
        ("--device cuda:99", "not available"),
        ("--precision bf16", "is for CUDA"),
        ("--encoder head", "no dependency parse"),
    ],
)
def test_what_cannot_be_timed_is_refused(command, inputs, arguments, message):
    assert message in command("bench", "--trees", inputs / "plain.mrg", *arguments.split()).refusal


def test_a_large_source_is_sampled(generated, monkeypatch):
    monkeypatch.setattr(workload, "MAX_SENTENCES", 50)
    loaded = load_workload(items=[generated / "train.jsonl"])
    assert {sentence.words[focus] for sentence, focus in zip(loaded.sentences, loaded.focus)} == {"\0mask"}
    assert len(set(loaded.sentences)) == 50
