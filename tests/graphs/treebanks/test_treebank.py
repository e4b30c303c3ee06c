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
