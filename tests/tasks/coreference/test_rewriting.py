import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from mishaps import filling_disk

from treeprobe.graphs import read_treebank
from treeprobe.tasks.coreference import read_names, rewriting
from treeprobe.tasks.coreference.pairs import Search
from treeprobe.tasks.parsing import annotation, progress

TREES = [
    "(S (SBAR While (S (NP she) (VP waited))) , (NP (NP John 's) café) (VP closed) .)",
    "(S (NP He) (VP waited (SBAR while (S (NP Mary) (VP ate)))) .)",
    "(S (SBAR When (S (NP he) (VP left))) , (NP we) (VP told (NP her) (PP about (NP Mary))) .)",
    "(S (SBAR When (S (NP he) (VP left))) , (NP Florence) (VP flooded) .)",
    "(S (SBAR When (S (NP she) (VP left))) and (SBAR as (S (NP he) (VP sang))) , (NP Mary) (VP wept) .)",
    "(S (NP His aunt) (VP met (NP Mary)) .)",
]
TEXT = (
    '\ufeff<doc title="he John">\r\nJohn left.  While she waited, John\u2019s café\tclosed. '
    "He waited while Mary ate.\r\n\r\n"
    "When he left, we told her about Mary. When he left, Florence flooded.\r"
    "When she left and as he sang, Mary wept. His aunt met Mary.\nShe left. Mary stayed. When he lost it, Mary wept."
)


class GoldParser:
    """Knows the trees above, and fails on any other sentence."""

    def __init__(self):
        Path("gold").write_text("\n".join(re.sub(r" ([^ ()]+)", r" (X \1)", tree) for tree in TREES), "utf-8")
        self.trees, self.asked = {each.words: each.constituency for each in read_treebank(trees="gold")}, []

    def split(self, texts):
        assert not texts
        return []

    def tag(self, sentences):
        self.asked += sentences
        return sentences

    def bracket(self, sentences):
        return [self.trees.get(sentence.words) for sentence in sentences]


@pytest.fixture
def gold(command, monkeypatch):
    parser = GoldParser()
    monkeypatch.setattr(rewriting, "find_tree_models", lambda _: SimpleNamespace(language="en", digests=dict))
    monkeypatch.setattr(progress, "_loaded", lambda *_: parser)
    Path("names.csv").write_text("name,gender\nMary,f\nFlorence,f\nJohn,m\nJohn Paul,m\n")
    Path("a.txt").write_bytes(TEXT.encode())
    return parser


