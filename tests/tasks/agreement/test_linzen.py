import os
from pathlib import Path

import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st

from treeprobe.graphs import InputError, Parser
from treeprobe.tasks import agreement
from treeprobe.tasks.agreement.linzen import read_goldberg, read_linzen

LINZEN = """sentence\torig_sentence\tverb_pos\tsubj_index\tverb_index\tn_intervening\tn_diff_intervening
the NNS\tthe keys near the goat like the table .\tVBP\t2\t6\t1\t1
the NN\tthe key liked the table .\tVBD\t2\t3\t0\t0
the NN\tthe key near the goats near the table sees the key .\tVBZ\t2\t9\t2\t1
the NN\tthe key sees the table .\tVBZ\t1\t2\t0\t0
"""
GOLDBERG = """1\tthe keys near the goat like the table .\tthe keys near the goat ***mask*** the table .\tlike\tlikes
0\tthe key sees the -RRB) .\tthe key ***mask*** the -RRB) .\tsees\tsee
0\tthe key liked the table .\tthe key ***mask*** the table .\tliked\tlike
0\tthe key sees the table .\tthe key ***mask*** the table .\tsee\tsees
2\tthe key near the goats near the tables sees the key .\tthe key near the goats near the tables ***mask*** the key .\tsees\tsee
"""  # noqa: E501


def imported(command, models, kind, content, *more):
    Path("set.tsv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return command("agreement", f"import-{kind}", "set.tsv", "--out", "items", "--models", models, "--json", *more)


@pytest.mark.parametrize(
    "content", [LINZEN, LINZEN.replace("\t", ";").replace("\n", "\r\n").encode("utf-16")], ids=["tsv", "excel"]
)
def test_linzens_rows_become_parsed_items(command, models, content):
    skipped = {"verb_pos is not VBZ or VBP": 1, "the word at verb_index is no VBZ form": 1}
    assert imported(command, models, "linzen", content).json == {"items": 2, "skipped": skipped}
    items = list(agreement.read_items("items"))
    assert [(i.id, i.sentence.words[i.verb], i.label, i.subject, i.attractors, i.only_attractors) for i in items] == [
        ("set/2", "like", "plural", 1, 1, True),
        ("set/4", "sees", "singular", 1, 1, False),
    ]
    assert [(i.sentence.dependencies.heads[1], i.sentence.constituency.labels[-1]) for i in items] == [
        (5, "S"),
        (8, "S"),
    ]
    assert sorted(os.listdir()) == ["items", "items.skipped.csv", "set.tsv"]
    assert Path("items.skipped.csv").read_text().splitlines()[1] == "3,verb_pos is not VBZ or VBP"
    assert "already exists" in imported(command, models, "linzen", content).refusal


def test_goldbergs_labels_stay_with_their_sentences_past_skips(command, models):
    assert imported(command, models, "goldberg", GOLDBERG).json["skipped"] == {
        "a word cannot be written in brackets": 1,
        "the two verbs do not differ in number": 1,
        "the masked sentence and right verb do not give the sentence": 1,
    }
    assert [(i.sentence.words[i.verb], i.verb, i.label, i.attractors) for i in agreement.read_items("items")] == [
        ("like", 5, "plural", 1),
        ("sees", 8, "singular", 2),
    ]


@pytest.mark.parametrize(("flags", "verb"), [([], "see"), (["--no-neutral"], "sees")])
def test_the_parser_sees_the_verbs_number_only_on_request(command, models, monkeypatch, flags, verb):
    seen, real = [], Parser.attach
    monkeypatch.setattr(Parser, "attach", lambda self, batch: seen.extend(batch) or real(self, batch))
    imported(command, models, "goldberg", GOLDBERG, *flags)
    assert seen[1].words[8] == verb


def test_an_index_that_misses_the_verb_gives_no_item(tmp_path):
    rows = ["the goat sees it\tVBP\t3\t0\t0\t", "the keys near the goat like it\tVBP\t5\t1\t1\tlike"]
    header = "orig_sentence\tverb_pos\tverb_index\tn_intervening\tn_diff_intervening\tverb"
    (tmp_path / "a").write_text("\n".join([header, *rows]))
    reasons = [reason.removeprefix("the word at verb_index is ") for _, reason in read_linzen(tmp_path / "a")]
    assert reasons == ["no VBP form", "not the verb"]


def test_quotation_marks_never_shift_the_verb(tmp_path):
    rows = [f"x\t{text}\tVBP\t3\t4\t0\t0" for text in ('" the keys like it "', '" the keys like it " .')]
    (tmp_path / "a").write_text("\n".join([LINZEN.splitlines()[0], *rows]))
    (_, ambiguous), (_, item) = read_linzen(tmp_path / "a")
    assert ("quotation marks" in ambiguous, item.sentence.words[item.verb]) == (True, "like")


@pytest.mark.parametrize("pair", ["is are", "has have", "Does Do", "passes pass", "tries try", "'s 're", "was were"])
def test_the_two_forms_give_the_label(tmp_path, pair):
    singular, plural = pair.split()
    rows = [
        f"0\tx {right}\tx ***mask***\t{right}\t{wrong}\n" for right, wrong in ((singular, plural), (plural, singular))
    ]
    (tmp_path / "a").write_text("".join(rows))
    assert [item.label for _, item in read_goldberg(tmp_path / "a")] == ["singular", "plural"]


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("linzen", LINZEN.replace("\t6\t", "\t0\t"), "set.tsv:2: verb_index is '0'; give a whole number from 1 to 9"),
        ("linzen", LINZEN.replace("\t2\t1\n", "\t2\t3\n"), "set.tsv:4: n_diff_intervening is '3'"),
        ("linzen", GOLDBERG, "set.tsv:1: the header has no column"),
        ("goldberg", GOLDBERG.replace("***mask***", "like", 1), "set.tsv:1: the third cell has 0 words"),
        ("goldberg", GOLDBERG.replace("2\t", "two\t"), "set.tsv:5: the attractor count is 'two'"),
        ("goldberg", LINZEN, "set.tsv:1: expected 5 cells"),
    ],
    ids=range(6),
)
def test_a_bad_row_is_located(command, models, kind, content, message):
    assert message in imported(command, models, kind, content).refusal
    assert os.listdir() == ["set.tsv"]


@pytest.mark.parametrize(
    ("read", "content"), [(read_linzen, LINZEN), (read_goldberg, GOLDBERG)], ids=["linzen", "goldberg"]
)
@given(data=st.data())
@pytest.mark.filterwarnings("ignore:.*Windows-1252")
def test_a_damaged_file_gives_rows_or_a_located_error(tmp_path_factory, read, content, data):
    path = tmp_path_factory.getbasetemp() / "damaged.tsv"
    path.write_bytes(data.draw(strategies.mutations(content.encode())))
    try:
        list(read(path))
    except InputError as error:
        assert str(error).startswith(f"{path}:")  # noqa: PT017
