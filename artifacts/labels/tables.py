"""The tables of docs/classification-results.md, as Markdown, from the results kept beside this file."""

from functools import partial
from pathlib import Path
from typing import Any

from treeprobe.artifacts.manual_tables import table
from treeprobe.tasks.reporting.tables import percent
from treeprobe.tasks.running.storage import read_json

HERE = Path(__file__).parent
TESTS = ("shallow", "deep", "deeper", "matched")
RULES = {
    "first": "The first noun phrase",
    "nearest": "The nearest noun phrase",
    "any": 'Any plural, or any "no"',
    "positions": "Linear, on positions",
    "n-grams": "Linear, on n-grams",
}


def accuracy(row: dict[str, Any]) -> str:
    return f"{percent(row['accuracy'])} ({percent(row['accuracy_low'])}\u2013{percent(row['accuracy_high'])})"


def sentiment() -> str:
    rows = []
    for title, study, model in (
        ("Bag of words", "sst", "bag of words"),
        ("`constituency`, no pretrained vectors", "sst", "constituency"),
        ("`constituency`, frozen roberta-base", "sst-roberta", "constituency"),
    ):
        found = read_json(HERE / study / "results.json")
        row = next(row for row in found["accuracy"] if row["model"] == model)
        seeds = ", ".join(percent(run["accuracy on test"]) for run in found["runs"] if run["model"] == model)
        rows.append([title, accuracy(row), seeds, percent(row["macro_f1"])])
    return table(["", "Accuracy", "Each seed", "Macro-F1"], rows)


def construction(name: str) -> str:
    scores = {(row["model"], row["test"]): row for row in read_json(HERE / name / "results.json")["accuracy"]}
    rules = read_json(HERE / "rules.json")[name]
    rows = [["Mean length in words", *(f"{rules[test]['words']:.0f}" for test in TESTS)]]
    rows += [["Bag of words", *(percent(scores["bag of words", test]["accuracy"]) for test in TESTS)]]
    rows += [[title, *(percent(rules[test][rule]) for test in TESTS)] for rule, title in RULES.items()]
    for model in ("bilstm", "dependency", "constituency", "head"):
        rows.append([f"`{model}`", *(accuracy(scores[model, test]) for test in TESTS)])
    return table(["", *map(str.capitalize, TESTS)], rows)


TABLES = (sentiment, partial(construction, "reflexives"), partial(construction, "polarity"))

if __name__ == "__main__":
    print(*(each() for each in TABLES), sep="\n\n")