def read_log(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def test_only_licit_names_change_and_only_candidates_are_parsed(gold, command):
    done = command("coreference", "rewrite", "a.txt", "--out", "b.txt", "--names", "names.csv", "--json").json
    expected = TEXT.replace("waited, John", "waited, Mary").replace("sang, Mary", "sang, John")
    assert Path("b.txt").read_bytes() == expected.encode()
    assert (done["candidates"], len(gold.asked), done["unparsed"], done["edits"]) == (6, 6, 1, 2)
    assert done["left_alone"] == {"commanded": 2, "no person": 1}
    header, *entries = read_log("b.edits.jsonl")
    assert (header["version"], header["pronouns"]) == (1, ["he", "she"])
    assert entries == [
        {"line": 2, "start": 30, "old": "John", "new": "Mary", "pronoun": "she", "pronoun_start": 18},
        {"line": 5, "start": 30, "old": "Mary", "new": "John", "pronoun": "he", "pronoun_start": 21},
        {"line": 6, "start": 23, "unparsed_words": 8},
    ]


def test_the_pronouns_are_a_choice_and_long_sentences_are_counted(gold, command):
    rewrite = "coreference", "rewrite", "a.txt", "--names", "names.csv", "--json", "--out"
    assert command(*rewrite, "b", "--pronouns", "his,him").json["edits"] == 1
    assert Path("b").read_bytes() == TEXT.replace("met Mary", "met John").encode()
    assert command(*rewrite, "c", "--max-words", 7).json["unparsed"] == 4


def test_tokenised_text_is_rewritten_by_its_seed(gold, command):
    line = "While she waited , {} 's café closed . <eos> \n"
    Path("t").write_text(line.format("John") * 20, "utf-8")
    for out, seed in ("a", 1), ("b", 1), ("c", 2):
        assert command("coreference", "rewrite", "t", "--out", out, "--seed", seed).code == 0
    assert Path("a").read_bytes() == Path("b").read_bytes() != Path("c").read_bytes()
    drawn = [entry["new"] for entry in read_log("a.edits.jsonl")[1:]]
    assert Path("a").read_text("utf-8") == "".join(map(line.format, drawn))
    assert (len(set(drawn)) > 10, set(map(read_names().get, drawn))) == (True, {"f"})


@pytest.mark.parametrize("room", range(10))
def test_a_rewrite_that_stops_at_any_write_parses_only_what_is_left(gold, command, monkeypatch, room):
    monkeypatch.setattr(annotation, "SHARD_CHARACTERS", 1)
    rewrite = "coreference", "rewrite", "a.txt", "--names", "names.csv", "--json", "--out"
    whole = command(*rewrite, "whole/b.txt").json
    with filling_disk(room):
        assert "No space left" in command(*rewrite, "cut/b.txt").err
    gold.asked.clear()
    assert command(*rewrite, "cut/b.txt").json == whole | {"out": "cut/b.txt", "log": "cut/b.edits.jsonl"}
    assert len(gold.asked) == max(0, min(6, 7 - room))  # the first write is the recipe
    cut, uncut = ({path.name: path.read_bytes() for path in Path(name).iterdir()} for name in ("cut", "whole"))
    assert cut == uncut


def test_nothing_is_replaced_unasked(gold, command):
    rewrite = "coreference", "rewrite", "a.txt", "--out"
    assert "must be three files" in command(*rewrite, "./a.txt", "--overwrite").refusal
    assert "already exists" in command(*rewrite, "names.csv").refusal
    assert "already exists" in command(*rewrite, "b", "--log", "names.csv").refusal
    Path("names.csv").write_text("name,gender\nMary,f\n")
    assert "no single word of gender m" in command(*rewrite, "b", "--names", "names.csv").refusal


def test_stanza_s_trees_decide_the_edits(models, parser, command):
    sentences = ["The goat near he likes the Mary .", "He likes the key near Mary .", "The she near Ann sees John ."]
    sentences += ["The key near the she sees a John .", "The he sees a Mary near a Ann ."]
    Path("t").write_text("\n".join(sentences))
    assert command("coreference", "rewrite", "t", "--out", "u", "--tokenised", "--models", models).code == 0
    search, parsed = Search(read_names()), parser.parse(map(str.split, sentences))
    expected = [
        (line, pair.name)
        for line, each in enumerate(parsed, 1)
        for pair in search.pairs(each.words, each.constituency)
        if pair.person and not pair.commands
    ]
    assert [(entry["line"], entry["old"]) for entry in read_log("u.edits.jsonl")[1:]] == expected != []


def test_a_wrapped_sentence_is_edited_in_place_or_a_warning_names_the_option(gold, command):
    text = "John left. While\r\n  she waited,\r\nJohn's café\r\nclosed. He waited\r\nwhile Mary ate.\r\n"
    Path("a.txt").write_bytes(text.encode())
    rewrite = "coreference", "rewrite", "a.txt", "--names", "names.csv", "--json", "--out"
    assert command(*rewrite, "b").err.count("--layout wrapped") == 1
    done = command(*rewrite, "c", "--layout", "wrapped").json
    assert (done["candidates"], done["edits"], done["left_alone"]["commanded"]) == (2, 1, 1)
    assert Path("c").read_bytes() == text.replace("John's", "Mary's").encode()
    assert read_log("c.edits.jsonl")[1:] == [
        {"line": 3, "start": 0, "old": "John", "new": "Mary", "pronoun": "she", "pronoun_start": 2, "pronoun_line": 2}
    ]


def test_a_name_is_found_with_its_accent_decomposed():
    assert Search({"Zo\xeb": "f"}).has_pair(["He", "met", "Zoe\u0308"])
