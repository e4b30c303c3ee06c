import random
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from treeprobe.graphs import InputError
from treeprobe.tasks.coreference import check_materials, read_items, read_names
from treeprobe.tasks.coreference.materials import ITEMS, NAMES, read_register

HEADER = "item,construction,structure,pronoun_gender,context\n"
ROWS = [
    f"{item},that,{structure},{gender},It was {item} to {pronoun} that\n"
    for item in ("odd", "sad")
    for structure, pronouns in (("principle-c", ("him", "her")), ("licit", ("his aunt", "her aunt")))
    for gender, pronoun in zip("mf", pronouns)
]


def test_the_shipped_materials_are_whole_marked_and_beyond_doubt():
    assert Counter(item.construction for item in read_items()) == {
        "adjunct": 32,
        "experiencer": 32,
        "distance-matched": 32,
    }
    assert Counter(read_names().values()) == {"f": 100, "m": 100}
    assert check_materials() == []
    assert all(path.read_text().startswith("Model-written") for path in (ITEMS, NAMES))


def test_the_control_s_pronoun_has_the_same_place_and_distance_in_both_structures():
    for item in read_items():
        if item.construction == "distance-matched":
            licit, forbidden = item.contexts[1].split(), item.contexts[3].split()
            assert (licit.index("he"), len(licit), licit[-2:]) == (
                forbidden.index("he"),
                len(forbidden),
                forbidden[-2:],
            )


def test_gulordava_s_model_knows_every_shipped_word(data):
    words = {word for item in read_items() for context in item.contexts for word in context.split()}
    assert words | read_names().keys() <= set((data / "gulordava/vocab.txt").read_text("utf-8").split())


def test_items_read_the_same_as_a_spreadsheet_saves_them(tmp_path):
    (tmp_path / "a").write_text(HEADER + "".join(ROWS))
    saved = "My items\n\n" + HEADER.title() + "".join(ROWS[3::-1] + ROWS[4:]).replace("that\n", "that \n")
    saved = saved.replace("principle-c", "Principle C").replace(",m,", ",Male,").replace(",", ";")
    (tmp_path / "b").write_text(saved, "utf-16", newline="\r\n")
    assert read_items(tmp_path / "a") == read_items(tmp_path / "b")
    assert read_items(tmp_path / "a")[0].contexts[:3] == tuple(
        f"It was odd to {w} that" for w in ("her aunt", "his aunt", "her")
    )


def test_a_name_s_accents_are_composed(tmp_path):
    (tmp_path / "a").write_text("name,gender\nZoe\u0308,F\n", "utf-8")
    assert read_names(tmp_path / "a") == {"Zo\xeb": "f"}


def test_the_checker_lists_every_fault_with_its_line(command):
    rows = [*ROWS[:7], ROWS[0], "1,other,licit,f,While he slept\n"]
    Path("i.csv").write_text(HEADER + "".join(rows))
    Path("n.csv").write_text(
        "name,gender,count,count_other_gender\nAnn,f\nAnn,m\nJamie,m\nFlorence,f\nZed,m,90,10\nMary,m\ntom,m\ntom,m\nBo,m,90,1\n"
    )
    outcome = command("coreference", "check", "--items", "i.csv", "--names", "n.csv")
    assert outcome.code == 1
    assert "error: i.csv:6: item 'sad' of 'that' has no row for licit, f;" in outcome.out
    assert {(each.path[0], each.line, each.kind, each.error) for each in check_materials("i.csv", "n.csv")} == {
        ("i", 6, "missing cell", True), ("i", 9, "repeated cell", True), ("i", 9, "repeated context", False),
        ("i", 10, "missing cell", True), ("i", 10, "too few items", True), ("i", 10, "pronoun", False),
        ("n", 3, "unisex name", True), ("n", 3, "gender", False), ("n", 4, "unisex name", False),
        ("n", 5, "ambiguous name", False), ("n", 6, "unisex name", False), ("n", 7, "gender", False),
        ("n", 8, "letter case", False), ("n", 9, "letter case", False), ("n", 9, "repeated name", False),
    }  # fmt: skip
    assert command("coreference", "probe", "--model", ".", "--items", "i.csv", "--out", "o").refusal.startswith(
        "i.csv:6: "
    )
    assert not Path("o").exists()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,a,licet,m,He", "2: unknown structure 'licet' .did you mean 'licit'"),
        ("1,a,licit,x,He", "2: unknown gender"),
        ("1,a,licit,m,H\u200be", "2: .* an invisible character"),
    ],
)
def test_an_unknown_value_is_located(row, cause, tmp_path):
    (tmp_path / "a").write_text(HEADER + row, "utf-8")
    with pytest.raises(InputError, match=cause):
        read_items(tmp_path / "a")


