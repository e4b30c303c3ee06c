import csv
import json
from itertools import islice
from pathlib import Path

import pytest
from language_models import SMALL, save_huggingface

from treeprobe.tasks import language
from treeprobe.tasks.coreference import check_materials, read_items
from treeprobe.tasks.coreference.generated import generate_sentences, generated_items, generated_names
from treeprobe.tasks.coreference.materials import ITEMS

pytestmark = pytest.mark.slow

TITLE = "=<b>$x$"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three items, five names, a sub-word model, and two LSTMs that lack one of the names and one of the words."""
    folder = tmp_path_factory.mktemp("probe")
    (folder / "items.csv").write_text("".join(ITEMS.read_text().splitlines(True)[:14]).replace("adjunct", TITLE))
    (folder / "names.csv").write_text("name,gender\nAnn,f\nHenrietta,f\nMary,f\nJohn,m\nHenry,m\n")
    text = "\n".join(context for item in read_items(folder / "items.csv") for context in item.contexts)
    (folder / "text").write_text(f"{text.replace('fence', '')}\nAnn Henrietta John Henry")
    for seed in range(2):
        language.train(folder / "text", folder / f"lstm{seed}", hold_out=0, seed=seed, **SMALL)
    save_huggingface(folder / "gpt")
    return folder


def probe(command, folder, *arguments):
    materials = "--items", folder / "items.csv", "--names", folder / "names.csv"
    return command("coreference", "probe", *materials, "--out", "out", *arguments)


def test_models_are_compared_on_the_names_that_all_know(folder, command):
    outcome = probe(
        command, folder, "--model", folder / "gpt", folder / "lstm0", "--corrected", "--simulate", 5, "--json"
    )
    found = outcome.json
    assert (found["names_left_out"], found["unknown_words"][str(folder / "lstm0")]) == (["Mary"], ["fence"])
    assert "Mary" in outcome.err
    assert found["results"] == json.loads(Path("out/results.json").read_text())["results"]
    assert [(result["scoring"], list(result["scorings"])) for result in found["results"]] == [
        ("corrected", ["raw", "corrected", "one_piece_names"]), ("raw", ["raw"]),
    ]  # fmt: skip

    with open("out/tables/scores.csv", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert len(rows) == 12 * (5 + 4)
    for result, column in zip(found["results"], ("corrected_log_probability", "log_probability")):
        own = [row for row in rows if row["model"] == result["model"] and row["name"] != "Mary"]
        signed = [float(row[column]) * (-1) ** (int(row["match"]) + (row["structure"] == "licit")) for row in own]
        assert result["interaction"]["estimate"] == pytest.approx(sum(signed) / 12, abs=1e-5)
        assert result["interaction"].keys() >= {"low", "high", "p"}
        row = own[-7]
        score = "lm", "score", "--model", row["model"], "--context", row["context"], "--word", row["name"], "--json"
        assert command(*score).json["log_probability"] == pytest.approx(float(row["log_probability"]), abs=1e-4)

    assert (rows[0]["construction"], found["results"][0]["construction"]) == (f"'{TITLE}", TITLE)
    assert TITLE not in Path("out/report.html").read_text()
    assert Path("out/figures/cells.png").exists()


def test_seeds_are_pooled_and_an_earlier_report_is_kept(folder, command):
    models = "--model", folder / "lstm0", "--model", folder / "lstm1"
    apart = [result["interaction"]["estimate"] for result in probe(command, folder, *models, "--json").json["results"]]
    assert f"both, {TITLE}: " in probe(command, folder, *models, "--as-seeds", "both").out
    (pooled,) = json.loads(Path("out/results.json").read_text())["results"]
    assert pooled["interaction"]["by_seed"] == pytest.approx(apart)
    assert len(json.loads(Path("out/earlier/1/results.json").read_text())["results"]) == 2


def test_the_checker_names_what_a_model_does_not_know(folder):
    findings = check_materials(
        folder / "items.csv", folder / "names.csv", {"it": language.load_model(folder / "lstm0")}
    )
    assert [(each.kind, each.line) for each in findings] == [
        *(("unknown word", line) for line in range(3, 7)),
        ("unknown name", 4),
    ]


def test_the_generated_languages_differ_only_in_commanded_names():
    items, names = generated_items(24), generated_names()
    with_it, without = (list(islice(generate_sentences(constrained, items), 3000)) for constrained in (True, False))
    assert not any(line.startswith(item.contexts) for line in with_it + without for item in items)
    differences = [(a, b) for one, other in zip(with_it, without) for a, b in zip(one.split(), other.split()) if a != b]
    assert differences
    assert {word for pair in differences for word in pair} == {*names, "Mr", "Ms"}


def test_the_probe_finds_principle_c_only_in_the_language_that_has_it(command):
    found = command("coreference", "control", "--out", "out", "--sentences", 12_000, "--seeds", 1, "--json").json
    # Which construction so short a training learns depends on the rounding; artifacts/ has all three.
    with_it, without = (
        max(found["results"][start : start + 3], key=lambda result: result["interaction"]["estimate"])
        for start in (0, 3)
    )
    assert (with_it["model"], with_it["verdict"]) == ("with Principle C", "human-like")
    assert with_it["interaction"]["estimate"] > 0.7 > 0.4 > without["interaction"]["estimate"]
    assert max(result["match_advantage"]["licit"]["estimate"] for result in found["results"][3:]) > 1.2
