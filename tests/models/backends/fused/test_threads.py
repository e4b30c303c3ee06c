import numpy as np
import pytest
import torch
from oracle import FORESTS, LAYERS, assert_matches_equations, forest_of

from treeprobe.models.backends.fused import shares, threads

cells = pytest.mark.parametrize("cell", LAYERS)


@cells
@pytest.mark.parametrize("pool", ["torch's", "its own"])
@pytest.mark.parametrize("trees", [FORESTS["mixed"], [("chain", 60), ("chain", 1), ("chain", 1)]])
def test_fused_on_several_threads(cell, pool, trees, monkeypatch):
    torch.set_num_threads(3)
    monkeypatch.setattr(shares, "_SHARE_WORK", 1)
    if pool == "its own":
        monkeypatch.setattr(threads, "_openmp_parallel", lambda: None)
    forest = forest_of(cell, trees)
    rows = np.random.default_rng(0).integers(-1, 20, len(forest))
    assert_matches_equations(cell, LAYERS[cell](9, 12, "fused"), forest, rows=rows)


def test_shares_take_turns_once_running_side_by_side_has_lost_time(monkeypatch):
    crowding = threads._Crowding()
    monkeypatch.setattr(threads, "_crowding", crowding)
    for _ in range(100):
        crowding.record(elapsed=0.01, worked=0.018)
    assert crowding.paused_until == 0
    crowding.PAUSE = 1e9
    crowding.record(elapsed=0.1, worked=0.018)
    monkeypatch.setattr(threads, "_openmp_parallel", lambda: pytest.fail("ran side by side"))
    assert threads.run_shares(lambda share: share * 2, 3) == [0, 2, 4]