def test_damaged_materials_give_findings_or_an_error(tmp_path):
    generator, outcomes = random.Random(0), 0
    for _ in range(100):
        for name, text in (
            ("i", HEADER + "".join(ROWS)),
            ("n", "name,gender,count,count_other_gender\nAnn,f,3,1\nTom,m,,\n"),
        ):
            place = generator.randrange(len(text))
            (tmp_path / name).write_text(text[:place] + generator.choice(',"\n;\t²x\x00') + text[place + 1 :], "utf-8")
        with suppress(InputError):
            outcomes += bool(check_materials(tmp_path / "i", tmp_path / "n"))
    assert outcomes


def test_names_are_ranked_by_a_corpus(command):
    Path("n.csv").write_text("name,gender\nAnn,f\nMary,f\nZoe,f\nFlorence,f\nTom,m\nMark,m\nIan,m\n")
    Path("t").write_text("Zoe's Zoe met Mary, Mary, Mary and Ann in Florence. Tom and tom.\n" + "Florence Mark " * 5)
    rank = "coreference", "names", "t", "--names", "n.csv", "--top", 2, "--out", "top.csv"
    assert command(*rank, "--json").json == {"female": 2, "male": 1, "skipped_as_doubtful": 2}
    assert Path("top.csv").read_text().split() == ["name,gender,corpus_count", "Mary,f,3", "Zoe,f,2", "Tom,m,1"]
    assert "already exists" in command(*rank).refusal
    command(*rank, "--keep-doubtful", "--overwrite")
    assert list(read_names("top.csv")) == ["Florence", "Mary", "Mark", "Tom"]
    Path("n.csv").write_text("name,gender,count,count_other_gender\nTom,m,9,0\nZoe,f,9,9\nMary,f,9,0\nMary,m,9,0\n")
    assert command(*rank, "--overwrite", "--json").json == {"female": 0, "male": 1, "skipped_as_doubtful": 2}


def test_counts_saved_as_floats_decide_which_names_are_shared(command, inputs):
    Path("text").write_text("Alice met Kerry and John.\n")
    command("coreference", "names", "text", "--names", inputs / "reported/names-float.csv", "--out", "top.csv")
    assert read_names("top.csv") == {"Alice": "f", "John": "m"}


@pytest.mark.parametrize(
    "count", ["1200", "1200.0", "1200,00", "1,200", "1.200", "1\xa0200", "1,200.00", "1.2E+03", "\uff11200"]
)
def test_a_count_is_read_however_a_spreadsheet_spells_it(tmp_path, count):
    rows = f"name;gender;count;count_other_gender\nAnn;f;{count};63\nKim;f;{count};64\nEve;f;{count};NA\n"
    (tmp_path / "a").write_text(rows, "utf-8")
    assert read_register(tmp_path / "a") == ({"Ann": "f", "Eve": "f"}, {"Kim"})


@pytest.mark.parametrize("count", ["#DIV/0!", "-3", "12%", "1.2.3"])
def test_a_count_that_is_no_number_is_refused(tmp_path, count):
    (tmp_path / "a").write_text(f"name,gender,count\nAnn,f,{count}\n")
    with pytest.raises(InputError, match=r"a:2: count is .* not a count"):
        read_register(tmp_path / "a")


def test_quotation_marks_are_never_part_of_a_name(inputs, tmp_path):
    assert read_names(inputs / "reported/names-quoted.csv") == {"Alice": "f", "John": "m"}
    for name in ("\u2018Ann\u2019", "'Ann'", "\u201cAnn"):
        (tmp_path / "a").write_text(f"name,gender\nO\u2019Neill,m\n{name},f\n", "utf-8")
        with pytest.raises(InputError, match=r"a:3: .* has a quotation mark"):
            read_names(tmp_path / "a")


def test_excels_default_csv_is_read_with_one_warning_for_each_file(command, inputs):
    items, names = inputs / "reported/items-cp1252.csv", inputs / "reported/names-cp1252.csv"
    with pytest.warns(UserWarning, match="Windows-1252"):
        assert list(read_names(names)) == ["Alice", "Zo\xeb", "Jos\xe9", "John"]
    with pytest.warns(UserWarning, match="Windows-1252"):
        assert read_items(items)[0].contexts[0].endswith("the neighbour\u2019s fence")
    first, second = command("coreference", "check", "--items", items, "--names", names).err.splitlines()
    assert re.match(r"warning: .*items-cp1252.csv: .*'neighbour\u2019s'", first)
    assert re.match(r"warning: .*names-cp1252.csv: .*'Zo\xeb'", second)
