import csv
import json
import math
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from language_models import SMALL, distilgpt2, save_huggingface
from scipy import stats

from treeprobe.graphs import InputError
from treeprobe.tasks import language, probing
from treeprobe.tasks.probing.contrasting import score_design
from treeprobe.tasks.probing.contrasts import analyse_design
from treeprobe.tasks.probing.designs import read_design
from treeprobe.tasks.probing.expressions import parse_contrasts

ROOT = Path(__file__).parents[3]
HEADER = "item,condition,before,target\n"
ROWS = ["1,a,the cat,sat\n", "1,b,the cats,sat\n", "2,a,a dog,ran\n", "2,b,,ran\n"]


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "".join(ROWS + ROWS[:1]), ":6: item '1', condition 'a' is on line 2 too"),
        (HEADER + "".join(ROWS[:3]), ":4: item '2' has no row for condition 'b'"),
        (HEADER + "".join(ROWS).replace("2,b", "2,B"), ":2: item '1' has no row for condition 'B'.*first on line 5"),
        (HEADER + "".join(ROWS[:2]), ":2: item '1' is the only item"),
        (HEADER + "1,a,the cat,\n", ":2: the row has no target"),
        ("item,condition,context,target\n" + "".join(ROWS), ":1: the header has no column 'before'"),
        ("item,noun,before,target\n" + "".join(ROWS), ":1: .*with the row item,condition,before,target$"),
        ("item,condition,before,target,note,Note\n" + "".join(ROWS), ":1: two columns are named 'note'"),
    ],
)
def test_a_faulty_design_is_refused_at_its_line(text, message, tmp_path):
    (tmp_path / "items.csv").write_text(text)
    with pytest.raises(InputError, match=f"items.csv{message}"):
        read_design(tmp_path / "items.csv")


def write_scores(path, scores, header="seed,list,item,condition,gender,RT"):
    """From [seed, list, item, condition, gender], in a shuffled order."""
    rows = [f"{at[0]},{at[1]},{at[2]},{'abc'[at[3]]},{at[4]},{scores[at]}" for at in np.ndindex(scores.shape)]
    path.write_text("\n".join([header, *np.random.default_rng(0).permutation(rows)]))
    return path


@pytest.mark.parametrize("seeds", [1, 3])
def test_scores_made_elsewhere_get_the_plain_statistics(seeds, tmp_path):
    scores = np.random.default_rng(0).normal(size=(seeds, 2, 9, 3, 2))
    path = write_scores(tmp_path / "scores.csv", scores)
    found = probing.analyse_scores(path, "x = a - (b + c) / 2", column="RT", by="List", average_over="gender")
    assert len(found["results"]) == 2
    for result in found["results"]:
        values = scores[:, int(result["group"]["list"])].mean(3) @ [1, -0.5, -0.5]
        se = np.hypot(stats.sem(values.mean(0)), stats.sem(values.mean(1)) if seeds > 1 else 0)
        assert [result["estimate"], result["se"]] == pytest.approx([values.mean(), se])
        assert (result["seeds"], result["positive_items"]) == (seeds, (values.mean(0) > 0).sum())
        direct = probing.contrast_statistics(values if seeds > 1 else values[0])
        assert [direct["p"], direct["low"]] == [pytest.approx(result["p"]), pytest.approx(result["low"], abs=0.05)]
        if seeds == 1:
            assert result["p"] == pytest.approx(stats.ttest_1samp(values[0], 0).pvalue)
    for mean in found["means"]:
        own = scores[:, int(mean["group"]["list"]), :, "abc".index(mean["condition"])]
        assert mean["low"] < mean["mean"] == pytest.approx(own.mean())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[1:], "has no row for condition '.', gender '.'"),
        (lambda rows: [row for row in rows if not row.startswith("1,0,2,")], "seed '1' has no row like this one"),
        (lambda rows: [rows[0].rsplit(",", 1)[0] + ",NA", *rows[1:]], ":2: rt is 'NA', which is not a finite number"),
    ],
)
def test_incomplete_scores_are_refused(change, message, tmp_path):
    header, *rows = write_scores(tmp_path / "scores.csv", np.ones((2, 1, 3, 2, 2))).read_text().splitlines()
    (tmp_path / "scores.csv").write_text("\n".join([header, *change(rows)]))
    with pytest.raises(InputError, match=message):
        probing.analyse_scores(tmp_path / "scores.csv", "x=a-b", column="rt", average_over="gender")


