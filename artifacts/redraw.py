"""Draw the figures of kept reports again from their results.json, without training or scoring anything.

    python artifacts/redraw.py artifacts/encoders/all artifacts/coreference/gpt2

It replaces the figures of scores and of effects, with their captions. A study's results.json has single seeds only for
accuracy on whole tests, and has no learning curves.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from treeprobe.tasks.agreement.metrics import attractor_groups
from treeprobe.tasks.agreement.study import report as agreement
from treeprobe.tasks.agreement.study.results import Results
from treeprobe.tasks.classification.study.plan import Condition
from treeprobe.tasks.classification.study.plots import augmentation_plot, groups_plot
from treeprobe.tasks.classification.study.results import MEASURE_NAMES
from treeprobe.tasks.classification.study.uncertainty import Estimate
from treeprobe.tasks.coreference.probe_plots import cell_figure, effect_figure
from treeprobe.tasks.reporting.markup import page
from treeprobe.tasks.reporting.pages import Block, Picture


class Kept(Results):
    """Answers the plots' questions from the rows of results.json."""

    def __init__(self, record: Any):
        rows, self.kept_runs = record["accuracy"], record["runs"]
        self.rows = {(self._condition(row), row["test"], row.get("attractors", "all")): row for row in rows}
        self.any_row = {key[1:]: row for key, row in self.rows.items()}
        self.measures = {key: name for key, name in MEASURE_NAMES.items() if key in rows[0]}
        self.tests = {test: self._groups(test) for test, _ in self.any_row}
        study: Any = SimpleNamespace(
            models=lambda: dict.fromkeys(row["model"] for row in rows if row["seeds"]),
            baselines=list(dict.fromkeys(row["model"] for row in rows if not row["seeds"])),
            sizes=list(dict.fromkeys(row.get("size", 0) for row in rows)),
            tests={test: SimpleNamespace(constructed=test == "constructed") for test in self.tests},
        )
        self.study = study

    @staticmethod
    def _condition(row: Any) -> Condition:
        return Condition(row["training"], row["model"], row.get("size", 0))

    def _groups(self, test: str) -> Any:
        sizes = [self.any_row.get((test, group), {}).get("items", 0) for group in "01234"]
        counts = np.repeat([0, 1, 2, 3, 4, -1], [*sizes, self.any_row[test, "all"]["items"] - sum(sizes)])
        groups = {"all": counts >= -1, **attractor_groups(counts)}
        return SimpleNamespace(groups=groups, count=lambda group: groups[group].sum())

    def estimate(
        self, condition: Condition, test: str, group: str, measure: str = "accuracy", less: Condition | None = None
    ) -> Estimate | None:
        row = self.rows.get((condition, test, group))
        if row is None or row[measure] is None:
            return None
        whole = measure == "accuracy" and row["items"] == self.any_row[test, "all"]["items"]
        seeds = [run[f"accuracy on {test}"] for run in self.kept_runs if whole and self._condition(run) == condition]
        return Estimate(row[measure], row[f"{measure}_low"], row[f"{measure}_high"], by_seed=tuple(seeds))

    def published(self, condition: Condition, test: str, group: str) -> Any:
        return self.rows.get((condition, test, group), {}).get("published")

    def majority(self, test: str, group: str, measure: str = "accuracy") -> Any:
        share = self.any_row[test, group]["majority_baseline"]
        return {"accuracy": share, "balanced_accuracy": 0.5}.get(measure, 2 * share / (1 + share) / self.classes)

    classes = 2


def figures(record: Any) -> Iterator[Block | None]:
    if "accuracy" not in record:
        yield effect_figure(record["results"])
        yield cell_figure(record["results"]) if "cell_intervals" in record["results"][0] else None
        return
    kept, trainings = Kept(record), list(dict.fromkeys(row["training"] for row in record["accuracy"]))
    for number, training in enumerate(trainings, 1):
        suffix = f"-{number}" * (len(trainings) > 1)
        if "classes" in record:
            kept.classes, tests = len(record["classes"]), {(test, "all"): test for test in kept.tests}
            yield groups_plot(kept, training, f"tests{suffix}", "Scores on each test", tests, ceiling=False)
        else:
            yield from agreement.accuracy_plots(kept, training, suffix)
            yield augmentation_plot(kept, training, f"augmentation{suffix}")


def redraw(folder: Path) -> None:
    text = (folder / "report.md").read_text("utf-8")
    for picture in figures(json.loads((folder / "results.json").read_text("utf-8"))):
        if isinstance(picture, Picture) and (old := re.search(rf"!\[\]\(figures/{picture.name}\.png\)\n\n.*\n", text)):
            new = page("report.md", "", [picture]).partition("\n\n")[2]
            text = text.replace(old[0], new.replace("single seeds", "single seeds, where results.json has them"))
            (folder / "figures" / f"{picture.name}.png").write_bytes(picture.files["png"])
    (folder / "report.md").write_text(text, "utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        redraw(Path(name))
