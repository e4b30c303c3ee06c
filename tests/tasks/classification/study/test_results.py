import numpy as np
import pytest

from treeprobe.tasks.classification.settings import Settings
from treeprobe.tasks.classification.study import comparisons, config, results, tables
from treeprobe.tasks.classification.study.plan import Condition, Plan
from treeprobe.tasks.classification.task import Task
from treeprobe.tasks.running.steps import Outcome

TARGETS = np.array([0] * 2 + [1] * 4 + [2] * 6)


class Letters(Task):
    classes, settings, presets = "abc", Settings, {}
    examples = head = None


class Study(config.Study[config.Choices, config.Model, Settings]):
    task = Letters()


class Results(results.Results):
    def files(self, role, name):
        return [name]

    def read(self, files):
        return results.TestSet(files, TARGETS, {"all": TARGETS >= 0}, list(self.keys(files)), np.arange(12), False)

    def keys(self, files):
        return range(12)


def test_a_task_with_three_classes_gets_its_estimates_and_tables():
    study = Study(encoders=["bilstm", "dependency"], training={"mine": None}, tests={"held out": None})
    found = Results(Plan(study), Outcome())
    for model, answers in {"bilstm": np.maximum(TARGETS, 1), "dependency": TARGETS}.items():
        found.log_odds[Condition("mine", model), "held out"] = dict.fromkeys(study.seeds, np.eye(3)[answers])

    row = next(tables.accuracy_rows(found))
    scores = [row[key] for key in ("accuracy", "balanced_accuracy", "majority_baseline")]
    assert (row["group"], scores) == ("all", pytest.approx([10 / 12, 2 / 3, 6 / 12], abs=1e-6))
    assert tables.accuracy_grid(found, "mine", 0, "balanced_accuracy", "grid").rows[1] == ["majority", "33.3"]
    compared = comparisons.between_encoders(found, "mine", 0, "accuracy")
    ((pair, lead),) = comparisons.comparison_grid(found, compared, "grid").rows
    assert (pair, lead.text) == ("dependency over bilstm", "+16.7")
