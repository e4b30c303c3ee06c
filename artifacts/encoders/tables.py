"""The tables of docs/encoder-results.md, as Markdown, from the results kept beside this file."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from treeprobe.tasks.agreement.metrics import ATTRACTOR_GROUPS
from treeprobe.tasks.reporting.tables import percent

HERE = Path(__file__).parent
SPLITS, VALIDATION, THREE = "Test splits", "Paper's validation set", "Paper's test set"
BALANCED = "balanced_accuracy"
COUNTS = {key: name for key, name in ATTRACTOR_GROUPS.items() if key != "any"}


Columns = Mapping[str, tuple[str, ...]]
"""Under each title: a test, a group and perhaps a measure."""


def results(name: str) -> Any:
    return json.loads((HERE / name / "results.json").read_text("utf-8"))


class Scores:
    def __init__(self, name: str):
        self.record = results(name)
        self.rows = {(r["training"], r["model"], r["test"], r["attractors"]): r for r in self.record["accuracy"]}
        self.trainings, self.models = (list(dict.fromkeys(key[part] for key in self.rows)) for part in (0, 1))

    def cell(self, model: str, column: tuple[str, ...], training: str | None = None) -> str:
        test, group, measure = (*column, "accuracy")[:3]
        row = self.rows.get((training or self.trainings[0], model, test, group))
        return "" if row is None else f"{row[measure]:,}" if measure == "items" else percent(row[measure])

    def cells(self, model: str, columns: Columns, training: str | None = None) -> list[str]:
        return [self.cell(model, column, training) for column in columns.values()]

    def counts(self, columns: Columns) -> list[str]:
        return [self.cell(self.models[0], (test, group, "items")) for test, group, *_ in columns.values()]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = "|---|" + "--:|" * (len(header) - 1)
    lines = ["|" + "|".join(f" {cell} " if cell else " " for cell in row) + "|" for row in (header, *rows)]
    return "\n".join([lines[0], rule, *lines[1:]])


ELSEWHERE: dict[str, tuple[str, ...]] = {
    "Constructed": ("constructed", "all"),
    "Paper's validation": (VALIDATION, "all"),
    "Paper's three attractors": (THREE, "all"),
    "…balanced": (THREE, "all", BALANCED),
}
BRIEF = {SPLITS: (SPLITS, "all"), "…with attractors": (SPLITS, "any"), **ELSEWHERE}


def encoders() -> str:
    scores, speeds = Scores("all"), dict[str, float]()
    for row in results("speed")["results"]:
        speeds[row["encoder"]] = max(speeds.get(row["encoder"], 0), row["sentences_per_second"])
    sizes = {run["model"]: run["parameters"] for run in scores.record["runs"]}
    columns: dict[str, tuple[str, ...]] = {SPLITS: (SPLITS, "all")}
    columns |= {f"…{name}": (SPLITS, key) for key, name in COUNTS.items()} | ELSEWHERE
    rows = [["Items", "", "", *scores.counts(columns)]]
    for model in [*speeds, *(model for model in scores.models if model not in sizes)]:
        lead = (
            [f"`{model}`", f"{sizes[model] / 1000:.0f}k", f"{round(speeds[model], -2):,.0f}"] if model in sizes else []
        )
        rows.append([*(lead or [model.split("/")[-1], "", ""]), *scores.cells(model, columns)])
    return table(["", "Parameters", "Sentences/s", *columns], rows)


def best() -> str:
    scores, columns = Scores("best"), {"Hard dev": ("Hard dev set", "all"), **BRIEF}
    rows = [
        [f"`{model}`" + ", with Wikipedia" * place, *scores.cells(model, columns, training)]
        for place, training in enumerate(scores.trainings)
        for model in ("constituency", "best")
    ]
    return table(["", *columns], rows)


def later_presets() -> str:
    rows = []
    for name in ("endings", "contextual"):
        scores, model = Scores(name), f"best-{name}"
        rows.append([f"`{model}`", scores.trainings[0], *scores.cells(model, BRIEF)])
    return table(["", "Trained on", *BRIEF], rows)


def controls() -> str:
    scores = Scores("controls")
    models = dict.fromkeys(run["model"] for run in scores.record["runs"])
    named = {model: "`{}`{}{}".format(*model.partition(", ")) for model in models}
    return table(["", *BRIEF], [[name, *scores.cells(model, BRIEF)] for model, name in named.items()])


def parses() -> str:
    scores, models = Scores("parses"), ("bilstm", "constituency", "dependency")
    pairs = [("gold", "gold"), ("gold", "parsed"), ("parsed", "parsed"), ("neutral", "neutral")]

    def cell(model: str, trained: str, tested: str) -> str:
        figures = (scores.cell(model, (f"{SPLITS}, {tested}", g), f"{trained} trees") for g in ("all", "any"))
        return "{} ({})".format(*figures)

    rows = [[", ".join(pair).capitalize(), *(cell(model, *pair) for model in models)] for pair in pairs]
    return table(["Trees in training, in the test", *(f"`{model}`" for model in models)], rows)


TABLES = (encoders, best, later_presets, controls, parses)

if __name__ == "__main__":
    print(*(make() for make in TABLES), sep="\n\n")
