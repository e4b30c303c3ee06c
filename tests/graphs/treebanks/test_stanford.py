import random

import pytest

from treeprobe.graphs import Dependencies, Sentence, read_treebank
from treeprobe.graphs.treebanks.stanford import to_ud
from treeprobe.tasks.agreement import extract_items


def parsed(text):
    """From word/tag/head/relation, with heads counted from 1."""
    words, tags, heads, relations = zip(*(word.split("/") for word in text.split()))
    return Sentence(words, Dependencies(tuple(int(head) - 1 for head in heads), relations), xpos=tags)


@pytest.mark.parametrize(
    ("stanford", "ud"),
    [
        (
            "keys/NNS/4/nsubj to/IN/1/prep doors/NNS/2/pobj are/VBP/0/root not/RB/4/neg old/JJ/4/acomp",
            "6/nsubj 3/case 1/nmod 6/cop 6/advmod 0/root",
        ),
        ("it/PRP/2/nsubj is/VBZ/0/root in/IN/2/prep town/NN/3/pobj", "4/nsubj 4/cop 4/case 0/root"),
        ("there/EX/2/expl are/VBP/0/root mice/NNS/2/attr", "2/expl 0/root 2/nsubj"),
        ("ran/VBD/0/root out/IN/1/prep of/IN/2/prep town/NN/3/pobj", "0/root 4/case 4/case 1/obl"),
        ("fell/VBD/0/root due/IN/1/prep to/IN/2/pcomp ice/NN/2/pobj", "0/root 4/case 2/fixed 1/obl"),
        ("left/VBD/0/root after/IN/1/prep eating/VBG/2/pcomp it/PRP/3/dobj", "0/root 3/mark 1/advcl 3/obj"),
        ("seems/VBZ/0/root to/TO/3/aux be/VB/1/xcomp ice/NN/3/attr", "0/root 4/mark 4/cop 1/xcomp"),
        ("a/NN/0/root ,/,/1/punct b/NN/1/conj and/CC/3/cc c/NN/3/conj", "0/root 3/punct 1/conj 5/cc 1/conj"),
        ("was/VBD/2/auxpass seen/VBN/0/root by/IN/2/agent us/PRP/3/pobj", "2/aux:pass 0/root 4/case 2/obl:agent"),
    ],
)
def test_content_words_become_heads(stanford, ud):
    converted = to_ud(parsed(stanford))
    parse = converted.dependencies
    assert " ".join(f"{head + 1}/{name}" for head, name in zip(parse.heads, parse.relations)) == ud
    assert to_ud(converted) == converted


def test_any_labelled_tree_stays_a_tree_of_the_same_words():
    chance, names = (
        random.Random(0),
        ["prep", "pobj", "pcomp", "attr", "acomp", "conj", "cc", "punct", "expl", "nsubj", "agent"],
    )
    for _ in range(3000):
        order = chance.sample(range(count := chance.randint(1, 9)), count)
        heads = dict(zip(order, [-1, *(chance.choice(order[:place]) for place in range(1, count))]))
        parse = Dependencies(tuple(heads[word] for word in range(count)), tuple(chance.choices(names, k=count)))
        converted = to_ud(Sentence(tuple(chance.choices(["is", ",", "x"], k=count)), parse))
        assert converted.dependencies.heads.count(-1) == 1
        assert not {"prep", "pobj", "pcomp", "attr", "acomp"} & set(converted.dependencies.relations)


def test_craft_keeps_its_subjects_and_ud_its_heads(data):
    craft = list(read_treebank(data / "craft/dev.conllu.xz"))
    before, after = ([(item.id, item.subject) for item in extract_items(each)] for each in (craft, map(to_ud, craft)))
    assert before == after
    gum = list(read_treebank(data / "gum/dev.conllu.xz"))
    assert sum(to_ud(sentence) != sentence for sentence in gum) < len(gum) / 200
