import csv
from pathlib import Path

import numpy as np
import pytest
from language_models import save_huggingface

from treeprobe.tasks import probing
from treeprobe.tasks.language import load_model


def test_each_word_gets_its_surprisal_in_bits(command, small_lstm):
    Path("text").write_text("the  cat\tsat\n\nthe zebra sat\n")
    found = command("lm", "surprisal", "--model", small_lstm, "text", "--plot", "a.svg", "--sentence", 2, "--json").json
    words = found["words"]
    assert [(each["sentence"], each["word"]) for each in words] == [
        *zip([1] * 3 + [2] * 3, Path("text").read_text().split())
    ]
    expected = load_model(small_lstm).score_words(["", "the", "the cat"], ["the", "cat", "sat"]).raw.diagonal()
    assert [each["surprisal"] for each in words[:3]] == pytest.approx(-expected / np.log(2), abs=1e-5)
    assert (words[4]["surprisal"], words[4]["note"]) == (None, "unknown word")
    assert found["conventions"]["start_token"] == "<eos>"
    assert "zebra" in Path("a.svg").read_text()
    assert "zebra" in command("lm", "surprisal", "--model", small_lstm, "text").out


def test_without_a_start_token_the_first_token_adds_nothing(small_lstm):
    first, second = probing.word_surprisals(load_model(small_lstm, start_token="none"), "the cat")
    assert (first.surprisal, first.note, second.note) == (0, "first token not scored", "")


def test_a_table_s_other_columns_are_carried(command, small_lstm):
    Path("in.csv").write_text("Sentence;Test Text;note2\ns1;the cat;=1+1\ns2;sat;\n", "utf-8-sig")
    options = "--column", "Test Text", "--out", "out.csv"
    assert command("lm", "surprisal", "--model", small_lstm, "in.csv", *options).code == 0
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [(row["sentence"], row["word"], row["item_sentence"], row["note2"], row["dtype"]) for row in rows] == [
        ("1", "the", "s1", "'=1+1", "float32"),
        ("1", "cat", "s1", "'=1+1", "float32"),
        ("2", "sat", "s2", "", "float32"),
    ]
    assert "already exists" in command("lm", "surprisal", "--model", small_lstm, "in.csv", *options).refusal


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.csv"], "with --column"),
        (["a.csv", "--column", "words"], "a.csv:1: the header has no column 'words'"),
        (["empty"], "has no words"),
        (["text", "--plot", "a.png", "--sentence", 2], "no sentence 2"),
        (["text", "--sentence", 1], "--plot"),
        (["text", "--plot", "a.jpg"], "not '.jpg'"),
        (["text", "--out", "text", "--overwrite"], "must be different files"),
        (["text", "--corrected"], "nothing to correct"),
    ],
)
def test_what_cannot_be_done_is_refused(arguments, cause, command, small_lstm):
    for name, text in {"a.csv": "text\nthe cat\n", "text": "the cat\n", "empty": " \n"}.items():
        Path(name).write_text(text)
    assert cause in command("lm", "surprisal", "--model", small_lstm, *arguments).refusal


@pytest.mark.slow
def test_a_long_line_is_located_or_read_in_windows(command):
    Path("text").write_text("It seemed\n\n" + "It seemed odd " * 30)
    arguments = "lm", "surprisal", "--model", save_huggingface(Path("gpt")), "text", "--json"
    assert command(*arguments).refusal.startswith("text:3: 'It seemed odd")
    words = command(*arguments, "--window", "--corrected").json["words"]
    assert len(words) == 92
    assert all(word["surprisal"] > 0 for word in words)
