import re
from dataclasses import replace

import numpy as np
import pytest
from drawings import bars, points, row, row_labels

from treeprobe.tasks import agreement
from treeprobe.tasks.agreement.study.config import Study
from treeprobe.tasks.agreement.study.plan import make_plan
from treeprobe.tasks.agreement.study.report import accuracy_plots, compose
from treeprobe.tasks.agreement.study.results import Results
from treeprobe.tasks.classification.study import plots
from treeprobe.tasks.classification.study.plan import Condition
from treeprobe.tasks.reporting.markup import page
from treeprobe.tasks.running.configs import read_config
from treeprobe.tasks.running.steps import Outcome


@pytest.fixture
def answered(tmp_path, generated):
    """Results in which each later model is right more often."""

    def make(models, seeds=3, more=""):
        items = [
            replace(item, attractors=n % 3) for n, item in enumerate(agreement.read_items(generated / "test.jsonl"))
        ]
        agreement.write_items(items, tmp_path / "0")
        encoders = ", ".join(f'{{ name = "m{n}", encoder = "bilstm", hidden_size = {n + 2} }}' for n in range(models))
        text = f'encoders = [{encoders}]\nseeds = {list(range(seeds))}\ntraining.a.train = "0"\ntests.t.items = "0"\n'
        (tmp_path / "study.toml").write_text(text + more)
        results = Results(make_plan(read_config(tmp_path / "study.toml", Study, tmp_path)), Outcome())
        results.tests["t"] = facts = results.read([tmp_path / "0"])
        generator = np.random.default_rng(0)
        for number, model in enumerate(results.study.models()):
            for size in results.study.sizes:
                noise = generator.normal(0, 2 / (1 + number) ** 2, (seeds, len(items)))
                results.log_odds[Condition("a", model, size), "t"] = dict(enumerate(facts.targets - 0.5 + noise))
        history = [{"sentences_seen": 1000, "train_loss": 0.5}]
        run = {"history": history, "best_check": None, "sentences_seen": 1, "seconds": 1, "parameters": 1, "items": 1}
        results.runs = lambda _: [run] * seeds
        return results

    return make


def expected(results, model, group):
    """The accuracy, its interval and each seed's accuracy, in percent."""
    facts, found = results.tests["t"], results.estimate(Condition("a", model), "t", group)
    answers = results.log_odds[Condition("a", model), "t"].values()
    seeds = [100 * ((each > 0) == facts.targets)[facts.groups[group]].mean() for each in answers]
    return [np.mean(seeds)], [100 * found.low, 100 * found.high], seeds


def test_many_models_get_a_sorted_row_each_with_their_intervals_and_seeds(answered, drawn):
    results = answered(9)
    list(accuracy_plots(results, "a", ""))
    for name, group in {"tests": "all", "attractors-1": "0"}.items():
        axes = drawn[name].axes[0]
        *models, _, _, _ = labels = row_labels(axes)
        assert (sorted(models), labels[8:10]) == (list(results.study.models()), ["m0", "majority"])
        for place, model in enumerate(models):
            assert row(axes, place) == tuple(map(pytest.approx, expected(results, model, group)))


def test_a_few_models_share_a_panel_with_their_intervals_and_seeds(answered, drawn):
    results = answered(2)
    list(accuracy_plots(results, "a", ""))
    axes = drawn["attractors-1"].axes[0]
    means, ends, seeds = map(np.concatenate, zip(*(expected(results, m, g) for m in ("m0", "m1") for g in "012")))
    assert [y for _, y in points(axes, "means")] == pytest.approx(means)
    assert [y for bar in bars(axes) for _, y in bar] == pytest.approx(ends)
    assert [y for _, y in points(axes, "seeds")] == pytest.approx(seeds)


def test_many_models_get_a_panel_each_for_their_curves(answered, drawn):
    results = answered(7, more="augmentation.sizes = [10, 100]")
    plots.learning_plot(results, "a", "learning")
    plots.augmentation_plot(results, "a", "augmentation")
    assert [(axes.get_title(), len(axes.lines)) for axes in drawn["learning"].axes] == [(f"m{n}", 3) for n in range(7)]
    panels = [(axes.get_ylabel()[:2], len(points(axes, "seeds"))) for axes in drawn["augmentation"].axes]
    assert panels == [(f"m{n}", 2 * 3 * 3) for n in range(7)]


def test_a_report_mentions_nothing_that_its_study_lacks(answered, drawn):
    report = compose(answered(1, seeds=1), {"failures": [], "warnings": []})
    absent = "(?i)augment|published|over seeds|each seed|by seed|single seeds|paired|"
    absent += "validation|sorted|constructed|tagger|pretrained"
    assert re.findall(absent, page("report.md", "", report.blocks)) == []


def test_a_report_defines_its_encoders_and_augmentation(answered, drawn):
    report = compose(answered(1, more="augmentation.sizes = [10]"), {"failures": [], "warnings": []})
    text = page("report.md", "", report.blocks)
    assert "| m0 | bilstm | A bidirectional LSTM" in text
    assert text.index("Augmentation is further training") < text.index("## ")
