import json
import random
from pathlib import Path

import pytest
from language_models import SMALL

from treeprobe.graphs.treebanks.treebank import read_treebank
from treeprobe.tasks import language
from treeprobe.tasks.coreference import materials
from treeprobe.tasks.coreference.study import corpus_jobs, tree_jobs
from treeprobe.tasks.language.corpus import VALID, map_tokens, pack_corpus
from treeprobe.tasks.running.steps import Job

NAMES = {"Ann": "f", "Mary": "f", "John": "m", "Tom": "m"}
FRAMES = [
    "(S (SBAR (IN while) (S (NP (PRP {})) (VBD left))) (NP (NNP {})) (VBD sang))",
    "(S (NP (PRP {})) (VP (VBD saw) (NP (NNP {}))))",
    "(S (NP (PRP {})) (VP (VBD left) (SBAR (IN while) (S (NP (NNP {})) (VBD sang)))))",
    "(S (NP (DT the) (NN goat)) (VBD sang))",
]
SIZES = "\n".join(f"{name} = {value}" for name, value in SMALL.items())
CONFIG = """
seeds = [0]
items = "items.csv"
names = "names.csv"
beam = 10
corpus = { trees = ["a.ptb", "b.ptb"], hold_out = 5 }
"""


def write_corpus(count):
    generator = random.Random(0)
    for name in "ab":
        people = ((generator.choice(["he", "she"]), generator.choice(list(NAMES))) for _ in range(count // 2))
        Path(f"{name}.ptb").write_text("".join(generator.choice(FRAMES).format(*two) + "\n" for two in people))
    Path("names.csv").write_text("name,gender\n" + "".join(f"{name},{gender}\n" for name, gender in NAMES.items()))


@pytest.fixture
def study(command):
    write_corpus(60)
    Path("items.csv").write_text("".join(materials.ITEMS.read_text().splitlines(True)[:10]))

    def run(config, *flags):
        Path("study.toml").write_text(config)
        return command("coreference", "study", "study.toml", "--out", "out", *flags)

    return run


def test_a_rewrite_changes_licit_names_and_a_sham_as_many_of_both_kinds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus(800)
    job, search = Job(tmp_path, "cpu", 1), {"names": Path("names.csv"), "pronouns": ["he", "she"]}
    size = tree_jobs.divide(job, [Path("a.ptb"), Path("b.ptb")], 5, **search, stack_size=300)
    given = [*read_treebank(trees="a.ptb"), *read_treebank(trees="b.ptb")]
    parts = {name: list(read_treebank(trees=name)) for name in ("trees.ptb", "others.ptb", "held-out.ptb")}
    assert [each.words for each in parts["held-out.ptb"]] == [each.words for each in given[4::5]]
    assert (sum(map(len, parts.values())), len(parts["trees.ptb"])) == (800, size["sentences"])
    assert {each.words for each in parts["others.ptb"]} == {("the", "goat", "sang")}

    def rewrite(sham):
        (folder := tmp_path / str(sham)).mkdir()
        job, before = Job(folder, "cpu", 1), [Path("candidates.jsonl")]
        counts = tree_jobs.substitute(job, Path("trees.ptb"), before, **search, command="strict", seed=0, sham=sham)
        trees = [each.constituency for each in read_treebank(trees=folder / "trees.ptb")]
        assert trees == [each.constituency for each in parts["trees.ptb"]]
        tree_jobs.read_back(job, folder / "trees.ptb")
        return counts, corpus_jobs.audit_again(job, before, [folder / "candidates.jsonl"], **search, command="strict")

    (edits, edited), (shams, sham) = rewrite(False), rewrite(True)
    assert edits["edits"] == sum(each.words[0] == "while" for each in parts["trees.ptb"])
    assert (edited["cells"]["licit"]["mismatch"], edited["commanded_changed"]) == (0, 0)
    assert shams["edits"] == pytest.approx(edits["edits"], rel=0.15)
    shares = sham["licit_changed"] / edits["edits"], sham["commanded_changed"] / sham["commanded"]
    assert shares == pytest.approx([0.25, 0.25], abs=0.08)  # a third are drawn, and one in four stays the same
    assert sham["interaction"]["low"] < 0 < sham["interaction"]["high"] < edited["interaction"]["low"]
    assert edited["other_words_changed"] == sham["other_words_changed"] == 0


def test_a_study_holds_out_what_training_does_even_after_a_skipped_tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus(40)
    Path("deep.ptb").write_text("(S " * 20 + "(PRP he) (NNP Tom)" + ")" * 20)
    trees, settings = [Path("deep.ptb"), Path("a.ptb")], language.Settings(stack_size=20, hold_out=5)
    lexicon = pack_corpus([], [], tmp_path, settings, trees=trees)
    size = tree_jobs.divide(Job(tmp_path, "cpu", 1), trees, 5, Path("names.csv"), ["he", "she"], 20)
    held_out = [word for each in read_treebank(trees="held-out.ptb") for word in (*each.words, "<eos>")]
    assert (lexicon.encode(" ".join(held_out)), size["too_deep"]) == (map_tokens(tmp_path / VALID).tolist(), 1)


@pytest.mark.slow
def test_both_architectures_learn_from_the_same_trees_in_three_arms(study):
    found = study(f'{CONFIG}rewrite.sham = true\n[training]\narchitecture = ["lstm", "rnng"]\n{SIZES}', "--json").json
    estimates = {result["model"]: result["interaction"]["estimate"] for result in found["results"]}
    assert list(estimates) == [f"{kind}, {arm}" for kind in ("LSTM", "RNNG") for arm in ("control", "edited", "sham")]
    assert len(set(estimates.values())) == len(found["differences"]) == 6
    for change in found["differences"]:
        difference = estimates[change["model"]] - estimates[change["less"]]
        assert change["interaction"]["estimate"] == pytest.approx(difference, abs=1e-8)
    assert len({run["train_tokens"] for run in found["runs"]}) == 1
    assert len({path.read_text() for path in Path("out/cells").glob("*/model/words.json")}) == 1
    assert (found["beam"], "With a beam of 10," in Path("out/report.md").read_text("utf-8")) == (10, True)


@pytest.mark.slow
def test_the_arms_continue_from_a_base_of_each_architecture(study):
    for architecture in ("lstm", "rnng"):
        language.train((), architecture, trees=["a.ptb", "b.ptb"], architecture=architecture, hold_out=5, **SMALL)
    more = "[continuation]\nrepeats = 2\nbackground = 0.5\ntraining.batch_size = 4\n"
    found = study(f'{CONFIG}{more}base = ["rnng", "lstm"]', "--json").json
    assert [result["model"] for result in found["results"]][::3] == ["RNNG, base", "LSTM, base"]
    tokens = found["background"]["tokens"] + 2 * found["candidates"]["tokens"]
    assert [run["train_tokens"] for run in found["runs"]] == [tokens] * 4
    assert not any("split" in warning for warning in found["warnings"])
    settings = (json.loads(path.read_text())["recipe"]["settings"] for path in Path("out").glob("*/*/model/run.json"))
    assert sorted(each["architecture"] for each in settings) == ["lstm", "lstm", "rnng", "rnng"]

    Path("twin").symlink_to("lstm")
    assert "is a second LSTM" in study(f'{CONFIG}{more}base = ["lstm", "twin"]').refusal
    assert "an RNNG learns from trees" in study(f'corpus.text = "a.ptb"\n{more}base = "rnng"').refusal


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[corpus]\nhold_out = 5", "study.toml:1: corpus: needs either text or trees"),
        ('[corpus]\ntext = "a"\ntrees = "b"', "study.toml:1: corpus: needs either text or trees"),
        ('corpus.trees = "a"\nrewrite.parser = "p"', "study.toml:2: rewrite.parser: is for a corpus of text"),
        ('corpus.text = "a"\ntraining.architecture = "rnng"', "study.toml:2: training.architecture: an RNNG learns"),
        ('corpus.trees = "a"\ntraining.architecture = ["lstm", "rng"]', "study.toml:2: training: unknown architecture"),
    ],
)
def test_a_corpus_that_does_not_fit_the_config_is_refused(config, cause, study):
    assert study(config).refusal.startswith(cause)
