"""Every command that scores takes an RNNG, passes on --beam, and says what the scores are."""

import json
from pathlib import Path

import pytest
from language_models import SMALL, write_trees

from treeprobe.tasks import language
from treeprobe.tasks.coreference.materials import ITEMS

pytestmark = pytest.mark.slow

NOTE = "With a beam of 7, the RNNG's probability for the start of a sentence is a lower bound."
CONTEXT = "the cats near the dog"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rnng")
    trees = write_trees(folder / "trees.ptb", 1000)  # agreement is learnt last, after some hundreds of steps
    trees.write_text(trees.read_text() + "(NP (N Ann) (N Mary) (N John) (N Henry))")
    options = {**SMALL, "embedding_size": 16, "hidden_size": 24, "epochs": 6, "learning_rate": 0.01}
    options |= {"dropout": 0, "hold_out": 0}
    return language.train((), folder / "run", trees=trees, architecture="rnng", stack_size=15, **options).folder


def write_inputs(context=CONTEXT):
    def condition(name, verb):
        regions = [{"region_number": number, "content": text} for number, text in enumerate((context, verb), 1)]
        return {"condition_name": name, "regions": regions}

    items = [{"item_number": 1, "conditions": [condition("good", "sleep"), condition("bad", "sleeps")]}]
    Path("suite.json").write_text(json.dumps({"predictions": [{"formula": "(2;%good%) < (2;%bad%)"}], "items": items}))
    Path("text.txt").write_text(f"the cat\n{context} sleep\n")
    Path("pairs.csv").write_text(f"good,bad\n{context} sleep,{context} sleeps\n")
    rows = [
        f"{item},{verb},{text},{verb}\n"
        for item, text in enumerate((context, "the dogs"))
        for verb in ("sleep", "sleeps")
    ]
    Path("design.csv").write_text("item,condition,before,target\n" + "".join(rows))
    Path("items.csv").write_text("".join(ITEMS.read_text().splitlines(True)[:14]))
    Path("names.csv").write_text("name,gender\nAnn,f\nMary,f\nJohn,m\nHenry,m\n")


COMMANDS = {
    "surprisal": ["lm", "surprisal", "text.txt"],
    "pairs": ["lm", "pairs", "pairs.csv"],
    "suite": ["lm", "suite", "suite.json", "--no-plots", "--out", "out"],
    "contrast": ["lm", "contrast", "--items", "design.csv", "--contrast", "error=sleeps - sleep", "--out", "out"],
    "score": ["lm", "score", "--context", CONTEXT, "--word", "sleep"],
    "probe": ["coreference", "probe", "--items", "items.csv", "--names", "names.csv", "--out", "out"],
}


@pytest.mark.parametrize("name", COMMANDS)
def test_outputs_give_the_beam_and_say_that_probabilities_are_lower_bounds(name, model, command):
    write_inputs()
    outcome = command(*COMMANDS[name], "--model", model, "--beam", 7, "--json")
    conventions = outcome.json["conventions"].get(str(model), outcome.json["conventions"])
    assert [conventions[key] for key in ("kind", "beam", "prefix_probabilities")] == ["rnng", 7, "lower bounds"]
    assert NOTE in outcome.err
    if "out" in COMMANDS[name]:
        assert "With a beam of 7" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "place"),
    [("surprisal", "text.txt:2"), ("pairs", "pairs.csv:2"), ("suite", "suite.json:1"), ("contrast", "design.csv:2")],
)
def test_a_sentence_without_a_parse_is_an_error_at_its_line(name, place, model, command):
    write_inputs("the cat <eos> <eos> the cats")  # no tree has no words
    outcome = command(*COMMANDS[name], "--model", model)
    assert outcome.code == 1
    assert outcome.err.splitlines()[-1].startswith(f"{place}: a beam of 100 finds no parse of 'the cat <eos> <eos>")


def test_a_trained_rnng_finds_its_grammars_parse_and_agreement(model, command):
    parse = "lm", "parse", "--model", model, "--text"
    found = command(*parse, f"{CONTEXT} sleep.", "--json").json
    subject = "(NP (NP (X the) (X cats)) (PP (X near) (NP (X the) (X dog))))"
    assert found["brackets"] == f"(ROOT (S {subject} (VP (X sleep)) (X .)))"
    assert found["log_probability"] <= found["lower_bound"] < 0
    assert command(*parse, "the cats near", "--prefix", "--out", "prefix.svg").code == 0
    assert "PP…" in Path("prefix.svg").read_text(encoding="utf-8")
    assert "--overwrite" in command(*parse, "the cats", "--out", "prefix.svg").refusal
    assert "must be one sentence" in command(*parse, " ").refusal
    scores = language.load_model(model).score_words([CONTEXT, "the cat near the dogs"], ["sleep", "sleeps"]).raw
    assert scores.argmax(1).tolist() == [0, 1]


def test_only_an_rnng_parses_and_it_keeps_its_start_token(model, command):
    language.train((), "lstm", trees=model.parent / "trees.ptb", max_tokens=1, hold_out=0, **SMALL)
    assert "is an LSTM, which has no parses" in command("lm", "parse", "--model", "lstm", "--text", "the").refusal
    assert "is not a run" in command("lm", "parse", "--model", "gpt2", "--text", "the").refusal
    assert "beam" not in language.load_model("lstm", beam=7).conventions()
    with pytest.warns(UserWarning, match="keeps its own start token"):
        assert language.load_model(model, start_token="none").start_token == "<eos>"
