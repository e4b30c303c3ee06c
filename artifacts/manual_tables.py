"""What the scripts that make the manual's tables share: reading the kept results, and writing Markdown.

This folder is not in the wheel, so the scripts need the editable install that the README describes.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from treeprobe.tasks.reporting.tables import percent
from treeprobe.tasks.running.storage import read_json


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = "|---|" + "--:|" * (len(header) - 1)
    lines = ["|" + "|".join(f" {entry} " if entry else " " for entry in row) + "|" for row in (header, *rows)]
    return "\n".join([lines[0], rule, *lines[1:]])


def with_interval(found: Mapping[str, float], centre: str, places: int) -> str:
    """The figure under ``centre``, in bold if it is reliably not zero, and then its interval."""
    middle, low, high = (f"{round(found[key], places) + 0:.{places}f}" for key in (centre, "low", "high"))
    text = f"**{middle}**" if found.get("sign") else middle
    return f"{text} ({low} to {high})".replace("-", "\u2212")


class Column(NamedTuple):
    test: str
    attractors: str = "all"
    measure: str = "accuracy"


AGREEMENT_COLUMNS = {
    "Test splits": Column("Test splits"),
    "Test splits, with attractors": Column("Test splits", "any"),
    "Constructed": Column("constructed"),
    "Paper's validation": Column("Paper's validation set"),
    "Three attractors": Column("Paper's test set"),
    "Three attractors, balanced": Column("Paper's test set", measure="balanced_accuracy"),
}


class AgreementScores:
    """The scores that an agreement study kept in ``folder``, after augmentation with ``size`` sentences."""

    def __init__(self, folder: Path, size: int = 0):
        record = read_json(folder / "results.json")
        rows = [row for row in record["accuracy"] if row["size"] == size]
        self.rows = {(row["training"], row["model"], row["test"], row["attractors"]): row for row in rows}
        self.training: str = rows[0]["training"]
        self.models: list[str] = list(dict.fromkeys(row["model"] for row in rows))
        self.parameters: dict[str, int] = {run["model"]: run["parameters"] for run in record["runs"]}

    def value(self, model: str, column: Column, key: str | None = None, training: str | None = None) -> Any:
        """The column's measure, or else the ``key`` of its row. It is None if the model did not take that test."""
        row = self.rows.get((training or self.training, model, column.test, column.attractors))
        return row and row[key or column.measure]

    def entries(self, model: str) -> list[str]:
        values = (self.value(model, column) for column in AGREEMENT_COLUMNS.values())
        return ["" if value is None else percent(value) for value in values]

    def item_counts(self) -> list[str]:
        return [f"{self.value(self.models[0], column, 'items'):,}" for column in AGREEMENT_COLUMNS.values()]
