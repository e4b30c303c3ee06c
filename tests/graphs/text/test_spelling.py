"""One string is one text, and an accent is the same however it was typed, wherever text is taken."""

import pytest

from treeprobe.graphs import Sentence, pack, read_treebank, read_words
from treeprobe.graphs.text.prose import read_sentences
from treeprobe.models import Vocabulary
from treeprobe.models.encoders import describe_encoders
from treeprobe.tasks import coreference, language

COMPOSED, DECOMPOSED = "Zo\xeb", "Zoe\u0308"


def test_one_string_is_not_a_list_of_characters(inputs, tmp_path):
    assert Vocabulary(["a", "cat"]).rows("cat").tolist() == [3]
    assert len(pack(read_treebank(inputs / "plain.conllu"), "dependency")) == 2
    assert describe_encoders("bilstm") == describe_encoders()
    (tmp_path / "a").write_text("(S (PRP He) (VP (VBD told) (PRP her) (NNP John)))")
    assert [pair["pronoun"] for pair in coreference.audit(tmp_path / "a", pronouns="her")["pairs"]] == ["her"]
    with pytest.raises(ValueError, match="not one string"):
        Sentence("The dog barked.")


def test_one_string_is_one_text_to_split(parser):
    assert parser.split("The goat sees the keys.") == parser.split(["The goat sees the keys."])


def test_a_corpus_has_one_spelling_of_each_word(tmp_path):
    (path := tmp_path / "a").write_text(f"{DECOMPOSED} met {COMPOSED}\n" + "so it goes.\n" * 9, "utf-8")
    assert next(read_words(path)) == next(read_sentences(path))[1] == [COMPOSED, "met", COMPOSED]
    run = language.train(path, tmp_path / "run", keep=DECOMPOSED, vocabulary_size=3, batch_size=2, hold_out=0)
    assert run.lexicon.words[2:] == [COMPOSED]


def test_a_decomposed_word_finds_its_vector():
    assert Vocabulary([COMPOSED, "caf\xe9"]).rows([DECOMPOSED, "Cafe\u0301"]).tolist() == [2, 3]
