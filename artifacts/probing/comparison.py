"""The four models' table of docs/probing-results.md, from the results kept beside this file.

Run it to print the table and draw binding.png.
"""

from pathlib import Path
from typing import Any

from treeprobe.artifacts.manual_tables import table, with_interval
from treeprobe.tasks.coreference.binding import interaction_figure
from treeprobe.tasks.reporting.tables import percent
from treeprobe.tasks.running.storage import read_json

HERE = Path(__file__).parent
MODELS = ("pythia-70m", "distilgpt2", "gpt2", "SmolLM2-135M")


def results(folder: str) -> list[Any]:
    return [read_json(HERE / folder / f"{model}.json") for model in MODELS]


def _accuracy(found: Any) -> str:
    return f"{percent(found['accuracy'])} ({percent(found['low'])} to {percent(found['high'])})"


def models() -> str:
    binding = results("binding")
    rows = [
        ["SyntaxGym, SG score (%)", *(_accuracy(found["models"][0]["sg_score"]) for found in results("syntaxgym"))],
        ["BLiMP (%)", *map(_accuracy, results("blimp"))],
    ]
    for each_model in zip(*(found["results"] for found in binding)):
        title = "Principle {principle}, `{construction}` (bits)".format_map(each_model[0])
        rows.append([title, *(with_interval(result["interaction"], "estimate", 2) for result in each_model)])
    followed = ([each["principle"] for each in found["verdicts"] if each["follows"]] for found in binding)
    rows.append(["Principles followed", *(", ".join(principles) or "None" for principles in followed)])
    return table(["", *MODELS], rows)


TABLES = (models,)

if __name__ == "__main__":
    figure = interaction_figure([result for found in results("binding") for result in found["results"]])
    (HERE / "binding.png").write_bytes(figure.files["png"])
    print(models())
