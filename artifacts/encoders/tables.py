"""The tables of docs/encoder-results.md, as Markdown, from the results kept beside this file."""

from treeprobe.artifacts.manual_tables import AGREEMENT_COLUMNS, AgreementScores, Column, kept, table
from treeprobe.tasks.reporting.tables import percent


def encoders() -> str:
    scores, speeds = AgreementScores("encoders/all"), dict[str, float]()
    for row in kept("encoders/speed/results.json")["results"]:
        speeds[row["encoder"]] = max(speeds.get(row["encoder"], 0), row["sentences_per_second"])
    rows = [["Items", "", "", *scores.item_counts()]]
    for model, speed in speeds.items():
        size = f"{scores.parameters[model] / 1000:.0f}k"
        rows.append([f"`{model}`", size, f"{round(speed, -2):,.0f}", *scores.entries(model)])
    for model in scores.models:
        if model not in scores.parameters:
            rows.append([model.split("/")[-1], "", "", *scores.entries(model)])
    return table(["", "Parameters", "Sentences/s", *AGREEMENT_COLUMNS], rows)


def best() -> str:
    scores = AgreementScores("encoders/best")
    return table(["", *AGREEMENT_COLUMNS], [[f"`{model}`", *scores.entries(model)] for model in scores.parameters])


def variants() -> str:
    rows = []
    for name in ("endings", "contextual"):
        scores, model = AgreementScores(f"encoders/{name}"), f"best-{name}"
        rows.append([f"`{model}`", scores.training, *scores.entries(model)])
    return table(["", "Trained on", *AGREEMENT_COLUMNS], rows)


def controls() -> str:
    scores = AgreementScores("encoders/controls")
    rows = [["`{}`{}{}".format(*model.partition(", ")), *scores.entries(model)] for model in scores.parameters]
    return table(["", *AGREEMENT_COLUMNS], rows)


def parses() -> str:
    scores, models = AgreementScores("encoders/parses"), ("bilstm", "constituency", "dependency")
    pairs = [("gold", "gold"), ("gold", "parsed"), ("parsed", "parsed"), ("neutral", "neutral")]

    def entry(model: str, trained: str, tested: str) -> str:
        columns = (Column(f"Test splits, {tested}", attractors) for attractors in ("all", "any"))
        return "{} ({})".format(*(percent(scores.value(model, each, training=f"{trained} trees")) for each in columns))

    rows = [[", ".join(pair).capitalize(), *(entry(model, *pair) for model in models)] for pair in pairs]
    return table(["Trees in training, in the test", *(f"`{model}`" for model in models)], rows)


TABLES = (encoders, best, variants, controls, parses)

if __name__ == "__main__":
    print(*(make() for make in TABLES), sep="\n\n")
