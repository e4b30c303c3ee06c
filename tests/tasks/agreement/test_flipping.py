import numpy as np
import pytest

from treeprobe.graphs import Dependencies, Sentence
from treeprobe.models import find_encoder
from treeprobe.tasks import agreement
from treeprobe.tasks.agreement.dataset import load_dataset
from treeprobe.tasks.agreement.settings import Settings


def items(*texts):
    """From word/tag/head/relation, with heads counted from 1."""
    sentences = []
    for text in texts:
        words, tags, heads, relations = zip(*(word.split("/") for word in text.split()))
        lemmas = tuple(word.lower().removesuffix("s") for word in words)
        parse = Dependencies(tuple(int(head) - 1 for head in heads), relations)
        sentences.append(Sentence(words, parse, xpos=tags, lemmas=lemmas))
    return list(agreement.extract_items(sentences))


FORMS = items("keys/NNS/2/nsubj open/VBP/0/root doors/NNS/2/obj", "key/NN/2/nsubj opens/VBZ/0/root door/NN/2/obj")


def variants(text):
    found = agreement.flip_items([*FORMS, *items(text)], tries=100)
    return {(" ".join(item.masked_words("_")), item.label, item.attractors) for item in found}


def test_labels_counts_and_demonstratives_follow_the_flipped_nouns():
    assert variants("This/DT/2/det key/NN/5/nsubj to/IN/4/case door/NN/2/nmod turns/VBZ/0/root") == {
        ("This key to doors _", "singular", 1),
        ("These keys to door _", "plural", 1),
    }


@pytest.mark.parametrize(
    "text",
    [
        "a/DT/2/det key/NN/5/nsubj to/IN/4/case ice/NN/2/nmod turns/VBZ/0/root",
        "key/NN/4/nsubj door/NN/3/compound ice/NN/1/nmod turns/VBZ/0/root sticks/VBZ/4/conj",
        "half/NN/4/nsubj of/IN/3/case door/NN/1/nmod turns/VBZ/0/root",
        "key/NN/5/nsubj of/IN/3/case ice/NN/1/nmod is/VBZ/5/cop gift/NN/0/root",
        "key/NN/4/nsubj door/NN/3/nsubj had/VBD/1/acl:relcl turns/VBZ/0/root",
    ],
)
def test_a_noun_stays_if_something_else_agrees_with_it_or_it_has_no_other_form(text):
    assert variants(text) == set()


def test_flipped_and_generated_items_are_for_training_alone(tmp_path):
    hard = items("key/NN/4/nsubj to/IN/3/case door/NN/1/nmod turns/VBZ/0/root")
    agreement.write_items([*FORMS, *hard], tmp_path / "items")
    load = [tmp_path / "items"], find_encoder("dependency"), Settings(flips=100, generated=10)
    assert (len(load_dataset(*load)), len(load_dataset(*load, training=True))) == (3, 15)


@pytest.mark.parametrize("choice", ["flips", "generated"])
def test_english_additions_to_items_of_another_language_get_a_warning(tmp_path, recwarn, choice):
    for name, article in {"english": "The", "french": "Les"}.items():
        text = f"{article}/DT/2/det keys/NNS/4/nsubj doors/NNS/2/nmod turn/VBP/0/root"
        agreement.write_items(items(text), tmp_path / name)
        load_dataset([tmp_path / name], find_encoder("dependency"), Settings(**{choice: 2}), training=True)
        assert any("for English" in str(warning.message) for warning in recwarn) == (name == "french")


def test_generated_items_are_not_those_that_the_same_seed_gives_a_user(tmp_path):
    agreement.generate("clauses", 20, tmp_path / "items")
    corpus = load_dataset([tmp_path / "items"], find_encoder("bilstm"), Settings(generated=20), training=True).corpus
    assert len({tuple(corpus.words(np.array([number]))[0]) for number in range(40)}) == 40


def test_the_clauses_grammar_shares_no_noun_with_the_papers():
    nouns = [
        {
            item.sentence.words[n]
            for item in agreement.generate_items(agreement.load_grammar(name), 300)
            for n in item.singular_nouns
        }
        for name in ("clauses", "test")
    ]
    assert (len(nouns[0]), nouns[0] & nouns[1]) == (24, set())


def test_runs_that_share_an_item_seed_add_the_same_items(tmp_path):
    (hard,) = items("key/NN/4/nsubj to/IN/3/case door/NN/1/nmod turns/VBZ/0/root")
    agreement.write_items([*FORMS, *(hard.renamed(f"copy {n}", "copies") for n in range(20))], tmp_path / "items")

    def words(**choices):
        settings = Settings(**choices)
        corpus = load_dataset([tmp_path / "items"], find_encoder("bilstm"), settings, training=True).corpus
        return [corpus.types[token] for token in corpus.tokens]

    for added in ({"generated": 10}, {"flips": 1}):
        assert words(**added, seed=1, item_seed=0) == words(**added, seed=0) != words(**added, seed=1)
