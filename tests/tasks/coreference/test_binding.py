import hashlib
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from treeprobe.graphs.io.spreadsheets import read_table
from treeprobe.models.language.scoring import WordScores
from treeprobe.tasks.coreference import binding, read_items, read_names
from treeprobe.tasks.coreference.materials import SHIPPED

COLUMNS = "item", "principle", "construction", "condition", "gender", "before", "target"
ROWS = [row for _, row in read_table(SHIPPED / "binding.csv", COLUMNS)]
FEMALE = {
    "woman", "girl", "queen", "princess", "mother", "aunt", "sister", "wife", "daughter", "lady", "nun", "duchess",
    "grandmother", "businesswoman", "bride", "niece",
}  # fmt: skip


def test_the_items_are_those_that_were_fixed_before_any_model_was_scored():
    text = (SHIPPED / "binding.csv").read_text("utf-8")
    assert hashlib.sha256(text.encode()).hexdigest().startswith("bffea97c0145cdd9")


def test_each_condition_says_which_nouns_have_the_anaphors_gender():
    for row in ROWS:
        words = row["before"].split()
        assert (len(words), row["target"].startswith("her")) == (7, row["gender"] == "f")
        first, second = ((words[place] in FEMALE) == (row["gender"] == "f") for place in (1, 5))
        subject, other = (second, first) if row["construction"] == "complement" else (first, second)
        matches = (subject, other) if row["principle"] == "A" else (other, subject)
        assert row["condition"] == [["neither", "illicit"], ["licit", "both"]][matches[0]][matches[1]]


def test_the_principles_share_their_contexts_and_each_noun_is_as_often_in_each_place():
    a, b = (Counter(row["before"] for row in ROWS if row["principle"] == name) for name in "AB")
    assert (a, len(a), set(a.values())) == (b, 2 * 32 * 4, {2})
    nouns = Counter((place, text.split()[place]) for text in a for place in (1, 5))
    assert (len(nouns), set(nouns.values())) == (2 * 32, {8})


class Oracle:
    """Favours, by one bit, an anaphor with the gender of the word at ``noun``; and by two, a licit matching name."""

    kind = "causal"

    def __init__(self, noun):
        self.noun = noun

    def conventions(self, corrected):
        return {"kind": "causal", "start_token": "<s>", "corrected": False, "dtype": "float32", "revision": None}

    def pieces(self, word):
        return 1

    def unknown_words(self, text):
        return []

    def score_regions(self, texts, *_, **__):
        nouns = [before.split()[self.noun(before, target)] for before, target, _ in texts]
        bits = [(noun in FEMALE) == target.startswith("her") for noun, (_, target, _) in zip(nouns, texts)]
        return [np.array([np.nan, (bit - 5) * math.log(2), np.nan]) for bit in bits]

    def score_words(self, contexts, words, *_):
        licit = {text: gender for item in read_items() for text, gender in zip(item.contexts[:2], "fm")}
        names = read_names()
        return WordScores(
            math.log(2) * np.array([[2.0 * (licit.get(c) == names[w]) - 9 for w in words] for c in contexts])
        )


@pytest.mark.slow
def test_a_model_that_follows_structure_passes_and_one_that_takes_the_nearest_noun_does_not(command, monkeypatch):
    models = {
        "structure": Oracle(lambda before, target: 5 if (" that " in before) == ("self" in target) else 1),
        "nearest": Oracle(lambda before, target: 5),
    }
    monkeypatch.setattr(binding, "load_model", lambda name, *_: models[name])
    Path("names.csv").write_text("name,gender\nAnn,f\nJohn,m\n")
    found = command("coreference", "binding", "--model", *models, "--names", "names.csv", "--out", "out", "--json").json
    interactions = [result["interaction"]["estimate"] for result in found["results"]]
    assert interactions == pytest.approx([1, 1, 1, 1, 2, 2, 2, 1, -1, -1, 1, 2, 2, 2])
    assert [verdict["follows"] for verdict in found["verdicts"]] == [True, True, True, False, False, True]
    a, c = found["results"][0], found["results"][4]
    assert [a["licit_advantage"]["estimate"], a["illicit_advantage"]["estimate"]] == pytest.approx([1, 0])
    assert a["conditions"] == pytest.approx({"both": 4, "licit": 4, "illicit": 5, "neither": 5})
    assert list(c["conditions"].values()) == pytest.approx([7, 9, 9, 9])
