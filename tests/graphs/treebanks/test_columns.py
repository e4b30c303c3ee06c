import shutil

import pytest

from treeprobe.graphs import InputError, read_treebank, read_words

WORDS, TAGS, HEADS = ("The", "kiln", "cools", "."), ("DT", "NN", "VBZ", "."), (1, 2, -1, 2)


@pytest.mark.parametrize(
    ("name", "count"),
    [("plus.conllup", 4), ("plus_ten.conllup", 4), ("other_conll.conll", 4), ("eight_columns.conll", 3)],
)
def test_conllus_relatives_are_read_in_a_folder_and_as_text(inputs, tmp_path, name, count):
    shutil.copy(inputs / "reported" / name, tmp_path)
    (sentence,) = read_treebank(tmp_path)
    assert (sentence.words, sentence.xpos, sentence.dependencies.heads) == (WORDS[:count], TAGS[:count], HEADS[:count])
    assert sentence.dependencies.relations[:2] == ("det", "nsubj")
    assert list(read_words(shutil.copy(tmp_path / name, tmp_path / "a.txt"))) == [list(WORDS[:count])]


def read(tmp_path, text):
    (tmp_path / "a").write_text(text.replace("|", "\t"))
    return list(read_treebank(tmp_path / "a"))


@pytest.mark.parametrize(
    "text",
    [
        "1|Kilns|kiln|NNS|O|2|nsubj\n2|cool|cool|VBP|O|0|ROOT\n",
        "1|Kilns|_|kiln|_|NNS|_|_|_|2|_|nsubj\n2|cool|_|cool|_|VBP|_|_|_|0|_|ROOT\n",
        "1|Kilns|kiln|x|NNS|X|_|_|2|0|nsubj|x|_|_|A0\n2|cool|cool|x|VBP|X|_|_|0|1|ROOT|x|Y|cool.01|_\n",
        "# global.columns = form id head deprel xpos lemma\nKilns|1|2|nsubj|NNS|kiln\ncool|2|0|ROOT|VBP|cool\n",
    ],
    ids=["CoreNLP", "CoNLL-2009, predicted", "CoNLL-2009, gold first", "declared"],
)
def test_each_layout_gives_the_same_sentence(tmp_path, text):
    (found,) = read(tmp_path, text)
    assert (found.words, found.lemmas, found.xpos) == (("Kilns", "cool"), ("kiln", "cool"), ("NNS", "VBP"))
    assert (found.dependencies.heads, found.dependencies.relations) == ((1, -1), ("nsubj", "ROOT"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1|Go|go|VB|0|root\n", "a:1: has 6 columns.*global.columns"),
        ("1|Go|go|VERB|VB|_|0\n", "a:1: has 7 columns"),
        ("1|Go|go|VERB|VB|_|0|root|_|_|_|_\n", "a:1: has 12 columns"),
        ("1|Go|go|VERB|VB|_|0|root\n2|on|on|ADP|RP|_|1|prt|_|_\n", "a:2: expected 8 columns, found 10; give every"),
        ("1 Go go VB 0 root\n", "a:1: expected 10 columns, found 6; separate them with tabs"),
        ("# global.columns = ID LEMMA HEAD\n1|go|0\n", "a:1: global.columns names no FORM"),
        ("# global.columns = ID FORM HEAD HEAD\n1|Go|0|0\n", "a:1: global.columns names HEAD twice"),
        ("# global.columns = ID FORM\n1|Go\n", "a:2: HEAD is _"),
    ],
)
def test_other_columns_are_refused_with_a_way_to_name_them(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
