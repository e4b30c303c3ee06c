"""The tables of docs/results.md, as Markdown, from the results kept beside this file."""

import json
import runpy
from functools import partial
from pathlib import Path
from typing import Any

from treeprobe.models.encoders import PAPER_ENCODERS
from treeprobe.tasks.reporting.tables import percent

HERE = Path(__file__).parent
THREE = "Paper's test set"
COLUMNS = {
    "Test splits": ("Test splits", "all", "accuracy"),
    "…with attractors": ("Test splits", "any", "accuracy"),
    "Paper's validation": ("Paper's validation set", "all", "accuracy"),
    "Three attractors": (THREE, "all", "accuracy"),
    "…balanced": (THREE, "all", "balanced_accuracy"),
    "Constructed": ("constructed", "all", "accuracy"),
}

table = runpy.run_path(str(HERE.parent / "encoders/tables.py"))["table"]


def accuracy(size: int) -> Any:
    """After augmentation with so many sentences. The baselines are not augmented."""
    kept = json.loads((HERE / "craft-gum/results.json").read_text("utf-8"))["accuracy"]
    found = {(row["model"], row["test"], row["attractors"]): row for row in kept if row["size"] == size}

    def entries(model: str, key: str | None = None) -> list[Any]:
        return [found[model, test, group][key or measure] for test, group, measure in COLUMNS.values()]

    rows, plain = [], [measure == "accuracy" for *_, measure in COLUMNS.values()]
    if not size:
        majority = (share if own else 0.5 for share, own in zip(entries("bilstm", "majority_baseline"), plain))
        rows += [["Items", *map("{:,}".format, entries("bilstm", "items"))], ["Majority", *map(percent, majority)]]
        rows += [[name.capitalize(), *map(percent, entries(name))] for name in ("bag of words", "nearest noun")]
    for model in PAPER_ENCODERS:
        published = zip(entries(model, "published"), plain)
        notes = (f" [{percent(paper)}]" if paper and own else "" for paper, own in published)
        rows.append([f"`{model}`", *(percent(score) + note for score, note in zip(entries(model), notes))])
    return table(["", *COLUMNS], rows)


TABLES = partial(accuracy, 0), partial(accuracy, 500)

if __name__ == "__main__":
    print(*(each() for each in TABLES), sep="\n\n")