@pytest.mark.parametrize("values", [[1.0], [1.0, math.nan], np.ones((0, 3)), np.ones((1, 2, 1, 1))])
def test_statistics_need_two_finite_items(values):
    with pytest.raises(InputError, match="finite values for two items"):
        probing.contrast_statistics(values)


@pytest.mark.slow
def test_seeds_are_pooled_on_the_items_that_all_know_and_the_scores_can_be_analysed_again(command):
    rows = [*ROWS, "3,a,the cow,sat\n", "3,b,the cat,ran\n", "4,a,a cat,flew\n", "4,b,a cat,sat\n"]
    Path("items.csv").write_text(HEADER.replace("\n", ",Model\n") + "".join(rows).replace("\n", ",<i>$x$\n"))
    Path("text").write_text("the cat cats sat a dog ran")
    for seed in "01":
        language.train("text", seed, hold_out=0, seed=int(seed), **SMALL)
    design = "lm", "contrast", "--contrast", "<i>$x=b-a", "--json"
    found = command(*design, "--model", 0, 1, "--as-seeds", "lstm", "--items", "items.csv", "--out", "out").json
    assert "0 reads these words before the targets as <unk>: cow" in found["warnings"]
    assert "items.csv:8: 0 does not know the target 'flew', so item '4' is left out" in found["warnings"]
    assert "with only 3 items" in found["warnings"][-1]
    assert "<i>" not in Path("out/report.html").read_text()

    table = rows_of("out/tables/scores.csv")
    assert (len(table), table[0]["item_model"]) == (2 * 6, "<i>$x$")
    for row in table:
        expected = language.load_model(row["seed"]).score_words(row["before"], row["target"]).raw.item() / -math.log(2)
        assert float(row["surprisal"]) == pytest.approx(expected, abs=1e-4)
    (result,) = found["results"]
    (again,) = command(*design, "--scores", "out/tables/scores.csv", "--out", "again").json["results"]
    assert (again["model"], again["items"], again["seeds"]) == ("lstm", 3, 2)
    for key in ("estimate", "se", "low", "high", "p"):
        assert again[key] == pytest.approx(result[key], abs=1e-4)
    assert "give --model and --items" in command(*design, "--scores", "x", "--model", 0, "--out", "x").refusal


@pytest.mark.slow
def test_a_text_that_cannot_be_scored_is_refused_at_its_line(tmp_path):
    folder, path = save_huggingface(tmp_path / "gpt"), tmp_path / "items.csv"
    path.write_text(HEADER + "".join(ROWS).replace("a dog", "a " * 70))
    with pytest.raises(InputError, match=r"items.csv:4: .* the model reads 64"):
        score_design(language.load_model(folder), read_design(path))
    with pytest.raises(InputError, match=r"items.csv:5: the target opens the text"):
        score_design(language.load_model(folder, start_token="none"), read_design(path))


@pytest.mark.slow
def test_the_manuals_design_gives_the_table_that_it_prints(command):
    distilgpt2()
    section = (ROOT / "docs/probing.md").read_text("utf-8").partition("## Contrasts")[2]
    items, shell, printed = (
        re.search(rf"```{kind}\n(.*?)```", section, re.DOTALL)[1] for kind in ("csv", "sh", "text")
    )
    Path("artifacts").symlink_to(ROOT / "artifacts")
    assert items in Path("artifacts/probing/gaps.csv").read_text()
    outcome = command(*shlex.split(shell.replace("\\\n", ""))[1:])
    found, expected = (re.findall(r"[-+]?\d+\.\d+", text) for text in (outcome.out, printed))
    assert list(map(float, found)) == pytest.approx(list(map(float, expected)), abs=0.0015)
    assert len(json.loads(Path("gaps/results.json").read_text())["means"]) == 4
    assert Path("gaps/figures/contrasts.png").exists()


def test_distilgpt2_gives_the_reference_attraction(data):
    design = read_design(data / "wagers/attraction.csv")
    contrasts = parse_contrasts("attraction=(SSU - SSG) - (SPU - SPG)", design.conditions)
    found = analyse_design(design, {"distilgpt2": score_design(distilgpt2(), design).surprisal[None]}, contrasts)
    assert [mean["mean"] for mean in found["means"][:4]] == pytest.approx([17.142, 13.137, 15.962, 13.571], abs=0.002)
    assert [found["results"][0][key] for key in ("estimate", "se", "items")] == pytest.approx(
        [1.614, 0.144, 47], abs=1e-3
    )
