import pytest
from hypothesis import given
from hypothesis import strategies as st

from treeprobe.graphs.text.prose import locate_words, read_sentences, split_line


@pytest.mark.parametrize(
    ("line", "sentences"),
    [
        ("She left. Then Tom didn't.", ["She left .", "Then Tom did n't ."]),
        ('He said "Go!" "Why?" Ann asked.', ['He said " Go ! "', '" Why ? "', "Ann asked ."]),
        ("Dr. Lee met J. R. Smith in St. Ives.", ["Dr . Lee met J . R . Smith in St . Ives ."]),
        ("It is 3.5 m long, etc. and so on.", ["It is 3.5 m long , etc . and so on ."]),
        ("the <unk> well-known . <eos> Mr. Li <eos>", ["the <unk> well-known .", "Mr. Li"]),
        ('<doc id="1" title="A. B">', []),
    ],
)
def test_a_paragraph_is_split_into_sentences(line, sentences):
    assert [" ".join(words) for words in split_line(line)] == sentences


@given(
    st.lists(st.sampled_from([*"aB.!'\u2019\" \xa0\u0301-1", "n't", "<eos>", "e", "os", "\U0001f600"])), st.booleans()
)
def test_each_word_is_located_where_it_stands(parts, tokenised):
    line, end = "".join(parts), 0
    for words, starts in locate_words(line, tokenised):
        for word, start in zip(words, starts, strict=True):
            assert line[start : start + len(word)].replace("\u2019", "'") == word.replace("\u2019", "'")
            assert not line[end:start].replace("<eos>", "").strip()
            end = start + len(word)


def test_a_passage_is_a_document_or_a_line_outside_any(tmp_path):
    (tmp_path / "a").write_text("<doc id='1'>\nOne. Two.\n\nThree\n</doc>\nFour\n\nFive\n<doc>\nSix\n</doc>\n")
    assert [passage for passage, _ in read_sentences(tmp_path / "a")] == [0, 0, 0, 1, 2, 3]


def test_conllu_gives_its_own_sentences(tmp_path):
    (tmp_path / "a").write_text("# text\n1\tU.S.\t_\t_\t_\t_\t0\troot\t_\t_\n\n1\tGo\t_\t_\t_\t_\t0\troot\t_\t_\n")
    assert list(read_sentences(tmp_path / "a")) == [(0, ["U.S."]), (1, ["Go"])]
