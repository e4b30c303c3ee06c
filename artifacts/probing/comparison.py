"""The four models' table of docs/probing-results.md, from the results kept beside this file.

Run it to print the table and draw binding.png.
"""

import json
from pathlib import Path
from typing import Any

from treeprobe.tasks.coreference.binding import interaction_figure
from treeprobe.tasks.reporting.tables import percent

HERE = Path(__file__).parent
MODELS = ("pythia-70m", "distilgpt2", "gpt2", "SmolLM2-135M")


def kept(folder: str) -> list[Any]:
    return [json.loads((HERE / folder / f"{model}.json").read_text("utf-8")) for model in MODELS]


def _accuracy(found: Any) -> str:
    return f"{percent(found['accuracy'])} ({percent(found['low'])} to {percent(found['high'])})"


def _bits(effect: Any) -> str:
    estimate, low, high = (f"{effect[key]:.2f}".replace("-", "\u2212") for key in ("estimate", "low", "high"))
    return f"{f'**{estimate}**' if effect['sign'] else estimate} ({low} to {high})"


def table() -> str:
    binding = kept("binding")
    rows = [
        ["", *MODELS],
        ["---"] * (1 + len(MODELS)),
        ["SyntaxGym, SG score (%)", *(_accuracy(found["models"][0]["sg_score"]) for found in kept("syntaxgym"))],
        ["BLiMP (%)", *map(_accuracy, kept("blimp"))],
    ]
    for results in zip(*(found["results"] for found in binding)):
        title = "Principle {principle}, `{construction}` (bits)".format_map(results[0])
        rows.append([title, *(_bits(result["interaction"]) for result in results)])
    followed = ([each["principle"] for each in found["verdicts"] if each["follows"]] for found in binding)
    rows.append(["Principles followed", *(", ".join(principles) or "None" for principles in followed)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    figure = interaction_figure([result for found in kept("binding") for result in found["results"]])
    (HERE / "binding.png").write_bytes(figure.files["png"])
    print(table())
