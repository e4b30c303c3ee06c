"""That programs wait for one another. The interpreter alone would run just one; on a GPU every test has many."""

import numpy as np
import pytest
from gpu import DEVICE, MARKS
from oracle import LAYERS, assert_matches_equations, shuffled_forest

pytestmark = [*MARKS, pytest.mark.skipif(DEVICE == "cuda", reason="it needs Triton's interpreter")]

TREES = [("random", 7), ("fan", 5), ("chain", 1)]


def check_with_three_programs(cell, trees, monkeypatch):
    from interpreter import run_side_by_side

    from treeprobe.models.backends.triton import function, kernels
    from treeprobe.models.backends.triton.shapes import Shape

    def launch(sweep):
        for output in sweep.outputs[:2] if sweep.problem.slots else ():
            output.fill_(float("nan"))  # or a value read too soon might be the right one, from an earlier call
        sweep.run(Shape(4, 4, 16, 1, 1, 1), 3)

    run_side_by_side(monkeypatch, kernels.sweep_up, kernels.sweep_down)
    monkeypatch.setattr(function, "launch", launch)
    forest = shuffled_forest(np.random.default_rng(0), trees, cell == "binary")
    assert_matches_equations(cell, LAYERS[cell](3, 6, "triton"), forest)


@pytest.mark.parametrize(
    ("cell", "trees"), [("binary", TREES), ("child-sum", TREES), ("child-sum", [("chain", 4)] * 2)]
)
def test_programs_side_by_side_compute_the_equations(cell, trees, monkeypatch):
    check_with_three_programs(cell, trees, monkeypatch)


def test_without_waiting_they_would_not(monkeypatch):
    monkeypatch.setattr("treeprobe.models.backends.triton.kernels.wait", lambda turn: None)
    with pytest.raises(AssertionError, match="h is off"):
        check_with_three_programs("binary", TREES, monkeypatch)
