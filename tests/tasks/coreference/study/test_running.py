import json
import random
import textwrap
from dataclasses import replace
from pathlib import Path
from unittest.mock import ANY

import pytest
from language_models import SMALL

from treeprobe.graphs import Constituency
from treeprobe.tasks import language
from treeprobe.tasks.coreference import materials
from treeprobe.tasks.coreference.candidates import Candidate, write_candidates
from treeprobe.tasks.coreference.study import corpus_jobs
from treeprobe.tasks.coreference.study.config import Study
from treeprobe.tasks.language.settings import choose_settings
from treeprobe.tasks.running.configs import read_config

SHIPPED = Path(__file__).parents[4] / "artifacts/coreference"
SIZES = "\n".join(f"{name} = {value}" for name, value in SMALL.items())
CONFIG = """
seeds = [0, 1]
items = "items.csv"
names = "names.csv"
corpus = { text = "text.txt", hold_out = 5 }
rewrite = { parser = "parser", shards = 2 }
"""


@pytest.fixture
def study(command, models):
    generator, names = random.Random(0), {"Ann": "f", "Mary": "f", "John": "m", "Tom": "m"}
    frames = ["{} sees the key near {}.", "The key sees {} {}.", "The goats like the table."]
    lines = [
        generator.choice(frames).format(generator.choice(["he", "she"]), generator.choice(list(names)))
        for _ in range(60)
    ]
    Path("text.txt").write_text("\n".join(lines))
    Path("names.csv").write_text("name,gender\n" + "".join(f"{name},{gender}\n" for name, gender in names.items()))
    Path("items.csv").write_text("".join(materials.ITEMS.read_text().splitlines(True)[:14]))
    Path("parser").symlink_to(models)

    def run(config, *flags):
        Path("study.toml").write_text(config)
        return command("coreference", "study", "study.toml", "--out", "out", "--threads", 1, *flags)

    return run


@pytest.mark.slow
def test_a_study_rewrites_audits_trains_and_does_nothing_twice(study):
    scratch = study(f"{CONFIG}[training]\n{SIZES}", "--json").json
    assert [(result["model"], result["seeds"]) for result in scratch["results"]] == [("control", 2), ("edited", 2)]
    control, edited = (result["interaction"]["estimate"] for result in scratch["results"])
    assert scratch["differences"][0]["interaction"]["estimate"] == pytest.approx(edited - control, abs=1e-8)
    assert edited != control
    original, first, anew, second = scratch["corpus"]
    assert original["cells"]["licit"]["mismatch"] == scratch["rewrites"][0]["changed_gender"] > 0
    for audit in first, second:
        assert audit["licit_changed"] == audit["licit_changed_matching"] > 0
        assert (audit["commanded_changed"], audit["other_words_changed"], audit["cells"]["licit"]["mismatch"]) == (
            0,
            0,
            0,
        )
        assert audit["cells"]["principle-c"] == original["cells"]["principle-c"]
        assert audit["commanded"] > 0
    assert anew["text"] == "rewritten, seed 0, parsed anew"
    held_out = Path("text.txt").read_text().split("\n")[4::5]
    assert all(path.read_text().split("\n")[4::5] == held_out for path in Path("out/cells").glob("rewrite-*/text.txt"))
    assert study(f"{CONFIG}[training]\n{SIZES}", "--json").json["cells"]["ran"] == 0

    more = "[continuation]\nrepeats = 2\nbackground = 0.5\ntraining = { batch_size = 4 }\n"
    continued = study(f"{CONFIG}[training]\n{SIZES}\n{more}", "--json").json
    assert continued["corpus"] == scratch["corpus"]
    assert continued["cells"]["ran"] == 11  # the sample, and five models with their scores
    tokens = continued["background"]["tokens"] + 2 * continued["candidates"]["tokens"]
    assert [run["train_tokens"] for run in continued["runs"] if run["arm"] != "base"] == [tokens] * 4
    assert "not trained from scratch" in Path("out/report.md").read_text("utf-8")

    language.train("text.txt", "base", hold_out=4, **SMALL)
    outcome = study(f'{CONFIG}{more}base = "base"')
    assert (outcome.code, "another text or split" in outcome.err) == (0, True)
    assert "adjunct: uninformative, as the edited models" in outcome.out


