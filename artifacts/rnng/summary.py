"""Gather the recipe's results into results.json, which tables.py reads. Usage: summary.py DATA WORK."""

import csv
import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from treeprobe.graphs.io.files import write_text
from treeprobe.tasks.language import load_model
from treeprobe.tasks.probing import read_suites
from treeprobe.tasks.probing.inference import RESAMPLES, Flags
from treeprobe.tasks.probing.suite_scores import SG_SUITES

MODELS = ("lstm", "rnng", "right", "lstm-longer", "rnng-longer")
LEADS = (("rnng", "lstm"), ("rnng", "right"), ("rnng-longer", "lstm-longer"))
PHENOMENA = {
    "anaphor agreement": ("anaphor",),
    "determiner-noun agreement": ("determiner",),
    "subject-verb agreement": ("distractor", "irregular", "regular"),
    "binding": ("principle",),
}
TRAINING = "words parameters train_tokens tokens_seen valid_tokens valid_unknown_share perplexity skipped cpu_seconds"

Outcomes = Mapping[str, Mapping[str, Flags]]
"""By model, and then by suite or paradigm: whether each item is right."""


def compare(right: Outcomes, sets: Iterable[str], chosen: Mapping[str, Flags] | None = None) -> dict[str, Any]:
    """Each model's mean accuracy over the sets, and the ``LEADS`` of one model over another, in points.

    The 95% intervals are from a bootstrap of each set's items, in which all models get the same items.
    """
    chance, items, means, draws = np.random.default_rng(0), 0, [], []
    for name in sets:
        table = np.array([right[model][name] for model in right])[:, slice(None) if chosen is None else chosen[name]]
        if count := table.shape[1]:
            items += count
            means.append(table.mean(1))
            draws.append(table[:, chance.integers(count, size=(RESAMPLES, count))].mean(2))
    found = dict(zip(right, 100 * np.column_stack([np.mean(means, 0), np.mean(draws, 0)])))
    found |= {f"{one} - {other}": found[one] - found[other] for one, other in LEADS if {one, other} <= set(right)}
    figures = {name: np.round([row[0], *np.percentile(row[1:], [2.5, 97.5])], 2) for name, row in found.items()}
    named = {name: dict(zip(("mean", "low", "high"), row.tolist())) for name, row in figures.items()}
    return {"sets": len(means), "items": items, **named}


def as_digits(right: Outcomes) -> dict[str, dict[str, str]]:
    """A 1 for each item that is right, and a 0 for each that is wrong."""
    return {model: {name: "".join(map(str, 1 * own)) for name, own in right[model].items()} for model in right}


def syntaxgym(data: Path, work: Path) -> dict[str, Any]:
    paths = {model: work / "syntaxgym" / model / "results.json" for model in MODELS}
    reports = {model: json.loads(path.read_text()) for model, path in paths.items() if path.exists()}
    right = {model: {row["suite"]: np.array(row["correct"]) for row in reports[model]["results"]} for model in reports}
    unknown = load_model(work / "runs/lstm").unknown_words
    known = {
        suite.name: np.array([
            not any(unknown(" ".join(regions.values())) for regions in item.values()) for item in suite.items.values()
        ])
        for suite in read_suites(data / "syntaxgym")
    }  # fmt: skip
    rows = {"SG score": compare(right, SG_SUITES), "items without unknown words": compare(right, SG_SUITES, known)}
    for circuit in dict.fromkeys(SG_SUITES.values()):
        rows[circuit] = compare(right, [suite for suite in SG_SUITES if SG_SUITES[suite] == circuit])
    conventions = {model: next(iter(reports[model]["conventions"].values())) for model in reports}
    return {"scores": rows, "conventions": conventions, "right": as_digits({**right, "all words known": known})}


def blimp(work: Path) -> dict[str, Any]:
    def column(model: str, name: str) -> dict[str, Flags]:
        with open(work / "blimp" / f"{model}.csv", encoding="utf-8-sig", newline="") as stream:
            pairs = list(csv.DictReader(stream))
        paradigms, values = np.array([pair["paradigm"] for pair in pairs]), np.array([pair[name] for pair in pairs])
        return {paradigm: values[paradigms == paradigm] == "1" for paradigm in dict.fromkeys(paradigms.tolist())}

    right = {model: column(model, "correct") for model in MODELS if (work / "blimp" / f"{model}.csv").exists()}
    known = column("lstm", "known")
    groups = {"all": list(known)} | {
        title: [name for name in known if name.startswith(starts)] for title, starts in PHENOMENA.items()
    }
    return {
        "scores": {title: compare(right, names) for title, names in groups.items()},
        "scores_without_unknown_words": {title: compare(right, names, known) for title, names in groups.items()},
        "right": as_digits({**right, "all words known": known}),
    }


def training(folder: Path) -> dict[str, Any]:
    record = json.loads((folder / "run.json").read_text())
    done = {key: record["training"][key] for key in TRAINING.split()}
    return {**done, "settings": record["recipe"]["settings"], "environment": record["environment"]}


def main(data: Path, work: Path) -> None:
    runs = {model: training(work / "runs" / model) for model in MODELS if (work / "runs" / model / "run.json").exists()}
    if len({(work / "runs" / model / "words.json").read_bytes() for model in runs}) > 1:
        sys.exit("the runs' vocabularies differ, so they were not trained on the same words")
    suites, pairs, parser = syntaxgym(data, work), blimp(work), json.loads((work / "chart.json").read_text())
    results = {"parser": parser, "training": runs, "syntaxgym": suites, "blimp": pairs}
    write_text(Path(__file__).with_name("results.json"), json.dumps(results, indent=1) + "\n", overwrite=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
