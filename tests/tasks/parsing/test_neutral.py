import pytest

from treeprobe.graphs import Sentence
from treeprobe.tasks.parsing.neutral import _stand_in, singulars

PAIRS = "is/are has/have does/do buzzes/buzz echoes/echo bores/bore watches/watch carries/carry uses/use dies/die"


@pytest.mark.parametrize("pair", PAIRS.split())
@pytest.mark.parametrize("lemmatise", [str, lambda word: word.removesuffix("s"), lambda word: "bear"])
def test_both_numbers_get_one_stand_in_however_poor_the_lemmatiser(pair, lemmatise):
    forms = zip(pair.split("/"), ("VBZ", "VBP"))
    found = {_stand_in(Sentence((word,), lemmas=(lemmatise(word),), xpos=(tag,)), 0) for word, tag in forms}
    assert found == {pair.split("/")[1].replace("are", "be")}


def test_only_a_verbs_own_singular_counts():
    assert "doesn't" in singulars("don't")
    assert "isn't" in singulars("aren't")
    assert "sits" not in singulars("sat")
