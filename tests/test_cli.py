import csv
import os
import subprocess
import sys
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from unittest import mock

import pytest
import torch

from treeprobe import graphs
from treeprobe.models import ChildSumTreeLSTM
from treeprobe.tasks import agreement
from treeprobe.tasks.agreement import demo
from treeprobe.tasks.running.storage import read_tensors


def test_from_a_treebank_to_predictions(command, inputs):
    treebank = "--conllu", inputs / "plain.conllu", "--trees", inputs / "plain.mrg"
    assert command("agreement", "extract", *treebank, "--out", "a", "--json").json == {"items": 2, "skipped": {}}
    assert (
        command("agreement", "generate", "--grammar", "test", "--count", 30, "--out", "b", "--json").json["items"] == 30
    )
    assert command("vectors", "train", inputs / "plain.conllu", "--out", "v", "--json").json == {
        "words": 8,
        "width": 100,
    }
    options = "--encoder", "head", "--vectors", "v", "--epochs", 3, "--json"
    assert command("agreement", "train", "--train", "a", "b", "--out", "run", *options).json["sentences_seen"] == 96
    assert command("agreement", "train", "--train", "a", "--train", "b", "--out", "run", *options).json["items"] == 32

    scores = command("agreement", "evaluate", "run", "a", "b", "--json").json
    rows = command("agreement", "predict", "run", "a", "b", "--json", "--states", "s", "--nodes").json
    assert (scores["items"], scores["majority_baseline"]) == (32, 0.5)
    assert list(scores["by_attractors"]) == ["0", "1", "2", "3", "4", "any"]
    assert [(row["id"], row["label"]) for row in rows[:2]] == [("plain/1/3", "singular"), ("plain/2/6", "plural")]
    assert (
        scores["accuracy"] == sum((row["plural_probability"] > 0.5) == (row["label"] == "plural") for row in rows) / 32
    )
    assert f"{100 * scores['accuracy']:.1f}" in command("agreement", "evaluate", "run", "a", "b").out

    states, note = read_tensors("s")
    assert (note["ids"], states["node_offsets"][:3].tolist()) == ([row["id"] for row in rows], [0, 7, 20])
    torch.testing.assert_close(states["nodes"][states["node_offsets"][1:] - 1], states["sentences"])


def test_only_attractors_counts_what_it_leaves_out(command, generated):
    command("agreement", "train", "--train", generated / "valid.jsonl", "--epochs", 1, "--out", "run")
    mixed = sum(not item.only_attractors for item in agreement.read_items(generated / "train.jsonl"))
    result = command("agreement", "evaluate", "run", generated / "train.jsonl", "--only-attractors", "--json").json
    assert (result["items"], result["items_left_out"]) == (400 - mixed, mixed) != (400, 0)


