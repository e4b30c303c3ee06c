import gzip
import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from strategies import sentences

from treeprobe.graphs import InputError, read_treebank
from treeprobe.graphs.sentence import MAX_WORDS


def brackets(sentence):
    tree, children = sentence.constituency, sentence.constituency.children()

    def write(node):
        if node < len(sentence.words):
            return f"(X {sentence.words[node].replace('(', '-LRB-').replace(')', '-RRB-')})"
        return f"({tree.label(node)} {' '.join(map(write, children[node]))})"

    return f"(ROOT {write(len(children) - 1)})\n"


def conllu(sentence):
    rows = zip(sentence.words, sentence.dependencies.heads, sentence.dependencies.relations)
    return "".join(
        f"{n}\t{word}\t_\t_\t_\t_\t{head + 1}\t{name}\t_\t_\n" for n, (word, head, name) in enumerate(rows, 1)
    )


@given(sentences())
def test_both_parses_read_back_as_written(tmp_path_factory, sentence):
    folder = tmp_path_factory.getbasetemp()
    (folder / "a.conllu").write_text(conllu(sentence), "utf-8")
    (folder / "a.ptb").write_text(brackets(sentence), "utf-8")
    (read,) = read_treebank(folder / "a.conllu", folder / "a.ptb")
    assert replace(read, id="", document="", xpos=None, function_tags=None) == sentence


def test_traces_and_function_tags_are_dropped(inputs):
    first, second = read_treebank(trees=inputs / "traces.mrg")
    assert first.constituency.labels == ("NP", "NP", "VP", "S", "SBAR", "NP", "VP", "S")
    assert second.words == ("Press", "0", "or", "*")
    (tagged,) = read_treebank(trees=inputs / "function_tags.mrg")
    assert tagged.constituency.labels == ("NP", "ADVP", "VP", "S")
    assert (tagged.xpos[0], tagged.words[1]) == ("PRP$", "well-fed")


@pytest.fixture
def folders(tmp_path, inputs):
    for kind, suffix in (("dep", "conllu"), ("const", "mrg")):
        (tmp_path / kind).mkdir()
        shutil.copy(inputs / f"pair_plain.{suffix}", tmp_path / kind / f"b.{suffix}")
        (tmp_path / kind / f"a.{suffix}.gz").write_bytes(gzip.compress((inputs / f"pair_mwt.{suffix}").read_bytes()))
        (tmp_path / kind / "README.md").write_text("not a treebank")
        (tmp_path / kind / f"._b.{suffix}").write_bytes(b"\0\5")
    return tmp_path / "dep", tmp_path / "const"


def test_folders_pair_by_stem_and_name_the_documents(folders):
    assert [(s.document, len(s.words)) for s in read_treebank(*folders)] == [("a", 6), ("b", 4), ("b", 7)]


def test_a_file_without_a_partner_is_refused(folders):
    (folders[1] / "b.mrg").unlink()
    with pytest.raises(InputError, match=r"b\.conllu: has no partner"):
        list(read_treebank(*folders))


def test_a_sentence_past_the_limit_is_refused(tmp_path):
    (tmp_path / "a").write_text("(S " + "(X x) " * (MAX_WORDS + 1) + ")")
    (tmp_path / "b").write_text("".join(f"{n + 1}\tx\t_\t_\t_\t_\t{n}\t_\t_\t_\n" for n in range(MAX_WORDS + 1)))
    (tmp_path / "c").write_text("(" * 100_000)
    for source in ({"trees": tmp_path / "a"}, {"conllu": tmp_path / "b"}, {"trees": tmp_path / "c"}):
        with pytest.raises(InputError, match="over 10,000 words"):
            list(read_treebank(**source))


@pytest.mark.parametrize(
    ("dependencies", "trees", "count"),
    [("ewt/dev.conllu.xz", None, 2001), ("french/test.conllu.xz", None, 416), (None, "sst/train.ptb.xz", 8544)],
)
def test_public_treebanks_read_whole(data, dependencies, trees, count):
    assert sum(1 for _ in read_treebank(dependencies and data / dependencies, trees and data / trees)) == count


