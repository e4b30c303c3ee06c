from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from random_cells import labelled_forest

from treeprobe.graphs import Forest
from treeprobe.models.resident.likeness import likeness_of


def edges_and_pairs(*forests):
    found = set()
    for forest in forests:
        for parent in range(len(forest)):
            edges = [(forest.slot[node], forest.relation[node]) for node in np.flatnonzero(forest.parent == parent)]
            found |= {*edges, *(tuple(sorted(pair)) for pair in combinations(edges, 2))}
    return found


@pytest.mark.parametrize("seed", range(3))
def test_it_has_the_forests_edges_and_pairs_of_sisters_and_no_others(seed):
    forests = [labelled_forest([("random", 20), ("fan", 10), ("chain", 1)], seed=seed + part) for part in (0, 10)]
    assert edges_and_pairs(likeness_of(forests)) == edges_and_pairs(*forests)
    assert edges_and_pairs(likeness_of([likeness_of([each]) for each in forests])) == edges_and_pairs(*forests)


def test_its_size_does_not_grow_with_the_corpus():
    forest = labelled_forest()
    assert len(likeness_of([forest] * 50)) == len(likeness_of([forest]))


@pytest.mark.parametrize("lengths", [[1], [3, 1]])
def test_it_lacks_the_labels_that_they_lack(lengths):
    likeness = likeness_of([replace(Forest.from_chains(lengths), slot=None)])
    assert (likeness.slot, likeness.relation, len(likeness) > 0) == (None, None, True)