@pytest.mark.slow
def test_a_failed_job_is_reported_beside_what_finished(study):
    outcome = study(f"{CONFIG}[training]\nbatch_size = 5000", "--json")
    found = json.loads(outcome.out)
    assert (outcome.code, found["results"], len(found["corpus"])) == (1, [], 4)
    assert "too few for batches" in found["failures"][0]


def test_the_second_audit_sees_a_wrong_edit(tmp_path):
    def audit(tree, *words):
        old = Candidate(1, 0, ("he", "left", "Mary"), (0, 3, 8), Constituency.from_phrases(3, tree))
        write_candidates(tmp_path / "old", [old])
        write_candidates(tmp_path / "new", [replace(old, words=words, tree=None)])
        found = corpus_jobs.audit_again(None, [tmp_path / "old"], [tmp_path / "new"], materials.NAMES, ["he"], "strict")
        return [
            found[key]
            for key in ("licit_changed", "licit_changed_matching", "commanded_changed", "other_words_changed")
        ]

    licit, commanded = [("S", [0, 1]), ("S", [~0, 2])], [("S", [0, 1, 2])]
    assert audit(licit, "he", "left", "John") == [1, 1, 0, 0]
    assert audit(licit, "he", "sang", "Ann") == [1, 0, 0, 1]
    assert audit(commanded, "he", "left", "John") == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("[training]\nepoch = 2", "study.toml:3: training.epoch: unknown key 'epoch' (did you mean 'epochs'?)"),
        ("[training]\nepochs = 0", "study.toml:2: training: epochs must be at least 1"),
        ('[rewrite]\npronouns = ["hee"]', "study.toml:3: rewrite.pronouns: unknown pronoun 'hee'"),
        ("[continuation.training]\nlayers = 2", "study.toml:2: continuation.training: layers is the base model's"),
        ('[training]\nlayers = 2\n[continuation]\nbase = "b"', "study.toml:5: continuation.base: is trained already"),
    ],
)
def test_a_bad_config_is_refused_at_its_line(lines, cause, command):
    Path("study.toml").write_text(f'corpus.text = "a"\n{lines}')
    assert command("coreference", "study", "study.toml", "--out", "out").refusal.startswith(cause)


def test_the_shipped_configs_are_sound(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "exists", lambda _: True)
    paper, continued = (read_config(SHIPPED / name, Study, tmp_path) for name in ("paper.toml", "wikipedia.toml"))
    assert choose_settings(**paper.options(paper.training)) == choose_settings("gulordava", tokenised=True)
    assert (paper.continuation, len(continued.seeds), continued.continuation is None) == (None, 3, False)


def test_a_study_of_wrapped_text_finds_and_edits_the_same_sentences(study):
    config = CONFIG.replace("[0, 1]", "[0]").replace("shards", "sham = true, shards") + f"[training]\n{SIZES}"
    plain = study(config, "--json").json
    Path("text.txt").write_text(
        "\n\n".join(textwrap.fill(line, 10) for line in Path("text.txt").read_text().split("\n"))
    )
    wrapped = study(config.replace("hold_out", 'layout = "wrapped", hold_out'), "--json").json
    assert (wrapped["corpus"][0], wrapped["rewrites"][0]) == (plain["corpus"][0], plain["rewrites"][0])
    assert wrapped["corpus"][1] == plain["corpus"][1] | {"licit_changed": ANY, "licit_changed_matching": ANY}
    assert wrapped["rewrites"][0]["edits"] > 0
    assert (wrapped["corpus"][-1]["text"], wrapped["corpus"][-1]["commanded_changed"] > 0) == ("sham, seed 0", True)
