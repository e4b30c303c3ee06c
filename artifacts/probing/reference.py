"""Reference scores of distilgpt2, and gpt2's accuracies without a start token beside those of Hu et al. (2020).

Usage: reference.py DATA RESULTS, where RESULTS is the results.json of `lm suite` for gpt2 with `--start-token none`.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from treeprobe.graphs.io.spreadsheets import read_table
from treeprobe.tasks.language import load_model
from treeprobe.tasks.running.storage import read_json

WORDS = {
    None: [("", "The"), ("When the tide turned", ","), ("The kiln near the sheds", "is")],
    "none": [("The kiln near the sheds", "is")],
}


def word_scores() -> list[dict[str, Any]]:
    found = []
    for start_token, cases in WORDS.items():
        model = load_model("distilbert/distilgpt2", start_token=start_token)
        for context, word in cases:
            score = round(float(model.score_words(context, word).raw[0, 0]), 4)
            found.append({"context": context, "word": word, "log_probability": score, **model.conventions()})
    return found


def against_published(data: Path, ours: dict[str, Any]) -> dict[str, Any]:
    table = read_table(data / "syntaxgym/published-accuracies.csv", ["model", "suite", "accuracy", "in_sg_score"])
    published = {row["suite"]: row for _, row in table if row["model"] == "gpt-2-pretrained"}
    suites = {
        each["suite"]: {
            "items": each["items"],
            "correct": sum(each["correct"]),
            "beyond_published": sum(each["correct"])
            - round(float(published[each["suite"]]["accuracy"]) * each["items"]),
        }
        for each in ours["results"]
    }
    counted = [float(row["accuracy"]) for row in published.values() if row["in_sg_score"] == "1"]
    return {
        "conventions": ours["conventions"],
        "sg_score": ours["models"][0]["sg_score"],
        "published_sg_score": float(np.mean(counted)),
        "differing_suites": [name for name, each in suites.items() if each["beyond_published"]],
        "suites": suites,
    }


if __name__ == "__main__":
    found = {"words": word_scores(), "gpt2": against_published(Path(sys.argv[1]), read_json(sys.argv[2]))}
    print(json.dumps(found, indent=2))
