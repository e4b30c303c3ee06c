import csv
import warnings
from pathlib import Path

import pytest
from language_models import SMALL
from scipy import stats

from treeprobe.graphs import InputError
from treeprobe.tasks import language, probing

PAIRS = [("yes , dogs run .", "yes , dogs runs ."), ("does it run ?", "do it run ?")]


def lines(form):
    return "".join(form.format(good=good, bad=bad) for good, bad in PAIRS)


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        ("p.jsonl", lines('{{"sentence_good": "{good}", "sentence_bad": "{bad}"}}\n'), None),
        ("p.txt", lines("True\t{good}\r\nFalse\t{bad}\r\n\r\n"), None),
        ("p.tsv", lines("FALSE\t{bad}\nTRUE\t{good}\n"), None),
        ("p.txt", lines("{bad}\n{good}\n"), "bad sentence first"),
        ("p.csv", "\ufeffid;Bad;Good\n" + lines("1;{bad};{good}\n"), None),
        ("p.csv", 'My pairs\n"Sentence good",sentence_bad\n' + lines('"{good}","{bad}"\n'), None),
        ("p.tsv", "Bad sentence\tGood sentence\n" + lines("{bad}\t{good}\n"), None),
        ("p.txt", "ungrammatical\tgrammatical\n" + lines("{bad}\t{good}\n"), None),
        ("p.tsv", lines("{good}\t{bad}\n"), "first column is taken for the good"),
    ],
)
def test_every_format_gives_the_same_pairs_and_a_guessed_order_is_warned_of(name, text, warning, tmp_path):
    (tmp_path / name).write_text(text, "utf-8")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pairs = probing.read_pairs(tmp_path / name)
    assert [(pair.paradigm, pair.good, pair.bad) for pair in pairs] == [("p", *pair) for pair in PAIRS]
    assert [warning in str(each.message) for each in caught] == ([True] if warning else [])


@pytest.mark.filterwarnings("ignore:files of one sentence")
@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.txt", "True\ta b\nTrue\ta c\n", ":2: this sentence and that on line 1 have the same label"),
        ("p.txt", "True\ta b\nFalse a c\n", ":2: the line is not True or False"),
        ("p.txt", "a .\nb .\nc .\n", ":3: the last sentence has no partner"),
        ("p.txt", "Dogs run.\nDogs runs.\n", ":1: is in no format of pairs"),
        ("p.csv", "wrong,right\na b,a c\n", ":1: 'wrong, right' seems to be a header"),
        ("p.csv", "wrong one,right one\na b.,a c.\n", ":1: 'wrong one, right one' seems to be a header"),
        ("p.csv", "Incorrect version,Correct version\na b,a c\n", ":1: .* seems to be a header"),
        ("p.csv", "good,bad\na b,\n", ":2: the row has no bad"),
        ("p.jsonl", "a .\nb .\n", ":1: is not JSON"),
        ("p.csv", "\n", ": has no pairs"),
    ],
)
def test_a_faulty_file_is_refused_at_its_line(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=name + message):
        probing.read_pairs(tmp_path / name)


def test_files_of_one_name_in_two_folders_are_two_paradigms(tmp_path):
    for folder in ("fr", "ru"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "p.txt").write_text("True\ta b\nFalse\ta c\n")
    assert [pair.paradigm for pair in probing.read_pairs(sorted(tmp_path.glob("*/p.txt")))] == ["fr/p", "ru/p"]


def test_a_repeated_pair_is_kept_and_warned_of(tmp_path):
    (tmp_path / "p.csv").write_text("good,bad\na b,a c\na d,a c\na b,a c\n")
    with pytest.warns(UserWarning, match=r"p\.csv:4: this pair repeats .*p\.csv:2; repeats \(1 in all\)"):
        assert len(probing.read_pairs(tmp_path / "p.csv")) == 3


def test_a_sample_is_fixed_and_takes_so_many_of_each_paradigm(data):
    files = data / "clams/ru/simple_agrmt.txt.xz", data / "blimp/wh_island.jsonl.xz"
    everything, sample = probing.read_pairs(files), probing.read_pairs(files, sample=5)
    assert (len(everything), [pair.paradigm for pair in sample]) == (1280, ["simple_agrmt"] * 5 + ["wh_island"] * 5)
    assert sample[5:] == probing.read_pairs(files[1], sample=5) != everything[280:285]


@pytest.mark.slow
def test_each_pairs_scores_are_written_and_accuracy_has_wilsons_interval(command):
    Path("text").write_text("a b c d\n" * 2)
    language.train("text", "lstm", hold_out=0, **SMALL)
    Path("p.txt").write_text("A b\nb a\nb c\nc b\nc b\nb c\nd d\nd d\n")
    arguments = "lm", "pairs", "--model", "lstm", "p.txt", "--format", "zorro", "--out", "scores.csv"
    found = command(*arguments, "--json").json
    rows = list(csv.DictReader(Path("scores.csv").read_text().splitlines()))
    assert [(row["line"], row["good"], row["known"]) for row in rows[:2]] == [("1", "b a", "0"), ("3", "c b", "1")]
    for row in rows:
        good, bad = language.load_model("lstm").score_sentences([row["good"], row["bad"]])
        written = [float(row[key]) for key in ("good_log_probability", "bad_log_probability", "correct")]
        assert written == pytest.approx([good, bad, int(good > bad)], abs=1e-4)
    wilson = stats.binomtest(sum(int(row["correct"]) for row in rows), 4).proportion_ci(method="wilson")
    assert (found["low"], found["high"]) == pytest.approx(wilson)
    assert "already exists" in command(*arguments).refusal
