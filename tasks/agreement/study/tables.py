"""A study's figures as rows for CSV and JSON, and as tables for people."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

import numpy as np
from statsmodels.stats.multitest import multipletests

from treeprobe.tasks.agreement.metrics import ATTRACTOR_GROUPS
from treeprobe.tasks.agreement.study.config import BASELINES
from treeprobe.tasks.agreement.study.plan import Condition
from treeprobe.tasks.agreement.study.results import MEASURES, Results, column_name
from treeprobe.tasks.agreement.study.uncertainty import LEVEL, Estimate
from treeprobe.tasks.studies.pages import Cell, Grid
from treeprobe.tasks.tables import percent

Row = dict[str, Any]

_ALL_PAIRS_UP_TO = 5
"""With more encoders than this, each is compared with the first alone."""


def points(fraction: float) -> str:
    return f"{round(100 * fraction, 1) + 0.0:+.1f}"


def shown(estimate: Estimate | None) -> Cell:
    if estimate is None:
        return Cell("-")
    if estimate.low is None or estimate.high is None:
        return Cell(percent(estimate.value), "no interval")
    return Cell(percent(estimate.value), f"{percent(estimate.low)}\u2013{percent(estimate.high)}")


def shown_lead(estimate: Estimate | None) -> Cell:
    if estimate is None:
        return Cell("-")
    if estimate.low is None or estimate.high is None:
        return Cell(points(estimate.value), "no interval")
    return Cell(points(estimate.value), f"{points(estimate.low)} to {points(estimate.high)}")


def stage(size: int) -> str:
    return f"after augmentation with {size:,} sentences" if size else "before augmentation"


def _spelled_out(name: str, estimate: Estimate | None) -> Row:
    values = (None,) * 3 if estimate is None else (estimate.value, estimate.low, estimate.high)
    return {key: value and round(value, 6) for key, value in zip((name, f"{name}_low", f"{name}_high"), values)}


def accuracy_rows(results: Results) -> Iterator[Row]:
    for (condition, test), answers in results.log_odds.items():
        facts = results.tests[test]
        for group in filter(facts.count, ("all", *ATTRACTOR_GROUPS)):
            row = {**condition._asdict(), "test": test, "attractors": group, "items": facts.count(group)}
            row |= {"seeds": sum(seed is not None for seed in answers)}
            for measure in MEASURES:
                row |= _spelled_out(measure, results.estimate(condition, test, group, measure))
            paper = results.published(condition, test, group)
            yield {**row, "majority_baseline": round(facts.majority(group), 6), "published": paper}


def seed_rows(results: Results) -> Iterator[Row]:
    """Each run, with its cell and its accuracy on each test."""
    for (condition, seed), step in results.plan.runs.items():
        if done := results.outcome.finished.get(step):
            row = {**condition._asdict(), "seed": seed, "run": f"cells/{done.folder.name}/run"}
            row |= {key: round(done.result[key], 2) for key in ("parameters", "items", "sentences_seen", "seconds")}
            for test, facts in results.tests.items():
                answers = results.log_odds.get((condition, test), {}).get(seed)
                score = None if answers is None else round(float(((answers > 0) == facts.plural).mean()), 6)
                row[f"accuracy on {test}"] = score
            yield row


def accuracy_grid(results: Results, training: str, size: int, measure: str, name: str) -> Grid:
    study, columns, plain = results.study, list(results.columns()), measure == "accuracy"
    rows: list[list[str | Cell]] = [["Items", *(f"{results.tests[test].count(group):,}" for test, group in columns)]]
    rows += [["majority", *(percent(results.tests[test].majority(group) if plain else 0.5) for test, group in columns)]]
    for model in (*BASELINES, *study.models()):
        condition = Condition(training, model, 0 if model in BASELINES else size)
        rows.append([model, *(shown(results.estimate(condition, *column, measure)) for column in columns)])
    for model in study.models() if plain else ():
        if any(paper := [results.published(Condition(training, model, size), *column) for column in columns]):
            rows.append([f"{model}, published", *(percent(value) if value else "" for value in paper)])
    caption = f"{MEASURES[measure]} (%) {stage(size)}, trained on {training}, with {LEVEL:.0%} intervals."
    return Grid(name, caption, ["", *(column_name(*column) for column in columns)], rows)


def comparison_rows(results: Results, training: str, size: int, measure: str) -> list[Row]:
    """Paired tests between encoders, corrected together by Holm's method."""
    models = list(results.study.models())
    pairs = [pair for pair in combinations(models, 2) if len(models) <= _ALL_PAIRS_UP_TO or pair[0] == models[0]]
    columns = dict.fromkeys((test, pick(test)) for test in results.tests for pick in (results.whole, results.hard))
    rows = []
    for (other, model), (test, group) in product(pairs, columns):
        lead = results.estimate(
            Condition(training, model, size), test, group, measure, Condition(training, other, size)
        )
        row = {"training": training, "size": size, "measure": measure, "model": model, "against": other}
        row |= {"test": test, "attractors": group, **_spelled_out("lead", lead)}
        rows.append({**row, "p": lead and lead.p, "p_holm": None})
    if tested := [row for row in rows if row["p"] is not None]:
        for row, corrected in zip(tested, multipletests([row["p"] for row in tested], method="holm")[1]):
            row["p"], row["p_holm"] = (float(f"{p:.4g}") for p in (row["p"], corrected))
    return rows


