import math
from pathlib import Path
from xml.etree import ElementTree

import pytest
from statsmodels.stats.contingency_tables import Table2x2

from treeprobe.graphs.text.splitting import tokenise
from treeprobe.tasks.coreference.evidence import corpus_interaction
from treeprobe.tasks.coreference.pairs import Pair
from treeprobe.tasks.coreference.persons import is_person

TREES = """
(S (NP (NNP John)) (VP (VBD saw) (NP (PRP her))))
(S (NP (PRP He)) (VP (VBD told) (NP (PRP$ her) (NN <b>&)) (PP (IN about) (NP (NNP Mary)))) (. .))
(S (NP (PRP It)) (VP (VBD seemed) (PP (TO to) (NP (PRP him))) (SBAR (S (NP (NNP St.) (NNP John)) (VP (VBD fell))))))
"""


def test_an_audit_lists_each_pronoun_with_each_later_name(command):
    Path("a").write_text(TREES)

    def pairs(*flags):
        found = command("coreference", "audit", "--trees", "a", "--json", *flags).json["pairs"]
        return [tuple(pair[key] for key in ("sentence", "pronoun", "name", "commands", "person")) for pair in found]

    assert pairs() == [(2, "He", "Mary", True, True), (2, "her", "Mary", False, True), (3, "him", "John", True, False)]
    assert pairs("--command", "strict", "--pronouns", "him", "his") == [(3, "him", "John", False, False)]
    assert "3 pairs of a pronoun and a later name in 3 sentences" in command("coreference", "audit", "--trees", "a").out
    assert "unknown pronoun 'they'" in command("coreference", "audit", "--trees", "a", "--pronouns", "they").refusal


def test_a_pair_is_drawn_on_its_tree_as_parsed(command):
    Path("a").write_text(TREES)
    draw = "coreference", "audit", "--trees", "a", "--draw"
    outline = command(*draw, 2).out
    assert all(part in outline for part in ("├─ NP: domain", "her (pronoun)", "Mary (free)"))
    assert command(*draw, 1, "--out", "a.svg").code == 0
    assert {"S: domain", "commanded", "<b>&"} <= {node.text for node in ElementTree.parse("a.svg").iter()}
    assert "already exists" in command(*draw, 2, "--out", "a.svg").refusal
    assert "has 3 pairs" in command(*draw, 4).refusal


def test_the_corpus_s_interaction_is_half_a_difference_of_log_odds_ratios():
    licit, commanded = [[300, 100], [150, 900]], [[100, 200], [120, 700]]
    sentences = [
        [Pair(pronoun, "", commands, row == column, True, commands, 0, 1)]
        for commands, table in ((False, licit), (True, commanded))
        for row, pronoun in enumerate(("She", "his"))
        for column in range(2)
        for _ in range(table[row][column])
    ]
    found = corpus_interaction([*sentences, [Pair("he", "", True, True, False, True, 0, 1)]])
    assert found["cells"]["principle-c"] == {"match": 800, "mismatch": 320}
    one, other, effect = Table2x2(licit), Table2x2(commanded), found["interaction"]
    assert effect["estimate"] == pytest.approx((one.log_oddsratio - other.log_oddsratio) / 2, abs=0.01)
    width = 1.96 * math.hypot(one.log_oddsratio_se, other.log_oddsratio_se)
    assert effect["high"] - effect["low"] == pytest.approx(width, rel=0.05)
    repeated = corpus_interaction(pairs * 4 for pairs in sentences)["interaction"]
    assert repeated["high"] - repeated["low"] == pytest.approx(width, rel=0.05)
    assert corpus_interaction(sentences[:1500])["interaction"] is corpus_interaction([])["interaction"] is None


@pytest.mark.parametrize(
    ("text", "person"),
    [
        ("he met *John", True), ("he met *John's aunt", True), ("he met *John F. Kennedy", True),
        ("he said *Mary and I left", True), ("she met *Florence Price", True), ("he met Queen *Victoria", True),
        ("he met Dr. *Rose", True), ("he moved to *Florence", False), ("she left before *Summer ended", False),
        ("he left *Victoria Station", False), ("he left St. *Paul", False), ("he left *Mary's College", False),
        ("he sailed the *Elizabeth", False), ("he quoted *John 3:16", False), ("he met Jean-*Paul", False),
        ("he met O'*Neil", False), ("he left Lake *George", False), ("he met Elton *John", False),
        ("he met Senator *John Smith", True), ("he left *Ann Arbor", False), ("he met *Ann\u00adabel", False),
    ],
)  # fmt: skip
def test_a_name_is_a_person_unless_its_neighbours_say_otherwise(text, person):
    assert is_person(tokenise(text.replace("*", "")), tokenise(text).index("*")) == person
