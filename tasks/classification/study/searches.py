"""What a report says of a grid: every candidate's validation scores, and the choice."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from treeprobe.tasks.classification.study.grid import short_name, spelled
from treeprobe.tasks.classification.study.plan import Condition
from treeprobe.tasks.classification.study.results import MEASURE_NAMES, Results
from treeprobe.tasks.classification.study.tables import Row
from treeprobe.tasks.reporting.pages import Entry, Grid
from treeprobe.tasks.reporting.tables import percent


def _searched(results: Results) -> list[Condition]:
    return [condition for condition, search in results.plan.searches.items() if len(search.candidates) > 1]


def _by_seed(results: Results, condition: Condition, place: int, measure: str) -> list[float]:
    """Nothing, unless all of the candidate's seeds have the score."""
    finished, steps = results.outcome.finished, results.plan.searches[condition].validations[place]
    values: list[Any] = [finished[step].result[measure] if step in finished else None for step in steps]
    return [] if None in values else values


def candidate_rows(results: Results) -> Iterator[Row]:
    for condition in _searched(results):
        chosen = results.chosen(condition)
        for place, candidate in enumerate(results.plan.searches[condition].candidates):
            row: Row = {"training": condition.training, "model": condition.model, "candidate": str(candidate)}
            row["seeds"] = len(_by_seed(results, condition, place, "loss"))
            for measure in (*results.measures, "loss"):
                values = _by_seed(results, condition, place, measure)
                row[f"valid_{measure}"] = round(fmean(values), 6) if values else None
            yield {**row, "chosen": candidate is chosen}


def _entry(values: list[float], measure: str, strong: bool) -> Entry:
    spell = "{:.4g}".format if measure == "loss" else percent
    if not values:
        return Entry("-")
    return Entry(spell(fmean(values)), ", ".join(map(spell, values)) if len(values) > 1 else "", strong)


def candidate_grids(results: Results, training: str, suffix: str) -> Iterator[Grid]:
    study, names = results.study, MEASURE_NAMES | {"loss": "Loss"}
    measures = dict.fromkeys([study.choose_by, "accuracy", "loss"])
    for number, condition in enumerate((each for each in _searched(results) if each.training == training), 1):
        candidates, chosen = results.plan.searches[condition].candidates, results.chosen(condition)
        keys = list(dict.fromkeys(key for candidate in candidates for key in candidate.values))
        rows: list[list[str | Entry]] = []
        for place, candidate in enumerate(candidates):
            values = (spelled(key, candidate.values[key]) if key in candidate.values else "" for key in keys)
            scores = (_entry(_by_seed(results, condition, place, m), m, candidate is chosen) for m in measures)
            rows.append([*values, *scores, "chosen" if candidate is chosen else ""])
        header = [*map(short_name, keys), *(names[m] + " (%)" * (m != "loss") for m in measures), ""]
        seeds = ", ".join(map(str, study.seeds_searched))
        caption = (
            f"Each combination of settings (a candidate) that was tried for {condition}, scored on the validation "
            f"items with the seeds {seeds}. The best in the first column of scores is chosen, and the lower loss "
            "breaks a tie. Only the chosen candidate is scored on the tests."
        )
        caption += " Each seed's own score follows the mean." * (len(study.seeds_searched) > 1)
        yield Grid(f"candidates-{number}{suffix}", caption, header, rows, text_columns=len(keys))
