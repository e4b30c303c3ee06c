import textwrap
import warnings
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from language_models import SMALL

from treeprobe.graphs import InputError, read_words
from treeprobe.graphs.text.paragraphs import looks_wrapped, warn_if_wrapped
from treeprobe.graphs.text.prose import read_sentences
from treeprobe.tasks import language

PARAGRAPHS = st.lists(st.sampled_from(["Mr.", "Li", "sang.", "and", '"Go!"', "it's", "J."]), min_size=1).map(" ".join)


@given(st.lists(PARAGRAPHS | st.sampled_from(["<doc>", "</doc>"]), min_size=1), st.integers(6, 30))
def test_wrapped_paragraphs_give_the_sentences_of_unwrapped_ones(tmp_path_factory, paragraphs, width):
    plain, wrapped = (tmp_path_factory.getbasetemp() / name for name in ("plain", "wrapped"))
    plain.write_text("\n".join(paragraphs))
    wrapped.write_text("\n \n".join(textwrap.fill(each, width) for each in paragraphs))
    assert list(read_sentences(wrapped, layout="wrapped")) == list(read_sentences(plain))
    assert list(read_words(wrapped, "wrapped")) == list(read_words(plain))


def test_the_automatic_layout_judges_each_file(inputs, tmp_path):
    *whole, _ = read_sentences(inputs / "reported/wrapped.txt", layout="auto")  # the file ends inside a sentence
    assert [len(words) for _, words in whole] == [23] * 17
    (tmp_path / "a").write_text("A title\nIt opens here.\n")
    assert [words[0] for _, words in read_sentences(tmp_path / "a", layout="auto")] == ["A", "It"]


@pytest.mark.parametrize("text", ["no stops here\nnor here\n", "it is . <eos>\nso it is <eos>\nyes <eos>\n"])
def test_a_sentence_a_line_in_lower_case_is_not_taken_for_wrapped(tmp_path, text):
    (tmp_path / "a").write_text(text)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warn_if_wrapped(tmp_path / "a", "paragraphs")
    assert len(list(read_sentences(tmp_path / "a", layout="auto"))) == text.count("\n")


def test_novels_look_wrapped_and_articles_do_not(data):
    assert [looks_wrapped(data / name) for name in ("litbank/novels.txt.xz", "wikipedia/articles.txt.xz")] == [
        True,
        False,
    ]


@pytest.fixture
def texts(command, inputs):
    wrapped = inputs / "reported/wrapped.txt"
    Path("plain").write_text("\n".join(" ".join(each.split()) for each in wrapped.read_text().split("\n\n")))
    return wrapped, "plain"


def test_vectors_are_those_of_unwrapped_text_or_a_warning_names_the_option(command, texts):
    train = "vectors", "train", "--width", 4, "--out"
    assert "--layout wrapped" in command(*train, "a", texts[0]).err
    assert (
        "warning" not in command(*train, "b", texts[0], "--layout", "wrapped").err + command(*train, "c", "plain").err
    )
    assert Path("a").read_text() != Path("b").read_text() == Path("c").read_text()


@pytest.mark.slow
def test_a_language_model_is_that_of_unwrapped_text_or_a_warning_names_the_option(command, texts):
    train = "lm", "train", "--hold-out", 0, *(f"--{name.replace('_', '-')}={size}" for name, size in SMALL.items())
    assert "--layout wrapped" in command(*train, texts[0], "--out", "a").err
    assert "warning" not in command(*train, texts[0], "--layout", "wrapped", "--out", "b").err
    command(*train, "plain", "--out", "c")
    cut, joined, plain = (Path(name, "weights.safetensors").read_bytes() for name in "abc")
    assert cut != joined == plain
    with pytest.raises(InputError, match="never wrapped"):
        language.train("plain", "d", tokenised=True, layout="wrapped")
