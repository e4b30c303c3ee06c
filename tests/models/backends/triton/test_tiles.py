"""That programs wait for one another. The interpreter alone would run just one; on a GPU every test has many."""

import numpy as np
import pytest
from gpu import DEVICE, MARKS
from oracle import LAYERS, assert_matches_equations, shuffled_forest
from random_cells import assert_compiles_rightly, labelled_forest

from treeprobe.models.encoders.other_cells import GRUCell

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


def check_generated_with_three_programs(downward, monkeypatch, waits=True):
    from interpreter import run_side_by_side

    from treeprobe.models.backends import generated as shared
    from treeprobe.models.backends.triton import generated
    from treeprobe.models.backends.triton.shapes import Shape

    def load(source, real=generated._load):
        module = real(source)
        if not waits:
            module["wait"] = lambda turn: None
        run_side_by_side(monkeypatch, module["forward_sweep"], module["backward_sweep"])
        return module

    monkeypatch.setattr(shared, "_kernels", {})
    monkeypatch.setattr(shared, "_find_fault", lambda *_, **__: None)
    monkeypatch.setattr(generated, "_load", load)
    monkeypatch.setattr(generated, "launch", lambda sweep: sweep.run(Shape(2, 16, 16, 1, 1, 1), 3))
    forest = labelled_forest([("fan", 4), ("chain", 3)])
    assert_compiles_rightly(GRUCell(3, 4), 3, forest, "triton", downward)


@pytest.mark.parametrize("downward", [False, True])
def test_so_do_a_generated_kernels(downward, monkeypatch):
    check_generated_with_three_programs(downward, monkeypatch)


def test_without_waiting_a_generated_kernels_would_not(monkeypatch):
    with pytest.raises(AssertionError, match="is off"):
        check_generated_with_three_programs(False, monkeypatch, waits=False)


def test_without_waiting_they_would_not(monkeypatch):
    monkeypatch.setattr("treeprobe.models.backends.triton.kernels.wait", lambda turn: None)
    with pytest.raises(AssertionError, match="h is off"):
        check_with_three_programs("binary", TREES, monkeypatch)
