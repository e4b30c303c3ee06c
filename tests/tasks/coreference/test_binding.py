import hashlib
from collections import Counter

from treeprobe.graphs.io.spreadsheets import read_table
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
