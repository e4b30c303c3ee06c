"""The tables of docs/rnng-results.md, as Markdown, from the results kept beside this file and in ../coreference."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from treeprobe.artifacts.manual_tables import table, with_interval
from treeprobe.tasks.running.storage import read_json

HERE = Path(__file__).parent
TITLES = {
    "lstm": "LSTM", "rnng": "RNNG", "right": "Right-branching", "lstm-longer": "LSTM, 3 epochs",
    "rnng-longer": "RNNG, 3 epochs",
}  # fmt: skip
LEADS = {
    "rnng - lstm": "RNNG less LSTM", "rnng - right": "RNNG less right-branching",
    "rnng-longer - lstm-longer": "RNNG less LSTM, 3 epochs",
}  # fmt: skip
SG, SG_KNOWN = "SG score", "items without unknown words"


def _summaries() -> dict[str, Any]:
    record = read_json(HERE / "results.json")
    suites, pairs = record["syntaxgym"], record["blimp"]
    return {
        "SG score": suites["scores"][SG],
        "SG score, known words": suites["scores"][SG_KNOWN],
        "BLiMP": pairs["scores"]["all"],
        "BLiMP, known words": pairs["scores_without_unknown_words"]["all"],
    }


def overall() -> str:
    columns = _summaries()
    rows = [["Items", *(f"{each['items']:,}" for each in columns.values())]]
    for key, title in (TITLES | LEADS).items():
        rows.append([title, *(with_interval(each[key], "mean", 1) for each in columns.values())])
    return table(["", *columns], rows)


def phenomena() -> str:
    record = read_json(HERE / "results.json")
    suites, pairs = record["syntaxgym"]["scores"], record["blimp"]["scores"]
    found = {f"SyntaxGym: {name}": row for name, row in suites.items() if name not in (SG, SG_KNOWN)}
    found |= {f"BLiMP: {name}": row for name, row in pairs.items() if name != "all"}
    rows = [[name, *(f"{row[model]['mean']:.1f}" for model in TITLES)] for name, row in found.items()]
    return table(["", *TITLES.values()], rows)


def _interactions(folder: str, places: int, detectable: bool = False) -> str:
    """Each model's interaction, and then the differences between models."""
    record, rows = read_json(HERE / folder / "results.json"), dict[str, dict[str, Any]]()
    for each in (*record["results"], *record["differences"]):
        name = f"{each['model']} less {each['less'].split(', ')[-1]}" if "less" in each else each["model"]
        rows.setdefault(name[0].upper() + name[1:], {})[each["construction"]] = each["interaction"]

    def entry(found: Mapping[str, float]) -> str:
        return with_interval(found, "estimate", places) + f" [{found['detectable']:.{places}f}]" * detectable

    header = [name.capitalize() for name in next(iter(rows.values()))]
    return table(["", *header], [[name, *map(entry, row.values())] for name, row in rows.items()])


def generalisation() -> str:
    return _interactions("../coreference/generalisation", 2)


def natural_text() -> str:
    return _interactions("principle-c", 3, detectable=True)


TABLES = (overall, phenomena, generalisation, natural_text)

if __name__ == "__main__":
    print(*(make() for make in TABLES), sep="\n\n")
