"""A study's figures as rows for CSV and JSON, and as tables for people."""

from collections.abc import Callable, Iterator
from statistics import fmean

from treeprobe.tasks.classification.study.plan import Condition
from treeprobe.tasks.classification.study.results import Results
from treeprobe.tasks.classification.study.uncertainty import LEVEL, Estimate
from treeprobe.tasks.reporting.pages import Entry, Grid
from treeprobe.tasks.reporting.tables import percent

Row = dict[str, str | float | None]


def points(fraction: float) -> str:
    return f"{round(100 * fraction, 1) + 0.0:+.1f}"


def _entry(estimate: Estimate | None, spell: Callable[[float], str], joint: str) -> Entry:
    if estimate is None:
        return Entry("-")
    low, high = estimate.low, estimate.high
    interval = "no interval" if low is None or high is None else f"{spell(low)}{joint}{spell(high)}"
    return Entry(spell(estimate.value), interval + (estimate.note and f"; {estimate.note}"))


def shown(estimate: Estimate | None) -> Entry:
    return _entry(estimate, percent, "\u2013")


def shown_lead(estimate: Estimate | None) -> Entry:
    return _entry(estimate, points, " to ")


def stage(size: int) -> str:
    return f"after augmentation with {size:,} sentences" if size else "before augmentation"


def stage_of(results: Results, size: int) -> str:
    """To follow other words. A study without augmentation has only one stage, which needs no name."""
    return f" {stage(size)}" if len(results.study.sizes) > 1 else ""


def spelled_out(name: str, estimate: Estimate | None) -> Row:
    values = (None,) * 3 if estimate is None else (estimate.value, estimate.low, estimate.high)
    return {key: value and round(value, 6) for key, value in zip((name, f"{name}_low", f"{name}_high"), values)}


def accuracy_rows(results: Results) -> Iterator[Row]:
    for (condition, test), answers in results.log_odds.items():
        facts = results.tests[test]
        for group in filter(facts.count, results.listed_groups):
            row: Row = {**condition._asdict(), "test": test, results.group_key: group, "items": facts.count(group)}
            row["seeds"] = sum(seed is not None for seed in answers)
            for measure in results.measures:
                row |= spelled_out(measure, results.estimate(condition, test, group, measure))
            paper = results.published(condition, test, group)
            yield {**row, "majority_baseline": round(results.majority(test, group), 6), "published": paper}


def seed_rows(results: Results) -> Iterator[Row]:
    """Each run, with its folder and its accuracy on each test."""
    for (condition, seed), step in results.plan.runs.items():
        if done := results.outcome.finished.get(step):
            row: Row = {**condition._asdict(), "seed": seed, "run": f"cells/{done.folder.name}/run"}
            row |= {key: round(done.result[key], 2) for key in ("parameters", "items", "sentences_seen", "seconds")}
            for test, facts in results.tests.items():
                answers = results.log_odds.get((condition, test), {}).get(seed)
                score = None if answers is None else round(float(facts.correct(answers).mean()), 6)
                row[f"accuracy on {test}"] = score
            yield row


def accuracy_grid(results: Results, training: str, size: int, measure: str, name: str) -> Grid:
    study, columns, plain = results.study, results.columns(), measure == "accuracy"
    rows: list[list[str | Entry]] = [["Items", *(f"{results.tests[test].count(group):,}" for test, group in columns)]]
    rows += [["majority", *(percent(results.majority(*column, measure)) for column in columns)]]
    for model in (*study.baselines, *study.models()):
        condition = Condition(training, model, 0 if model in study.baselines else size)
        rows.append([model, *(shown(results.estimate(condition, *column, measure)) for column in columns)])
    for model in study.models() if plain else ():
        if any(paper := [results.published(Condition(training, model, size), *column) for column in columns]):
            rows.append([f"{model}, published", *(percent(value) if value else "" for value in paper)])
    caption = (
        f"{results.measures[measure]} (%){stage_of(results, size)}, trained on {training}, with {LEVEL:.0%} intervals."
    )
    caption += " The baselines are not augmented." * (size > 0)
    return Grid(name, caption, ["", *(results.column_name(*column) for column in columns)], rows)


def training_grid(results: Results, training: str, name: str) -> Grid:
    rows = []
    for model in results.study.models():
        if runs := results.runs(Condition(training, model)):
            seen, seconds = fmean(run["sentences_seen"] for run in runs), fmean(run["seconds"] for run in runs)
            figures = runs[0]["parameters"], len(runs), runs[0]["items"], seen, seconds, seen / seconds
            rows.append([model, *(f"{figure:.1f}" if 0 < figure < 1 else f"{figure:,.0f}" for figure in figures)])
    header = "", "Parameters", "Seeds", "Items", "Sentences seen", "Seconds", "Sentences a second"
    caption = f"Training on {training}" + ", as means over seeds" * (len(results.study.seeds) > 1)
    caption += ". The count of parameters leaves out the word vectors. The times are wall-clock times, which include "
    caption += "validation, " * bool(results.study.training[training].valid)
    caption += "any compiling and any wait for other programs."
    return Grid(name, caption, header, rows)