def comparison_grid(rows: list[Row], name: str) -> Grid:
    table: dict[str, dict[str, Cell]] = {}
    for row in rows:
        p = row["p_holm"]
        remark = "" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        cell = Cell("-" if row["lead"] is None else points(row["lead"]), remark, p is not None and p < 1 - LEVEL)
        table.setdefault(f"{row['model']} over {row['against']}", {})[column_name(row["test"], row["attractors"])] = (
            cell
        )
    caption = (
        f"Lead in {MEASURES[rows[0]['measure']].lower()} (points) {stage(rows[0]['size'])}, trained on "
        f"{rows[0]['training']}. The p-values are corrected for the whole table by Holm's method; bold is under 0.05."
    )
    return Grid(name, caption, ["", *next(iter(table.values()))], [[key, *row.values()] for key, row in table.items()])


def data_grid(results: Results) -> Grid:
    rows, finished = [], results.outcome.finished
    for (role, name), steps in results.plan.sets.items():
        if results.files(role, name):
            made = [finished[step].result for step in steps]
            row = [name, role, f"{sum(part['items'] for part in made):,}"]
            row.append(f"{sum(sum(part['skipped'].values()) for part in made):,}")
            if role == "test":
                facts, answers = results.tests[name], results.plan.answers.items()
                scored = (
                    finished[step]
                    for key, step in answers
                    if key[1] is not None and key[2] == name and step in finished
                )
                unknown = max((done.result["unknown_word_share"] for done in scored), default=None)
                repeats = max(results.overlaps[training, name] for training in results.study.training)
                row += [
                    f"{len(np.unique(facts.documents)):,}",
                    percent(facts.plural.mean()),
                    percent(unknown),
                    f"{repeats:,}",
                ]
            rows.append(row + [""] * (8 - len(row)))
    header = (
        "Set",
        "Role",
        "Items",
        "Skipped",
        "Documents",
        "Plural (%)",
        "Words with no vector (%)",
        "Seen in training",
    )
    caption = "The sets. Skipped are verbs or draws that gave no item; the cell that made a set lists the reasons."
    return Grid("data", caption, header, rows, text_columns=2)


def training_grid(results: Results, training: str, name: str) -> Grid:
    rows = []
    for model in results.study.models():
        steps = (results.plan.runs[Condition(training, model), seed] for seed in results.study.seeds)
        if runs := [results.outcome.finished[step].result for step in steps if step in results.outcome.finished]:
            seen, seconds = (sum(run[key] for run in runs) / len(runs) for key in ("sentences_seen", "seconds"))
            figures = runs[0]["parameters"], len(runs), runs[0]["items"], seen, seconds, seen / seconds
            rows.append([model, *(f"{figure:,.0f}" for figure in figures)])
    header = "", "Parameters", "Seeds", "Items", "Sentences seen", "Seconds", "Sentences a second"
    caption = f"Training on {training}, as means over seeds. Times include validation; word vectors are not counted."
    return Grid(name, caption, header, rows)
