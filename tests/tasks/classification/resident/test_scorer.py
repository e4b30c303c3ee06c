import numpy as np
import pytest
from gpu import DEVICE, MARKS

from treeprobe.tasks import agreement
from treeprobe.tasks.classification.scoring import choose_scorer

pytestmark = [*MARKS, pytest.mark.filterwarnings("error:.*cannot be replayed")]


@pytest.fixture
def scored(generated, tmp_path):
    """A scorer for the triton back end, and the fused one's answers."""
    items = generated / "valid.jsonl"
    run = agreement.train(items, tmp_path / "run", encoder="head", hidden_size=8, epochs=1)
    expected, model = agreement.predict(run, items), agreement.load_run(run.folder, DEVICE, "triton").model
    return choose_scorer(model, model.batcher(expected.dataset.corpus)), expected.log_odds


def test_scores_equal_the_fused_paths_over_several_batches(scored, monkeypatch):
    monkeypatch.setattr("treeprobe.tasks.classification.resident.scorer.SCORING_WORDS", 40)
    (scorer, expected), chosen = scored, np.array([7, 3, 59, 3, 20, 11, 12, 0, 41])
    np.testing.assert_allclose(scorer.log_odds(chosen), expected[chosen], atol=1e-5)
    assert scorer.path == "resident"


def test_scores_that_differ_are_given_up_with_one_warning(scored, monkeypatch):
    (scorer, expected), chosen = scored, np.arange(3)
    monkeypatch.setattr("treeprobe.tasks.classification.resident.scorer.gather", lambda table, rows: table[rows] * 1.5)
    with pytest.warns(UserWarning, match="scoring cannot be replayed .*differ from the torch back end's"):
        np.testing.assert_allclose(scorer.log_odds(chosen), expected[chosen], atol=1e-5)
    np.testing.assert_allclose(scorer.log_odds(chosen), expected[chosen], atol=1e-5)
