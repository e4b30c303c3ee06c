"""The tables of docs/encoder-results.md, as Markdown, from the results kept beside this file."""

from pathlib import Path

from treeprobe.artifacts.manual_tables import AGREEMENT_COLUMNS, AgreementScores, Column, table
from treeprobe.models.encoders.registry import ENCODERS
from treeprobe.tasks.reporting.tables import percent
from treeprobe.tasks.running.storage import read_json

HERE = Path(__file__).parent


def encoders() -> str:
    scores, speeds = AgreementScores(HERE / "all"), dict[str, float]()
    for row in read_json(HERE / "speed/results.json")["results"]:
        speeds[row["encoder"]] = max(speeds.get(row["encoder"], 0), row["sentences_per_second"])
    rows = [["Items", "", "", *scores.item_counts()]]
    for model in sorted(scores.parameters, key=list(ENCODERS).index):
        size, speed = f"{scores.parameters[model] / 1000:.0f}k", f"{round(speeds[model], -2):,.0f}"
        rows.append([f"`{model}`", size, speed, *scores.entries(model)])
    for model in scores.models:
        if model not in scores.parameters:
            rows.append([model.split("/")[-1], "", "", *scores.entries(model)])
    return table(["", "Parameters", "Sentences/s", *AGREEMENT_COLUMNS], rows)


def best() -> str:
    scores = AgreementScores(HERE / "best")
    return table(["", *AGREEMENT_COLUMNS], [[f"`{model}`", *scores.entries(model)] for model in scores.parameters])


def variants() -> str:
    rows = []
    for name in ("endings", "contextual"):
        scores, model = AgreementScores(HERE / name), f"best-{name}"
        rows.append([f"`{model}`", scores.training, *scores.entries(model)])
    return table(["", "Trained on", *AGREEMENT_COLUMNS], rows)


def controls() -> str:
    scores = AgreementScores(HERE / "controls")
    rows = [["`{}`{}{}".format(*model.partition(", ")), *scores.entries(model)] for model in scores.parameters]
    return table(["", *AGREEMENT_COLUMNS], rows)


def parses() -> str:
    scores, models = AgreementScores(HERE / "parses"), ("bilstm", "constituency", "dependency")
    pairs = [("gold", "gold"), ("gold", "parsed"), ("parsed", "parsed"), ("neutral", "neutral")]

    def entry(model: str, trained: str, tested: str) -> str:
        columns = (Column(f"Test splits, {tested}", attractors) for attractors in ("all", "any"))
        return "{} ({})".format(*(percent(scores.value(model, each, training=f"{trained} trees")) for each in columns))

    rows = [[", ".join(pair).capitalize(), *(entry(model, *pair) for model in models)] for pair in pairs]
    return table(["Trees in training, in the test", *(f"`{model}`" for model in models)], rows)


TABLES = (encoders, best, variants, controls, parses)

if __name__ == "__main__":
    print(*(make() for make in TABLES), sep="\n\n")
