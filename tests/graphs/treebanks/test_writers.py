from dataclasses import replace

import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st

from treeprobe.graphs import Constituency, Dependencies, InputError, Sentence, bracket_text, conllu_text, read_treebank
from treeprobe.graphs.treebanks.writers import document_comment, with_unbroken_words

AWKWARD = st.sampled_from(
    ["(", ")", "f(x)", "#", "_", "10 000", "\xa0", "a\u2028b", "\x85", "-NONE-", "ROOT", "*", "1-2"]
)


@st.composite
def annotated(draw):
    sentence = draw(strategies.sentences())

    def column(values, size=len(sentence.words)):  # noqa: B008
        return tuple(draw(st.lists(values, min_size=size, max_size=size)))

    return replace(
        sentence,
        words=column(strategies.WORDS | AWKWARD),
        id=draw(st.sampled_from(["1", "a b", "7:12", "x = y"])),
        document=draw(st.sampled_from(["one", "Café #2"])),
        lemmas=column(strategies.WORDS.filter(lambda word: word != "_")),
        upos=column(st.sampled_from(["NOUN", "X"])),
        xpos=column(st.sampled_from(["NN", "-LRB-", "PRP$", "``"])),
        features=column(st.sampled_from(["Number=Sing", "A=B|C=D"])),
        function_tags=column(st.sampled_from(["", "SBJ-1"]), len(sentence.constituency.labels)),
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("written")


def written(folder, sentences):
    conllu, trees = folder / "a.conllu", folder / "a.ptb"
    text = "# newdoc id = no\n1\tline"
    conllu.write_bytes("".join(document_comment(s.document) + conllu_text(s, text) for s in sentences).encode())
    trees.write_bytes("".join(map(bracket_text, sentences)).encode())
    return conllu, trees


@given(st.lists(annotated(), min_size=1, max_size=3))
def test_conllu_reads_back_as_it_was(folder, sentences):
    conllu, _ = written(folder, sentences)
    assert list(read_treebank(conllu)) == [replace(s, constituency=None, function_tags=None) for s in sentences]


@given(st.lists(annotated().map(with_unbroken_words), min_size=1, max_size=3))
def test_brackets_read_back_as_they_were_and_pair_with_the_conllu(folder, sentences):
    conllu, trees = written(folder, sentences)
    found = [(s.words, s.xpos, s.constituency) for s in read_treebank(trees=trees)]
    assert found == [(s.words, s.xpos, s.constituency) for s in sentences]
    assert list(read_treebank(conllu, trees)) == sentences


@pytest.mark.parametrize(
    "tree",
    [
        Constituency((-1,), ()),
        Constituency((2, 2, -1), ("ROOT",)),
        Constituency((2, 2, 3, -1), ("", "")),
        Constituency((*range(1, 5001), -1), ("S",) * 5000),
    ],
    ids=["no phrase", "split root", "unlabelled", "deep"],
)
def test_unusual_trees_read_back(folder, tree):
    count = tree.word_count
    sentence = Sentence(("a",) * count, Dependencies((-1, 0)[:count]), tree, xpos=("-NONE-", "$(")[:count])
    assert next(read_treebank(*written(folder, [sentence]))).constituency == tree


@pytest.mark.parametrize(("write", "word"), [(conllu_text, "a\tb"), (conllu_text, "a\nb"), (bracket_text, "-RRB)")])
def test_a_word_that_would_read_back_as_another_is_refused(write, word):
    with pytest.raises(InputError, match="cannot"):
        write(Sentence((word,), Dependencies((-1,)), Constituency((-1,), ())))
