"""The tables of docs/results.md, as Markdown, from the results kept beside this file."""

from functools import partial
from pathlib import Path

from treeprobe.artifacts.manual_tables import AGREEMENT_COLUMNS, AgreementScores, Column, table
from treeprobe.models.encoders import PAPER_ENCODERS
from treeprobe.tasks.reporting.tables import percent


def accuracy(size: int) -> str:
    """After augmentation with so many sentences. The baselines are not augmented."""
    scores, columns = AgreementScores(Path(__file__).parent / "craft-gum", size), AGREEMENT_COLUMNS.values()

    def majority(column: Column) -> str:
        return percent(scores.value("bilstm", column, "majority_baseline") if column.measure == "accuracy" else 0.5)

    def with_published(model: str, column: Column) -> str:
        own, published = percent(scores.value(model, column)), scores.value(model, column, "published")
        return f"{own} [{percent(published)}]" if published and column.measure == "accuracy" else own

    rows = []
    if not size:
        rows += [["Items", *scores.item_counts()], ["Majority", *map(majority, columns)]]
        rows += [[name.capitalize(), *scores.entries(name)] for name in ("bag of words", "nearest noun")]
    rows += [[f"`{model}`", *(with_published(model, column) for column in columns)] for model in PAPER_ENCODERS]
    return table(["", *AGREEMENT_COLUMNS], rows)


TABLES = partial(accuracy, 0), partial(accuracy, 500)

if __name__ == "__main__":
    print(*(each() for each in TABLES), sep="\n\n")
