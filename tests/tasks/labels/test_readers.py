import json
import os

import numpy as np
import pandas as pd
import pytest

from treeprobe.graphs import InputError, Sentence, read_treebank
from treeprobe.tasks.labels import Settings
from treeprobe.tasks.labels.readers import as_sources, read_entries

EXPECTED = [(("It", "'s", "fine", "."), "very-good"), (("Dull",), "-1")]
TREES = ["(very-good (0 It) (0 (0 's) (0 fine)) (0 .))", "(-1 Dull)"]
TEXTS = ["It's fine.", "Dull"]
LABELS = [label for _, label in EXPECTED]


def conllu(words, *comments, parsed=True):
    rows = [f"{n}\t{word}\t_\t_\t_\t_\t{n - 1 if parsed else '_'}\tdep\t_\t_" for n, word in enumerate(words, 1)]
    return [*comments, *rows, ""]


def read(data, labelled=True, **settings):
    return [entry for source in as_sources(data) for entry in read_entries(source, Settings(**settings), labelled)]


def pairs(entries):
    return [(entry.sentence.words, entry.label) for entry in entries]


FILES = {
    "a.ptb": TREES,
    "trees.txt": TREES,
    "wrapped.ptb": [f"(ROOT {tree})" for tree in TREES],
    "a.csv": ["text,label", "It's fine.,very-good", "Dull,-1.000e+00"],
    "excel.csv": ["My reviews;;", "Label;Note;Sentence", "very-good;;It's fine.", ";;", "-1.0;x;Dull"],
    "a.tsv": ["label\ttext", "very-good\tIt's fine.", "-1\tDull"],
    "table.txt": ["label\ttext", "very-good\tIt's fine.", "-1\tDull"],
    "trees.csv": ["text,label", *(f"{tree},{label}" for tree, label in zip(TREES, LABELS))],
    "a.jsonl": [json.dumps({"text": TEXTS[0], "label": "very-good"}), "", json.dumps({"text": "Dull", "label": -1})],
    "words.jsonl": [json.dumps({"sentence": words, "label": label}) for words, label in EXPECTED],
    "a.conllu": [line for words, label in EXPECTED for line in conllu(words, f"# label = {label}")],
    "bare.txt": [line for words, label in EXPECTED for line in conllu(words, f"#label={label}", parsed=False)],
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_sentences(name, write):
    entries = read(write(name, *FILES[name]))
    assert pairs(entries) == EXPECTED
    assert [(entry.id, entry.focus) for entry in entries] == [("1", -1), ("2", -1)]


def test_so_does_every_form_in_memory(write):
    forms = [
        zip(TEXTS, LABELS),
        EXPECTED,
        [(Sentence(words), label) for words, label in EXPECTED],
        [(TEXTS[0], np.str_("very-good")), (np.array(["Dull"]), np.int64(-1))],
        [{"tree": tree, "label": label} for tree, label in zip(TREES, LABELS)],
        pd.DataFrame({"Text": TEXTS, "label": LABELS, "id": [None, np.nan]}),
        read_treebank(trees=write("a.ptb", *TREES)),
    ]
    assert [pairs(read(form)) for form in forms] == [EXPECTED] * len(forms)


def test_sentences_in_memory_have_a_digest_of_their_content():
    digests = [as_sources(data)[0].sha256 for data in ([("a", 1)], [["a", np.int8(1)]], [("a", 2)], [("b", 1)])]
    assert [digests.index(each) for each in digests] == [0, 0, 2, 3]


def test_columns_can_be_named_and_the_focus_counts_what_white_space_separates(write):
    path = write("a.csv", "Key,My Review,Stars,At", 'x1,"Well, it\'s (very) dull",1,3')
    names = {"text_column": "My Review", "label_column": "stars", "id_column": "key", "focus_column": "at"}
    (entry,), (plain,) = read(path, **names), read(path, **names, tokenised=True)
    assert (entry.id, entry.label, entry.sentence.words[entry.focus]) == ("x1", "1", "very")
    assert (plain.sentence.words, plain.focus) == (("Well,", "it's", "(very)", "dull"), 2)
    (entry,) = read(
        write("a.conllu", *conllu("abc", "# sent_id = s", "# mood = sad", "# focus = 2")), label_column="mood"
    )
    assert (entry.id, entry.label, entry.focus, entry.sentence.dependencies.heads) == ("s", "sad", 1, (-1, 0, 1))


@pytest.mark.parametrize("label", ["S1", "TOP", "CODE", "CODING", "a=b", "x|y"])
def test_a_class_may_have_a_name_that_means_something_in_a_treebank(label, write):
    assert pairs(read(write("a.ptb", f"({label} (other ({label} a) ({label} b)))"))) == [(("a", "b"), label)]


def test_a_remark_in_brackets_is_text(write):
    entries = read(write("a.csv", "text,label", "(so dull),0", "(not (very) good),1"))
    assert [entry.sentence.words for entry in entries] == [
        ("(", "so", "dull", ")"),
        ("(", "not", "(", "very", ")", "good", ")"),
    ]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("a.txt", TEXTS),
        ("a.csv", ["text", *TEXTS]),
        ("b.csv", ["text,label", "It's fine.,", "Dull,"]),
        ("a.jsonl", [json.dumps({"text": text}) for text in TEXTS]),
        ("a.conllu", [line for words, _ in EXPECTED for line in conllu(words)]),
        ("a.ptb", ["( (_ It) (_ 's) (_ fine) (_ .))", "(_ Dull)"]),
    ],
)
def test_prediction_needs_no_labels(name, lines, write):
    assert pairs(read(write(name, *lines), labelled=False)) == [(words, "") for words, _ in EXPECTED]


