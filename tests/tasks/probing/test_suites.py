import csv
import json
from pathlib import Path

import numpy as np
import pytest
from language_models import distilgpt2

from treeprobe.graphs import InputError
from treeprobe.tasks import probing
from treeprobe.tasks.language import load_model
from treeprobe.tasks.probing.suite_scores import SG_SUITES, mean_accuracy, summarise_suites

NOUNS = ["cat", "w1", "w2", "zebra"]


def made_suite():
    def condition(name, *texts):
        regions = [{"region_number": number, "content": text} for number, text in enumerate(texts, 1)]
        return {"condition_name": name, "regions": regions}

    return {
        "meta": {"name": "other", "metric": "sum", "circuit": "mine"},
        "region_meta": {"1": "subject", "2": "=gap", "3": "$verb$"},
        "predictions": [{"type": "formula", "formula": "(3;%good%) < (3;%bad%)"}, "(1;%good%) < (1;%bad%)"],
        "items": [
            {
                "item_number": 10 - place,
                "conditions": [
                    condition("good", f" the {noun} ", "", "sat"),
                    condition("bad", f"the {noun}", "", "w3"),
                ],
            }
            for place, noun in enumerate(NOUNS)
        ],
    }


def saved(suite, path):
    Path(path).write_text(json.dumps(suite, indent=1))
    return path


def test_a_suite_goes_to_a_report(command, small_lstm):
    suite = made_suite()
    suite["items"][1]["conditions"].reverse()
    suite["items"][1]["conditions"][0]["regions"].reverse()
    outcome = command("lm", "suite", "--model", small_lstm, saved(suite, "my.suite.json"), "--out", "out", "--json")
    (result,), model = outcome.json["results"], load_model(small_lstm)
    good, bad = (model.score_words([f"the {noun}" for noun in NOUNS], word).raw[:, 0] for word in ("sat", "w3"))
    assert (result["suite"], result["correct"], result["accuracy"]) == (
        "my.suite",
        list(good > bad),
        np.mean(good > bad),
    )
    assert result["predictions"][1]["correct"] == [False] * 4  # a shared beginning ties exactly
    assert result["predictions"][1]["high"] == pytest.approx(0.4899, abs=1e-4)
    assert outcome.json["models"][0]["sg_score"] is None
    assert outcome.json["models"][0]["circuits"]["mine"]["low"] == pytest.approx(result["low"])
    assert outcome.json["conventions"][str(small_lstm)]["start_token"] == "<eos>"
    assert "<unk> in 1 of the items" in outcome.err

    rows = list(csv.DictReader(Path("out/tables/regions.csv").read_text().splitlines()))
    verbs = [float(row["surprisal"]) for row in rows if (row["condition"], row["region"]) == ("good", "3")]
    assert verbs == pytest.approx(-good / np.log(2), abs=1e-4)
    assert {(row["region_name"], row["surprisal"]) for row in rows if row["region"] == "2"} == {("'=gap", "0.0")}
    assert ",7,1," in next(line for line in Path("out/tables/items.csv").read_text().splitlines() if "zebra" in line)
    assert Path("out/figures/01-my-suite.png").exists()

    bare = command("lm", "suite", "--model", small_lstm, ".", "--out", "out", "--no-plots", "--start-token", "none")
    assert "my.suite, prediction 2" in bare.out
    assert "lacks the score of a first token in my.suite" in bare.err


def test_the_manual_s_suites_are_sound(tmp_path):
    root = Path(__file__).parents[3]
    (tmp_path / "a.json").write_text((root / "docs/probing.md").read_text("utf-8").split("```json")[1].split("```")[0])
    suites = probing.read_suites([tmp_path, root / "artifacts/probing/garden-path.json"])
    assert [len(suite.items) for suite in suites] == [1, 8]


def second(suite):
    return suite["items"][1]["conditions"]


def formula(text):
    return lambda suite: suite["predictions"][0].update(formula=text)


