"""That the benchmark compares like with like and counts rightly. Nothing here asserts a speed."""

import json
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from gpu import DEVICE
from oracle import assert_close

from treeprobe import graphs
from treeprobe.graphs import InputError
from treeprobe.models import Batcher, Embedding, find_encoder
from treeprobe.tasks.benchmark import Grid, load_workload, machine, peers, racing, report, run_benchmark, workload
from treeprobe.tasks.benchmark.contenders import PEERS, Contender, why_absent
from treeprobe.tasks.benchmark.flops import useful_flops
from treeprobe.tasks.benchmark.report import report_lines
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
    before = ours.infer(chosen)
    assert_close(theirs.infer(chosen), before, "outputs")
    for contender in (ours, theirs):
        contender.train(chosen)
    if name != "nn.LSTM":  # it has two biases, and Adam moves each
        assert_close(theirs.infer(chosen), ours.infer(chosen), "outputs after a step")
    assert not torch.equal(theirs.infer(chosen), before)
    for contender in (ours, theirs):
        contender.reset()
        assert_close(contender.infer(chosen), before, "outputs after a reset")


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
        ("constituency", "fused"), ("constituency", "torch"),
        *([("constituency", "prop_nodes_topo")] if find_spec("dgl") else []),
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


@pytest.mark.slow
def test_an_interrupted_benchmark_keeps_its_results_and_goes_on(command, inputs, monkeypatch):
    def timings(race, mode, real=racing.Race.timings):
        modes.append(mode)
        if modes == ["train", "infer"]:
            raise InputError("the power failed")
        return real(race, mode)

    modes, arguments = [], ("bench", "--trees", inputs / "plain.mrg", "--encoder", "bilstm", *QUICK, "--out", "out")
    monkeypatch.setattr(racing.Race, "timings", timings)
    assert "batch 128, training: fused takes" in command(*arguments).err
    kept = json.loads(Path("out/unfinished.json").read_text())["results"]
    assert "unfinished benchmark of other options" in command(*arguments, "--seed", 1).refusal
    rows = command(*arguments, "--json").json["results"]
    assert modes == ["train", "infer", "infer"]
    assert [row["sentences_per_second"] for row in rows[:3]] == [row["sentences_per_second"] for row in kept]
    assert [row["mode"] for row in rows] == ["train"] * 3 + ["infer"] * 3
    assert not Path("out/unfinished.json").exists()


@pytest.mark.slow
def test_a_slow_contender_sits_out_rounds_and_then_larger_batches(inputs, monkeypatch):
    seconds = {("fused", 128): 0.1, ("fused", 256): 0.1, ("fused", 512): 0.1, ("torch", 128): 0.8, ("torch", 256): 1.6}
    monkeypatch.setattr(racing, "_seconds_a_pass", lambda contender, _, steps, *__: seconds[contender.name, steps.size])
    grid = Grid(
        encoders=("bilstm",), contenders=("fused", "torch"), batch_sizes=(128, 256, 512), hidden_sizes=(4,),
        modes=("infer",), rounds=3, time_limit=1, compile_time=False,
    )  # fmt: skip
    result = run_benchmark(load_workload(trees=inputs / "plain.mrg"), grid)
    assert [row["rounds"] for row in result["results"]] == [3, 2, 3, 1, 3]
    assert [row["lead_of_first"] for row in result["results"]] == pytest.approx([1, 8, 1, 16, 1])
    assert list(result["skipped"]) == ["torch for bilstm, hidden size 4, batch 512"]


@pytest.mark.slow
def test_both_step_paths_race_and_a_gpus_busy_time_is_shown(inputs, monkeypatch):
    """In Triton's interpreter, and then with a stand-in for the profiler."""
    pytest.importorskip("triton")
    batcher = batcher_for("dependency", graphs.read_treebank(inputs / "plain.conllu"))
    batcher.embedding.to(DEVICE)
    monkeypatch.setattr(racing, "_draw_rounds", lambda *_: [np.array([[0, 1]])])
    settings = Settings(encoder="dependency", hidden_size=4, batch_size=2)
    race = racing.Race(["resident", "triton", "nn.LSTM"], batcher, settings, Grid(rounds=1, seconds=0))
    assert [contender.step.path for contender in race._contenders] == ["resident", "eager"]
    rows = race.timings("train")
    assert [row["contender"] for row in rows] == ["resident", "triton"]
    monkeypatch.setattr(machine, "gpu_busy_seconds", lambda work, device: 0.00025)
    rows[0]["gpu_busy_seconds_per_step"] = race.gpu_busy_seconds(rows[0])
    assert report._cells(rows[0], on_gpu=True, first_encoder=None)["GPU ms"] == "0.25"


@pytest.mark.parametrize(
    ("option", "expected"), [("layers=1", ["torch", "nn.LSTM"]), ("layers=2", ["torch"]), ("dropout=0.5", ["torch"])]
)
def test_a_peer_races_only_where_it_is_the_same_model(option, expected, command, inputs):
    options = "--encoder", "bilstm", "--option", option, "--backend", "torch", "--backend", "nn.LSTM", "--mode", "infer"
    result = command("bench", "--trees", inputs / "plain.mrg", *options, *QUICK, "--json").json
    assert [row["contender"] for row in result["results"]] == expected


def test_encoders_are_compared_with_one_another(command, inputs, monkeypatch):
    def seconds(contender, *_):
        return (3.0 if contender.model.encoder.graphs else 2.0) * (5 if contender.name == "torch" else 1)

    monkeypatch.setattr("treeprobe.tasks.benchmark.racing._seconds_a_pass", seconds)
    options = "--encoder", "bilstm", "--encoder", "constituency", "--backend", "fused", "--backend", "torch"
    result = command("bench", "--trees", inputs / "plain.mrg", *options, *QUICK, "--mode", "train", "--json").json
    assert [row["behind_first_encoder"] for row in result["results"]] == [1, 5, 1.5, 7.5]
    assert [line.split()[9] for line in report_lines(result) if line.startswith("constituency")] == ["1.50x", "7.50x"]