@pytest.mark.parametrize("first", ["Text, images and sound are good.", "(no comment)", "{sic} it is"])
def test_plain_text_may_open_somewhat_as_another_format_does(first, write):
    entries = read(write("a.txt", first, "So, no."), labelled=False, tokenised=True)
    assert [" ".join(entry.sentence.words) for entry in entries] == [first, "So, no."]


def test_a_table_of_one_column_keeps_each_of_its_rows(write):
    texts = ['Good, "really".\nYes.', "Text", '"No"']
    path = write("a.csv", pd.DataFrame({"text": texts}).to_csv(index=False), "Typed, by hand")
    entries = read(path, labelled=False, tokenised=True)
    assert [list(entry.sentence.words) for entry in entries] == [each.split() for each in [*texts, "Typed, by hand"]]


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("a.csv", ["text,label", "a,1", "b,"], ":3: the sentence has no label"),
        ("a.csv", ["text,label", ",1"], ":2: the row has no text"),
        (
            "a.csv",
            ["", "text,stars", "a,1"],
            r":2: there is no column 'label', only \['text', 'stars'\].*--label-column",
        ),
        ("a.csv", ["review,stars", "a,1"], r":1: there is no column 'tree' or .* only \['review', 'stars'\]"),
        ("a.csv", ["text,label,label", "a,1,2"], ":1: two columns are named 'label'"),
        ("a.csv", ["text,label", "a, b,1"], ":2: the row has 3 cells"),
        ("a.csv", ["text,label"], ": has no sentences"),
        ("a.csv", ["text,label,focus", "a b,1,0"], ":2: the focus is '0'; .* from 1 to 2"),
        ("a.csv", ["text,label,focus", "a b,1,3"], ":2: the focus is '3'"),
        ("a.csv", ["text,label", *["(S (A a) (B b)),1"] * 2, "(S (A a) (B b),1"], ":4: the tree .* never closes"),
        ("a.csv", ["tree,label", "(A a) (B b),1"], ":2: the cell does not hold exactly one tree"),
        ("a.jsonl", ['{"text": "a", "label": 1}', '{"text": "a"}'], ":2: there is no column 'label'"),
        ("a.jsonl", ['{"text": "a", "label": null}'], ":1: the sentence has no label"),
        ("a.jsonl", ['{"text": "a", "label": [1, 2]}'], ":1: the label is .*one name or number"),
        ("a.jsonl", ['{"text": [], "label": 1}'], ":1: a sentence has from 1 to"),
        ("a.jsonl", ['{"text": 3, "label": 1}'], ":1: the text is 3"),
        ("a.json", ["["], ":1: is a JSON list"),
        ("a.tsv", ["A fine film.\t1", "Dull.\t0"], ":1: there is no column .*start the file with a header"),
        ("a.parquet", ["PAR1\x15\x04"], ": is a Parquet table"),
        ("a.json", ["{"], ":1: is not a whole JSON object"),
        ("a.jsonl", ['{"text": "a", "label": 1, "Label": 2}'], ":1: two columns are named 'label'"),
        ("a.csv", ["text,label,heads", "So dull.,1,2 0"], r":2: there are 2 heads for the 3 words .*--tokenised"),
        ("a.ptb", ["(1 a)", "( (1 a)", "(1 b))"], ":2: the sentence has no label"),
        ("a.conllu", [*conllu("a", "# label = 1"), *conllu("b")], ":4: the sentence has no comment `# label"),
        ("a.conllu", conllu("a", "# label ="), ":1: the sentence has no label"),
        ("a.conllu", conllu("a", "# label = 1", "# label = 2"), ":2: the sentence has a second comment"),
    ],
)
def test_bad_input_gets_its_file_line_and_cause(name, lines, message, write):
    with pytest.raises(InputError, match=name + message):
        read(write(name, *lines))


def test_a_series_is_text_and_a_lone_remark_is_no_tree():
    assert pairs(read(pd.Series(["(so dull)"]), labelled=False)) == [(("(", "so", "dull", ")"), "")]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_is_refused_since_recognising_its_format_would_lose_its_start(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="would have to be read twice"):
        read(tmp_path / "pipe", labelled=False)


def test_bad_input_in_memory_gets_its_row():
    with pytest.raises(InputError, match="<sentences>:2: the sentence has no label"):
        read(pd.DataFrame({"text": TEXTS, "label": [1, None]}))
    with pytest.raises(InputError, match="<sentences>:2: 7 is no labelled sentence"):
        read([("a", 1), 7])
    with pytest.raises(InputError, match="<sentences>:2: the sentence has no label"):
        read(zip(TEXTS, pd.Series(["a", None], dtype="string")))
    with pytest.raises(InputError, match="<sentences>:1: the sentence has no label"):
        read([Sentence(("Dull", "."), xpos=("JJ", "."))])
    with pytest.raises(InputError, match=r"there is no file 'So dull.'; .*predict_text"):
        read(["So dull."])


def test_trees_as_strings_and_an_array_of_pairs_are_sentences():
    assert pairs(read(TREES)) == pairs(read(np.array([TEXTS, LABELS]).T)) == EXPECTED