MILLER = ("The", "miller", "that", "sang", "slept", ".")


@pytest.mark.parametrize("name", ["tale.psd", "tale.mrg"])
def test_corpussearch_ids_codes_and_bare_traces_are_no_words(inputs, tmp_path, name):
    shutil.copy(inputs / "reported/corpussearch.psd", tmp_path / name)
    with pytest.warns(UserWarning, match="skipped 1 of its trees"):
        (sentence,) = read_treebank(trees=tmp_path)
    assert (sentence.words, sentence.constituency.labels) == (MILLER, ("IP", "CP", "NP", "IP"))


def test_a_psd_file_needs_no_ids_and_keeps_its_numerals(tmp_path):
    (tmp_path / "a.psd").write_text("( (IP (NP-SBJ *con*) (VBD won) (CODE {TEXT:wan}) (C 0) (NP (NUM 0)) (NP *-2)))")
    assert [sentence.words for sentence in read_treebank(trees=tmp_path)] == [("won", "0")]


def test_the_codes_that_a_corpussearch_query_adds_are_no_words(tmp_path):
    (tmp_path / "a.cod").write_text("( (IP (CODING-IP a:b) (CODING c) (CODEWORD dog) (VBP barks)) (ID x.1))")
    assert [sentence.words for sentence in read_treebank(trees=tmp_path / "a.cod")] == [("dog", "barks")]


def test_a_very_long_line_gives_the_same_trees_as_short_ones(inputs, tmp_path):
    text = (inputs / "traces.mrg").read_text()
    (tmp_path / "traces.mrg").write_text(text.replace("\n", " " * 100_000))
    assert list(read_treebank(trees=tmp_path / "traces.mrg")) == list(read_treebank(trees=inputs / "traces.mrg"))


def test_a_tree_of_markup_is_counted_as_skipped(command, inputs):
    found = command("inspect", "--trees", inputs / "reported/code_tree.mrg", "--json").json
    assert (found["sentences"], found["lengths"], found["skipped"]) == (1, [3], 1)


@pytest.mark.parametrize("converted", ["", "1\tSpeakerA1\t_\t_\t_\t_\t0\troot\t_\t_\n\n"])
def test_markup_is_skipped_in_a_pair_whether_or_not_it_was_converted(inputs, tmp_path, converted):
    (tmp_path / "a.conllu").write_text(converted + (inputs / "pair_plain.conllu").read_text())
    (tmp_path / "a.mrg").write_text("( (CODE (SYM SpeakerA1)))\n" + (inputs / "pair_plain.mrg").read_text())
    with pytest.warns(UserWarning, match="skipped 1 "):
        assert [len(each.words) for each in read_treebank(tmp_path / "a.conllu", tmp_path / "a.mrg")] == [4, 7]


def test_no_break_spaces_may_indent_a_tree(inputs):
    assert [each.words for each in read_treebank(trees=inputs / "reported/nbsp_indent.mrg")] == [
        ("The", "kiln", "cools", ".")
    ]


@pytest.mark.parametrize("space", ["\xa0", "\u3000"])
def test_other_spaces_may_stand_for_all_of_a_trees_spaces(inputs, tmp_path, space):
    text = (inputs / "multiline_unlabelled_root.mrg").read_text()
    (tmp_path / "multiline_unlabelled_root.mrg").write_text(text.replace(" ", space), "utf-8")
    assert list(read_treebank(trees=tmp_path)) == list(read_treebank(trees=inputs / "multiline_unlabelled_root.mrg"))


def test_the_two_parses_may_spell_an_accent_differently(tmp_path):
    (tmp_path / "a").write_text("1\tZo\xeb\t_\t_\t_\t_\t0\troot\t_\t_\n", "utf-8")
    (tmp_path / "b").write_text("(NP (NNP Zoe\u0308))", "utf-8")
    assert next(read_treebank(tmp_path / "a", tmp_path / "b")).words == ("Zo\xeb",)