def test_users_ids_stay_text(command, generated):
    ids = ["=1+1", "[bold]\x1b[2J"]
    items = [replace(item, id=id) for item, id in zip(agreement.read_items(generated / "test.jsonl"), ids)]
    agreement.write_items(items, "items")
    command("agreement", "train", "--train", generated / "valid.jsonl", "--epochs", 1, "--out", "run")
    assert "[bold]\\x1b[2J" in command("agreement", "predict", "run", "items").out
    command("agreement", "predict", "run", "items", "--out", "p.csv")
    assert [row["id"] for row in csv.DictReader(Path("p.csv").read_text().splitlines())] == ["'=1+1", ids[1]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("agreement train --train empty", "empty: has no items"),
        ("agreement train --train singular", "singular: all 1 items are singular"),
        ("agreement train --train arcs --encoder head", "arcs:1: item 'plain/1/3' has no constituency parse"),
        ("agreement train --train arcs --encoder bilstm --valid plain.conllu", "plain.conllu:1: is not a whole line"),
        ("agreement train --train arcs --encoder bilstm --vectors bad_vec_short.txt", "txt:4: expected 3 values"),
        ("agreement train --train arcs --device cuda:99", "device cuda:99 is not available"),
        ("agreement train --train arcs --device gpu", "unknown device"),
        ("agreement train --train arcs --encoder hed", "did you mean 'head'"),
        ("agreement train --train arcs --backend fast", "unknown back end"),
        ("agreement train --train arcs --init nowhere", "nowhere: is not a run"),
        ("agreement train --train absent", "absent: no such file"),
        ("agreement extract --conllu bad_cycle.conllu", "bad_cycle.conllu:7: "),
        ("agreement extract", "no treebank"),
        ("agreement import-lepori empty --vocabulary plain.conllu", "is not a whole pickle"),
        ("agreement generate --grammar tset --count 2", "no such grammar"),
        ("vectors train empty absent", "absent: no such file"),
        ("draw --conllu plain.conllu --graph head", "has no constituency parse"),
        ("draw --conllu plain.conllu --sentence 3", "choose one from 1 to 2"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(command, inputs, arguments, message):
    Path("empty").touch()
    agreement.extract("arcs", conllu=inputs / "plain.conllu")
    agreement.extract("singular", trees=inputs / "pair_mwt.mrg")
    words = [inputs / word if (inputs / word).exists() else word for word in arguments.split()]
    assert message in command(*words, "--out", "new/out.svg").refusal
    assert sorted(os.listdir()) == ["arcs", "empty", "singular"]


def test_draw_writes_a_picture_once(command, inputs):
    arguments = "draw", "--conllu", inputs / "plain.conllu", "--sentence", 2
    assert command(*arguments).out.splitlines()[:2] == ["wait (root)", "├─ goats (nsubj)"]
    assert command(*arguments, "--out", "a.svg").code == 0
    assert ">goats<" in Path("a.svg").read_text()
    assert "already exists" in command(*arguments, "--out", "a.svg").refusal


def test_the_list_of_encoders_fits_a_terminal(command):
    lines = command("encoders").out.splitlines()
    typed = lines.index("typed (needs a labelled dependency tree)")
    assert lines[typed + 2] == "    Parameters: 86,816. Options: layers=1 dropout=0.0"
    assert max(map(len, lines)) <= 80


def test_encoders_lists_their_sizes(command):
    sizes = {entry["name"]: entry["parameters"] for entry in command("encoders", "--json").json}
    assert sizes.items() >= {"bilstm": 160_800, "dependency": 80_400, "constituency": 140_400, "head": 140_400}.items()


@pytest.mark.slow
def test_the_demo_runs_twice_but_spares_other_peoples_files(command, monkeypatch):
    small = {name: (odds, [4] * len(counts)) for name, (odds, counts) in demo._SETS.items()}
    monkeypatch.setattr(demo, "_SETS", small)
    result = command("demo", "--json").json
    assert [scores["by_attractors"]["4"]["items"] for scores in result["encoders"].values()] == [8] * 4
    assert Path(result["figure"]).read_bytes().startswith(b"\x89PNG")
    assert command("demo", "--json").json == result
    Path("train.jsonl").write_text("mine")
    assert "already holds a train.jsonl" in command("demo", "--out", ".").refusal


@pytest.mark.parametrize(
    ("fail", "where"),
    [
        (lambda: torch.empty(1 << 60, dtype=torch.uint8), "machine"),
        (lambda: bytearray(1 << 60), "machine"),
        (mock.Mock(side_effect=torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")), "GPU"),
        (mock.Mock(side_effect=RuntimeError("CUDA out of memory. Tried to allocate 2 GiB ... You may be")), "GPU"),
    ],
)
def test_a_lack_of_memory_is_one_line_and_is_not_blamed_on_the_run(command, monkeypatch, fail, where):
    stored = Path(__file__).parent / "stored/1"
    monkeypatch.setattr(torch.nn.Module, "load_state_dict", lambda *_: fail())
    refusal = command("agreement", "evaluate", stored / "head", stored / "items.jsonl").refusal
    assert refusal.startswith(f"the {where} ran out of memory; lower")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_closed_pipe_is_quiet_and_a_full_output_is_named(inputs, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    arguments = [sys.executable, "-m", "treeprobe.cli", "inspect", "--conllu", inputs / "plain.conllu"]
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, open("/dev/full", "w") as full:
        said = [subprocess.run(arguments, stdout=out, stderr=subprocess.PIPE).stderr for out in (pipe, full)]
    assert said == [b"", b"standard output: cannot be written (No space left on device)\n"]


def python(script, **environment):
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env={**os.environ, **environment}
    )
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def test_help_imports_nothing_slow():
    assert (
        python("import sys, treeprobe.cli; print({'torch', 'numpy', 'numba', 'dgl'} & set(sys.modules))") == "set()\n"
    )


@pytest.mark.slow
@pytest.mark.dgl
def test_dgl_is_imported_quietly_and_leaves_home_alone(tmp_path, monkeypatch):
    monkeypatch.delenv("DGLBACKEND", raising=False)
    assert python("from treeprobe.graphs import import_dgl; import_dgl()", HOME=str(tmp_path)) == ""
    assert not list(tmp_path.iterdir())


def test_asking_for_dgl_without_it_gives_one_message(command, monkeypatch):
    monkeypatch.delitem(sys.modules, "dgl", raising=False)
    monkeypatch.setattr(metadata, "version", mock.Mock(side_effect=metadata.PackageNotFoundError))
    graphs.import_dgl.cache_clear()
    message = command("agreement", "train", "--train", "not read", "--backend", "dgl", "--out", "run").refusal
    assert message.startswith("DGL is not installed, and has no release for Python 3.13 or later; use a Forest")
    forest = graphs.Forest.from_chains([2])
    for ask in (lambda: graphs.to_dgl(forest), lambda: ChildSumTreeLSTM(1, 1, "dgl")(forest, torch.ones(2, 1))):
        with pytest.raises(graphs.InputError, match=message):
            ask()


@pytest.mark.slow
def test_the_fast_back_ends_run_without_dgl():
    script = """
import sys; sys.modules["dgl"] = None
import torch
from treeprobe.graphs import Forest
from treeprobe.models import ChildSumTreeLSTM
for backend in "torch", "fused":
    print(*ChildSumTreeLSTM(2, 5, backend)(Forest.from_chains([3]), torch.ones(3, 2)).shape)
"""
    assert python(script) == "3 5\n3 5\n"


@pytest.mark.parametrize(
    "arguments",
    [
        "lm score --model m --context The --word is --word are",
        "lm score --word=is --model m --context --word --word are",
    ],
)
def test_two_words_to_score_are_refused(command, arguments):
    assert "takes one value, and is given both 'is' and 'are'" in command(*arguments.split()).refusal


def test_a_repeat_that_loses_nothing_is_allowed(command, inputs):
    source = "--conllu", inputs / "plain.conllu", "--json"
    assert command("inspect", *source, *source).json["sentences"] == 2


def test_a_later_value_replaces_an_earlier_one_with_a_warning(command, inputs):
    outcome = command("inspect", "--conllu", "absent", "--conllu", inputs / "plain.conllu", "--json")
    assert outcome.json["sentences"] == 2
    assert "--conllu takes one value, and is given both 'absent' and" in outcome.err


def test_so_does_a_later_encoder_option(command):
    outcome = command("encoders", "--check", "gcn", "--option", "layers=0", "--option", "layers=1")
    assert outcome.code == 0
    assert "'layers' is given twice" in outcome.err
