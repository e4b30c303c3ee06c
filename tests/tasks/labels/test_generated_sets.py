import runpy
from collections import Counter
from pathlib import Path

import pytest

from treeprobe.tasks.agreement.generation import Sampler
from treeprobe.tasks.agreement.grammar import load_grammar

FOLDER = Path(__file__).parents[3] / "artifacts/labels"


def by_c_command(sentence, task):
    """The label from the constituency tree, where the script works from the dependencies."""
    tree, words = sentence.constituency, sentence.words
    children, node, commanding = tree.children(), sentence.xpos.index("Focus"), []
    while (node := tree.parents[node]) >= 0:
        if tree.label(first := children[node][0]) == "NP":
            while first >= len(words):
                first = children[first][0]
            commanding.append(words[first : first + 2])
    return commanding[0][1].endswith("s") if task == "reflexives" else any(det == "no" for det, _ in commanding)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["reflexives", "polarity"])
@pytest.mark.parametrize(("name", "pairs"), [("deep", 40), ("matched", 2)])
def test_twins_differ_only_in_their_order_and_label_and_the_label_follows_c_command(task, name, pairs):
    script = runpy.run_path(str(FOLDER / "generate.py"))
    script["SETS"][name] = script["SETS"][name][0], pairs
    items = script["draw"](task, Sampler(load_grammar(FOLDER / f"{task}.grammar"), 0), name, set())
    assert [item.answer for item in items] == [by_c_command(item.sentence, task) for item in items]
    for one, other in zip(items[::2], items[1::2]):
        assert one.answer != other.answer
        first, second = ((Counter(s.words), s.constituency, s.dependencies) for s in (one.sentence, other.sentence))
        assert first == second
