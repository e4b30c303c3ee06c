from collections import Counter

import pytest

from treeprobe.graphs import read_treebank
from treeprobe.tasks.agreement import extract, extract_items, read_items


def outcome(tmp_path, *, words=None, tree=None):
    """Items and skips from ``form/UPOS/XPOS/FEATS/head/relation`` words, or from a tree."""
    path, skipped = tmp_path / "file", Counter()
    if words:
        rows = [word.split("/") for word in words.split()]
        path.write_text(
            "".join(f"{n}\t{row[0]}\t_\t" + "\t".join(row[1:]) + "\t_\t_\n" for n, row in enumerate(rows, 1))
        )
    else:
        path.write_text(tree)
    return list(extract_items(read_treebank(words and path, tree and path), skipped)), dict(skipped)


@pytest.mark.parametrize("source", ["conllu", "trees"])
def test_either_parse_alone_gives_the_items(inputs, source):
    path = inputs / {"conllu": "plain.conllu", "trees": "plain.mrg"}[source]
    found = [
        (item.id, item.subject, item.verb, item.label, item.attractors, item.only_attractors)
        for item in extract_items(read_treebank(**{source: path}))
    ]
    assert found == [("plain/1/3", 1, 2, "singular", 0, True), ("plain/2/6", 1, 5, "plural", 1, True)]


@pytest.mark.parametrize(("name", "verb", "label"), [("mwt.conllu", 2, "singular"), ("conllx.conll", 5, "plural")])
def test_an_auxiliary_agrees_and_penn_tags_are_enough(inputs, name, verb, label):
    assert [(item.verb, item.label) for item in extract_items(read_treebank(inputs / name))] == [(verb, label)]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("runs/_/VBZ/_/0/root", "no subject"),
        ("it/_/PRP/_/2/nsubj runs/_/VBZ/_/0/root", "subject is not a common noun"),
        ("Ann/_/NNP/_/2/nsubj runs/_/VBZ/_/0/root", "subject is not a common noun"),
        ("is/_/VBZ/_/0/root hay/_/NN/_/1/nsubj", "subject follows the verb"),
        ("cats/_/NNS/_/3/nsubj dogs/_/NNS/_/1/conj run/_/VBP/_/0/root", "subject is coordinated"),
        ("staff/_/NN/_/2/nsubj run/_/VBP/_/0/root", "subject and verb differ in number"),
        ("kat/NOUN/_/_/2/nsubj er/VERB/_/Person=3|Tense=Pres|VerbForm=Fin/0/root", "number is not marked"),
    ],
)
def test_each_skip_is_counted_under_its_reason(tmp_path, words, reason):
    assert outcome(tmp_path, words=words) == ([], {reason: 1})


def test_without_penn_verbs_features_decide_even_where_a_plural_is_tagged_nn(tmp_path):
    words = (
        "Hunde/NOUN/NN/Number=Plur/4/nsubj Hof/NOUN/NN/Number=Sing/1/nmod Katzen/NOUN/NN/Number=Plur/2/nmod "
        "bellen/VERB/VVFIN/Number=Plur|Person=3|Tense=Pres|VerbForm=Fin/0/root"
    )
    (item,), _ = outcome(tmp_path, words=words)
    assert (item.label, item.attractors, item.only_attractors) == ("plural", 1, False)


@pytest.mark.parametrize(
    ("tree", "subjects"),
    [
        ("(S (NP-SBJ (NN rain)) (NP-TMP (DT this) (NN week)) (VP (VBZ falls)))", [0]),
        ("(S (NP (NP (NN cat) (POS 's)) (NNS paws)) (VP (VP (VBP tap)) (CC and) (VP (VBP slip))))", [2]),
        ("(S (NP (JJ red) (CC and) (JJ grey) (NNS cats)) (VP (VBP sit)))", [3]),
        ("(S (NP (NNS dogs) (CC and) (NNS cats)) (VP (VBP sit)))", []),
        ("(S (S-SBJ (VP (VBG eating) (NP (NN hay)))) (VP (VBZ helps)))", []),
    ],
)
def test_a_tree_gives_the_head_of_the_subject_phrase(tmp_path, tree, subjects):
    assert [item.subject for item in outcome(tmp_path, tree=tree)[0]] == subjects


def test_ids_stay_distinct_when_sentence_ids_repeat(tmp_path, inputs):
    (tmp_path / "twice.conllu").write_text(((inputs / "comments.conllu").read_text() + "\n").replace("newdoc", "x") * 2)
    extract(tmp_path / "items", conllu=tmp_path / "twice.conllu")
    assert len({item.id for item in read_items(tmp_path / "items")}) == 4


@pytest.mark.parametrize(
    ("split", "count"),
    [
        ("craft/train", 7547),
        ("craft/dev", 1194),
        ("craft/test", 3591),
        ("gum/train", 1917),
        ("gum/dev", 327),
        ("gum/test", 318),
    ],
)
def test_public_treebanks_give_the_independently_found_counts(data, split, count):
    treebank = read_treebank(data / f"{split}.conllu.xz", data / f"{split}.ptb.xz")
    assert sum(1 for _ in extract_items(treebank)) == count


def test_gold_trees_alone_find_nearly_the_same_subjects_as_dependencies(data):
    def found(**source):
        sentences = enumerate(read_treebank(**source))
        return {(n, item.verb, item.subject) for n, sentence in sentences for item in extract_items([sentence])}

    from_trees, from_arcs = found(trees=data / "craft/dev.ptb.xz"), found(conllu=data / "craft/dev.conllu.xz")
    assert len(from_trees & from_arcs) > 0.98 * len(from_trees | from_arcs)