@pytest.mark.parametrize(
    ("spoil", "mark", "cause"),
    [
        (formula("(3;%good%) <"), '"formula": "(', "the formula ends where a number"),
        (formula("(3;%god%) < 1"), '"formula": "(', "unknown condition 'god' (did you mean 'good'?)"),
        (formula("(4;%good%) < 1"), '"formula": "(', "names region 4"),
        (lambda s: second(s).pop(), '"item_number": 9', "item 9 has no condition 'bad'"),
        (lambda s: second(s)[1].update(condition_name="bda"), '"bda"', "item 9 has an unknown condition 'bda'"),
        (lambda s: second(s).append({"x": 0, **second(s)[0]}), '"x"', "in item 9, condition 'good' is given twice"),
        (lambda s: s["items"].append({"x": 0, **s["items"][0]}), '"x"', "item 10 is given twice"),
        (
            lambda s: second(s)[0]["regions"].append({"content": "x", "region_number": 1}),
            '"x"',
            "region 1 is given twice",
        ),
        (lambda s: second(s).append({"x": second(s)[1]["regions"].pop(), **second(s).pop()}), '"x"', "no region 3"),
        (lambda s: second(s)[0]["regions"][0].update(content=None), "null", "'content' is wrong"),
        (lambda s: second(s)[0]["regions"][0].update(content="\ud800"), "ud800", "'content' is wrong"),
        (lambda s: s["meta"].update(metric="mean"), "mean", "'metric' is wrong"),
        (lambda s: s.pop("items"), "{", "'items' is missing"),
    ],
)
def test_a_fault_gets_its_file_line_and_cause(spoil, mark, cause, tmp_path):
    spoil(suite := made_suite())
    path = saved(suite, tmp_path / "suite.json")
    with pytest.raises(InputError) as refusal:
        probing.read_suites(path)
    line = next(number for number, text in enumerate(path.read_text().splitlines(), 1) if mark in text)
    # An object starts on the line before its first key.
    assert str(refusal.value).startswith((f"{path}:{line}: ", f"{path}:{line - 1}: "))
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{\n,}", "2: is not valid JSON"), ("[]", "1: is not a SyntaxGym suite"), ('{"a":1,"a":2}', "key 'a' twice")],
)
def test_a_file_that_is_no_suite_is_refused(text, cause, tmp_path):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        probing.read_suites(tmp_path)


def test_two_suites_of_one_name_and_a_folder_without_any_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.json"):
        probing.read_suites(tmp_path)
    with pytest.raises(InputError, match="has the same name as"):
        probing.read_suites([tmp_path, saved(made_suite(), tmp_path / "a.json")])


def test_a_second_model_without_its_flag_is_told_to_repeat_it(command, small_lstm):
    saved(made_suite(), Path("a.json"))
    for model in (small_lstm, "openai-community/gpt2", "model.pt"):
        assert "repeat --model" in command("lm", "suite", "--model", small_lstm, model, "a.json", "--out", "o").refusal


def test_a_sentence_beyond_the_context_is_located(small_lstm, tmp_path):
    suite, model = made_suite(), load_model(small_lstm)
    second(suite)[1]["regions"][1]["content"], model.longest = "the cat", 5
    with pytest.raises(InputError, match=r"a\.json:79: 'the w1 the cat w3' takes 6 tokens"):
        probing.score_suites(model, probing.read_suites(saved(suite, tmp_path / "a.json")))


def test_the_interval_of_a_mean_adds_margins_in_squares():
    found = mean_accuracy([{"accuracy": 0.5, "low": 0.2, "high": 0.8}, {"accuracy": 1, "low": 0.6, "high": 1}])
    assert found == pytest.approx({"accuracy": 0.75, "low": 0.5, "high": 0.9, "suites": 2})


def test_the_sg_score_of_the_published_accuracies_is_the_published_one(data):
    rows = csv.DictReader((data / "syntaxgym/published-accuracies.csv").read_text().splitlines())
    rows = [row for row in rows if row["model"] == "gpt-2-pretrained"]
    assert {row["suite"] for row in rows if row["in_sg_score"] == "1"} == set(SG_SUITES)
    results = [
        {"suite": r["suite"], "circuit": None, "accuracy": float(r["accuracy"]), "low": 0, "high": 1} for r in rows
    ]
    assert summarise_suites(results)["sg_score"]["accuracy"] == pytest.approx(0.784, abs=0.0005)
    assert summarise_suites(results[1:])["sg_score"] is None


def test_syntaxgym_is_read_whole_and_scored_as_it_stands(data):
    suites = {suite.name: suite for suite in probing.read_suites(data / "syntaxgym")}
    assert (len(suites), sum(len(suite.items) for suite in suites.values())) == (34, 842)
    (scored,) = probing.score_suites(distilgpt2(), [suites["nn-nv-rpl"]])
    texts = [" ".join(filter(None, regions.values())) for *_, regions in scored.suite.sentences()]
    totals = [values.sum() for values in scored.surprisals.values()]
    assert totals == pytest.approx(-distilgpt2().score_sentences(texts) / np.log(2), abs=1e-3)
