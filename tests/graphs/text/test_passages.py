import shutil

import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st

from treeprobe.graphs import InputError, read_passages, read_words
from treeprobe.graphs.text.paragraphs import looks_wrapped
from treeprobe.graphs.text.passages import LAYOUTS, MAX_PASSAGE

TEXT = """Before.
<doc id="12" url="x?id=9" title="A">
One  line.
Two\xa0lines .

Three.
</doc>
<doc title='B &amp; C'>
# Four.
<doc>
Five.
</doc>
After."""


def passages(tmp_path, content, layout="paragraphs"):
    (tmp_path / "text.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_passages(tmp_path / "text.txt", layout))


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_doc_marks_name_the_documents(tmp_path, encoding, newline):
    found = passages(tmp_path, TEXT.replace("\n", newline).encode(encoding))
    assert [(each.line, each.document, each.text) for each in found] == [
        (1, "text", "Before."),
        (3, "12", "One  line."),
        (4, "12", "Two\xa0lines ."),
        (6, "12", "Three."),
        (9, "B & C", "# Four."),
        (11, "text-3", "Five."),
        (13, "text", "After."),
    ]


def test_wrapped_paragraphs_end_at_blank_lines_and_marks(tmp_path):
    found = passages(tmp_path, TEXT, "wrapped")
    assert [(each.line, each.text) for each in found[:3]] == [
        (1, "Before."),
        (3, "One  line. Two\xa0lines ."),
        (6, "Three."),
    ]


def test_given_words_are_split_at_ordinary_spaces_alone(tmp_path):
    one, two = passages(tmp_path, TEXT, "words")[1:3]
    assert (one.words, one.spans, two.words) == (("One", "line."), ((0, 3), (5, 10)), ("Two\xa0lines", "."))


def test_conllu_is_known_by_its_content_and_needs_no_parse(tmp_path):
    row = "\t_" * 8 + "\n"
    (found,) = passages(tmp_path, f"# newdoc id = d\n# sent_id = s\n1-2\tdu{row}1\tde{row}2\tle{row}")
    assert (found.words, found.document, found.id, found.spans) == (("de", "le"), "d", "s", None)


@pytest.mark.parametrize(
    ("unit", "ending"),
    [
        ("A goat, e.g. this, sleeps. ", "sleeps. "),
        ("Prof. Lee met Gen. Ito. ", "Ito. "),
        ("山羊 睡觉. ", "睡觉. "),
        ("goats ", "goats "),
        ("x", "x"),
    ],
)
def test_a_long_paragraph_is_cut_at_the_best_place_and_loses_nothing(tmp_path, unit, ending):
    line = unit * (3 * MAX_PASSAGE // len(unit))
    found = passages(tmp_path, line)
    assert "".join(each.text for each in found) == line
    for each in found:
        assert line[each.start :].startswith(each.text)
        assert len(each.text) <= MAX_PASSAGE
        assert each.text.endswith(ending)


@given(strategies.mutations(TEXT.encode()), st.sampled_from(LAYOUTS))
def test_damaged_text_gives_passages_or_a_located_error(tmp_path_factory, content, layout):
    try:
        assert all(each.text.strip() for each in passages(tmp_path_factory.getbasetemp(), content, layout))
    except InputError as error:
        assert "text.txt:" in str(error)  # noqa: PT017


def test_text_that_breaks_inside_sentences_is_noticed(tmp_path):
    (tmp_path / "wrapped").write_text("The keys near the\ncabinet are here. The goat near\nthe tables sees them.\n")
    (tmp_path / "plain").write_text("A title\nThe keys are here.\niPhones are too.\n")
    assert [looks_wrapped(tmp_path / name) for name in ("wrapped", "plain")] == [True, False]


def test_raw_text_is_split_as_treebanks_split_it(tmp_path):
    (tmp_path / "a").write_text(
        '<doc id="1" title="a > b">\nIt doesn\u2019t cost 1,000.5 (Ann\'s well-fed cat).\n</doc>\n', "utf-8"
    )
    assert [" ".join(words) for words in read_words(tmp_path / "a")] == [
        "It does n't cost 1,000.5 ( Ann 's well - fed cat ) ."
    ]


def test_conllu_gives_its_words_whatever_its_name_and_without_a_parse(tmp_path, inputs):
    shutil.copy(inputs / "bad_unparsed.conllu", tmp_path / "a.txt")
    assert next(read_words(tmp_path / "a.txt")) == ["The", "otter", "swims", "."]
