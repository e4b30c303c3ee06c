import numpy as np
import pytest
from drawings import bars, points, row

from treeprobe.tasks.coreference.analysis import analyse
from treeprobe.tasks.coreference.probe_report import result_blocks
from treeprobe.tasks.reporting.markup import page

MALE = np.arange(60) < 30


def comparison(scores):
    result = {"model": "m", "construction": "c", "scorings": {}, **analyse(scores, MALE)}
    return {"results": [result], "joint_regressions": [], "names_left_out": [], "unknown_words": {}}


@pytest.mark.parametrize("shape", [(40, 1, 1, 1), (60,)], ids=["items", "names"])
def test_a_condition_s_interval_counts_items_and_names_and_not_rows(shape):
    """All the spread is between items, or between names; 2,400 independent rows would give a far narrower one."""
    shared = np.random.default_rng(0).normal(size=shape)
    found = analyse(np.zeros((1, 40, 2, 2, 60)) + shared, MALE)["cell_intervals"]["licit"]["match"]
    assert found["high"] - found["low"] == pytest.approx(2 * 1.96 * shared.std() / shared.size**0.5, rel=0.06)


def test_the_figures_draw_the_results_intervals_and_each_seed(drawn):
    scores = np.random.default_rng(0).normal(size=(3, 8, 2, 2, 60))
    found = comparison(scores)
    text, (result,) = page("report.md", "", list(result_blocks(found))), found["results"]
    assert ("single seeds" in text, "sign flip" in text) == (True, False)

    effect = result["interaction"]
    assert row(drawn["effects"].axes[1], 0)[1:] == ([effect["low"], effect["high"]], effect["by_seed"])
    (axes,) = drawn["cells"].axes
    order = [(structure, match) for match in ("mismatch", "match") for structure in result["cells"]]
    cells = [result["cell_intervals"][structure][match] for structure, match in order]
    assert [y for _, y in points(axes, "means")] == [result["cells"][structure][match] for structure, match in order]
    assert [[y for _, y in bar] for bar in bars(axes)] == [[cell["low"], cell["high"]] for cell in cells]
    licit_match = np.where(MALE, scores[:, :, 0, 1], scores[:, :, 0, 0]).mean((1, 2))
    assert [y for _, y in points(axes, "seeds")][6:9] == pytest.approx(licit_match)


def test_a_report_on_one_model_says_nothing_of_seeds(drawn):
    blocks = result_blocks(comparison(np.random.default_rng(0).normal(size=(1, 8, 2, 2, 60))))
    assert "seed" not in page("report.md", "", list(blocks))
