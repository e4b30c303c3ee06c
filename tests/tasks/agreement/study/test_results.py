from dataclasses import replace

import numpy as np
import pytest

from treeprobe.tasks import agreement
from treeprobe.tasks.agreement.study import results as facts
from treeprobe.tasks.agreement.study.claims import judge_claims
from treeprobe.tasks.agreement.study.config import Study
from treeprobe.tasks.agreement.study.plan import make_plan
from treeprobe.tasks.classification.study.plan import Condition
from treeprobe.tasks.classification.study.tables import shown
from treeprobe.tasks.running.configs import read_config
from treeprobe.tasks.running.steps import Outcome

CONFIG = """
encoders = [
    { name = "bilstm", encoder = "bilstm", control = "left" }, { name = "BiLSTM", encoder = "bilstm" },
    "dependency", "constituency", "head",
]
training.mine.train = "0"
tests.mine = { items = "0", published = "attractors" }
"""


@pytest.fixture
def items(generated):
    return [replace(item, attractors=3) for item in agreement.read_items(generated / "test.jsonl")]


def results_for(tmp_path, *sources):
    files = [tmp_path / str(number) for number in range(len(sources))]
    for source, file in zip(sources, files):
        agreement.write_items(source, file)
    (tmp_path / "study.toml").write_text(CONFIG)
    study = read_config(tmp_path / "study.toml", Study, tmp_path)
    results = facts.Results(make_plan(study), Outcome())
    results.tests["mine"] = results.read(files)
    return results


def test_a_published_figure_follows_the_items_and_the_encoder_and_not_their_names(tmp_path, items):
    results = results_for(tmp_path, items)
    assert list(results.columns()) == [("mine", "3")]
    assert {results.published(Condition("mine", "BiLSTM"), "mine", group) for group in ("all", "any", "3")} == {0.484}
    assert results.published(Condition("mine", "bilstm"), "mine", "3") is None


@pytest.mark.parametrize(("seeds", "remark"), [([0], "no interval; 1 of 3 seeds"), ([0, 2], "100.0; 2 of 3 seeds")])
def test_a_figure_says_when_seeds_are_missing(tmp_path, items, seeds, remark):
    results, head = results_for(tmp_path, items), Condition("mine", "head")
    results.log_odds[head, "mine"] = dict.fromkeys(seeds, results.tests["mine"].targets - 0.5)
    assert shown(results.estimate(head, "mine", "all")).remark.endswith(remark)


@pytest.mark.parametrize(("skilled", "verdict"), [(True, "holds"), (False, "not established")])
def test_two_models_at_chance_do_not_show_that_heads_gain_nothing(tmp_path, items, skilled, verdict):
    results = results_for(tmp_path, items + [item.renamed("a", f"other {item.id}") for item in items])
    answers = results.tests["mine"].targets - 0.5 if skilled else np.ones(200)
    for model in ("head", "constituency"):
        results.log_odds[Condition("mine", model), "mine"] = dict.fromkeys(range(3), answers)
    (claim,) = (each for each in judge_claims(results, "mine") if each.text.startswith("Adding heads"))
    assert claim.verdict("accuracy").text == verdict
    assert any("100 items of mine repeat" in text for text in results.caveats())


def test_each_source_without_documents_is_divided_into_its_sentences(tmp_path, items):
    sources = ([item.renamed(item.id, name) for item in items[start::2]] for start, name in enumerate("ab"))
    results = results_for(tmp_path, *sources)
    assert results.tests["mine"].document_count() == 100
    assert any("marks no documents" in text for text in results.caveats())
