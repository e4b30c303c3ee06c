import gzip
import os
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mirror import authors_entry
from strategies import sentences

from treeprobe.graphs import InputError, build_tree
from treeprobe.graphs.io.pickles import read_pickle
from treeprobe.tasks.agreement import Item
from treeprobe.tasks.agreement.lepori import import_lepori, read_lepori

VOCABULARY = {"***mask***": 0, "***unk***": 1, "the": 2, "otters": 3}
ENTRY = [
    [2, 3, 0],
    [[[0], [1], [2]], [[0, 1], [2]], [[0, 1]], [[0]]],
    [[0, 1, 2], [1, 2], [2], [2]],
    [[(0, [0]), (1, [1]), (2, [2])], [(2, [2]), (1, [0, 1])], [(2, [1, 0])]],
    [1],
    0,
]


def save(tmp_path, entries):
    for name, value in (("final.pkl.gz", entries), ("word2idx.pkl.gz", VOCABULARY)):
        (tmp_path / name).write_bytes(gzip.compress(pickle.dumps(value)))
    return tmp_path / "final.pkl.gz", tmp_path / "word2idx.pkl.gz"


def test_levels_become_parses_and_label_one_is_plural(tmp_path):
    (item,) = read_lepori(*save(tmp_path, [ENTRY]))
    assert (item.masked_words(), item.label) == (("the", "otters", "[MASK]"), "plural")
    assert (item.sentence.constituency.parents, item.sentence.dependencies.heads) == ((3, 3, 4, 4, -1), (1, 2, -1))


@given(sentences(), st.booleans())
def test_the_authors_levels_read_back_as_the_same_graphs(tmp_path_factory, sentence, plural):
    entry = authors_entry(Item("a", sentence, 0, plural, attractors=1), VOCABULARY)
    (item,) = read_lepori(*save(tmp_path_factory.getbasetemp(), [entry]))
    assert (item.plural, item.sentence.dependencies.heads) == (plural, sentence.dependencies.heads)
    assert spans(item.sentence) == spans(sentence)


def spans(sentence):
    tree = build_tree(sentence, "constituency")
    below = [{node} if node < len(sentence.words) else set() for node in range(len(tree.parents))]
    for node, parent in enumerate(tree.parents[:-1]):
        below[parent] |= below[node]
    return set(map(frozenset, below))


def test_a_pickle_that_names_a_function_is_refused_and_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match="mkdir"):
        import_lepori(*save(tmp_path, [Trap()]), tmp_path / "out")
    assert {path.name for path in tmp_path.iterdir()} == {"final.pkl.gz", "word2idx.pkl.gz"}


@pytest.mark.parametrize(
    ("place", "value"), [(0, [2, 9, 0]), (0, [2, 3, 3]), (1, [[[0]], [[0, 0]]]), (3, [[]]), (4, 1)]
)
def test_a_malformed_sentence_is_named(tmp_path, place, value):
    with pytest.raises(InputError, match="sentence 2 is not in the authors' format"):
        list(read_lepori(*save(tmp_path, [ENTRY, [*ENTRY[:place], value, *ENTRY[place + 1 :]]])))


def test_the_authors_sets_keep_their_size_and_their_head_words(data):
    folder = data / "lepori"
    hard = list(read_lepori(folder / "final_three_attractors.pkl.gz", folder / "word2idx.pkl.gz"))
    assert (len(hard), round(sum(item.plural for item in hard) / len(hard), 3)) == (1884, 0.926)
    same = total = 0
    items = read_lepori(folder / "final_val.pkl.gz", folder / "word2idx.pkl.gz")
    for item, (_, levels, heads, *_) in zip(items, read_pickle(folder / "final_val.pkl.gz")):
        theirs = [head for level, row in zip(levels, heads) for node, head in zip(level, row) if len(node) == 2]
        ours = build_tree(item.sentence, "head").words[len(item.sentence.words) :]
        depths = item.sentence.dependencies.depths()
        same += [depths[word] for word in ours] == [depths[word] for word in theirs]  # they break ties arbitrarily
        total += 1
    assert same == total == 904


@pytest.mark.parametrize("place", [1, 3])
def test_a_few_trees_with_a_split_word_are_skipped_and_many_are_an_error(tmp_path, place):
    split = [*ENTRY]
    split[place] = [[*ENTRY[place][0], ENTRY[place][0][-1]], *ENTRY[place][1:]]
    written = import_lepori(*save(tmp_path, [ENTRY, split, ENTRY]), tmp_path / "out")
    assert (written.items, written.skipped) == (2, {"its tree has more words than its ids": 1})
    with pytest.raises(InputError, match=r"4 of its 24 sentences have more words.*first being sentence 21"):
        list(read_lepori(*save(tmp_path, [ENTRY] * 20 + [split] * 4)))
