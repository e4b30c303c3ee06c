"""Paired tests between encoders and between training sets, corrected together by Holm's method."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations, product

from statsmodels.stats.multitest import multipletests

from treeprobe.tasks.classification.study.plan import Condition
from treeprobe.tasks.classification.study.results import Column, Results
from treeprobe.tasks.classification.study.tables import Row, points, spelled_out, stage_of
from treeprobe.tasks.classification.study.uncertainty import LEVEL, Estimate
from treeprobe.tasks.reporting.pages import Entry, Grid

_ALL_PAIRS_UP_TO = 5
"""With more than this many to compare, each is compared with the first alone."""


@dataclass(frozen=True)
class Comparison:
    first: Condition
    second: Condition
    measure: str
    column: Column
    lead: Estimate | None
    p: float | None = None
    p_holm: float | None = None

    def row(self, group_key: str) -> Row:
        row: Row = {**self.first._asdict(), "against": self.second.model, "against_training": self.second.training}
        row |= {"measure": self.measure, "test": self.column[0], group_key: self.column[1]}
        return {**row, **spelled_out("lead", self.lead), "p": self.p, "p_holm": self.p_holm}


def _pairs(names: Iterable[str]) -> list[tuple[str, str]]:
    first, *others = names
    few = len(others) < _ALL_PAIRS_UP_TO
    return [(later, earlier) for earlier, later in combinations([first, *others], 2) if few or earlier == first]


def between_encoders(results: Results, training: str, size: int, measure: str) -> list[Comparison]:
    pairs = [(Condition(training, a, size), Condition(training, b, size)) for a, b in _pairs(results.study.models())]
    return _compare(results, pairs, measure)


def between_training_sets(results: Results, measure: str) -> list[Comparison]:
    pairs = product(results.study.models(), _pairs(results.study.training))
    return _compare(results, [(Condition(a, model), Condition(b, model)) for model, (a, b) in pairs], measure)


def _compare(results: Results, pairs: list[tuple[Condition, Condition]], measure: str) -> list[Comparison]:
    columns = dict.fromkeys((test, pick(test)) for test in results.tests for pick in (results.whole, results.hard))
    found = [
        Comparison(first, second, measure, (test, group), results.estimate(first, test, group, measure, second))
        for (first, second), (test, group) in product(pairs, columns)
    ]
    if tested := {place: each.lead.p for place, each in enumerate(found) if each.lead and each.lead.p is not None}:
        for (place, p), corrected in zip(tested.items(), multipletests(list(tested.values()), method="holm")[1]):
            found[place] = replace(found[place], p=float(f"{p:.4g}"), p_holm=float(f"{corrected:.4g}"))
    return found


def comparison_grid(results: Results, found: list[Comparison], name: str) -> Grid:
    table: dict[str, dict[str, Entry]] = {}
    first, alike = found[0].first, found[0].first.training == found[0].second.training
    for each in found:
        p = each.p_holm
        pair = f"over {each.second.model}" if alike else f"on {each.first.training} over {each.second.training}"
        remark = "" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        entry = Entry(points(round(each.lead.value, 6)) if each.lead else "-", remark, p is not None and p < 1 - LEVEL)
        table.setdefault(f"{each.first.model} {pair}", {})[results.column_name(*each.column)] = entry
    measure = results.measures[found[0].measure]
    caption = (
        f"How far the first of each pair leads in {measure[0].lower()}{measure[1:]}{stage_of(results, first.size)}"
    )
    caption += f", when trained on {first.training}" if alike else ""
    caption += ", in percentage points. A lead is in bold if p is under 0.05."
    if sum(each.p is not None for each in found) > 1:
        caption += " The p-values are corrected for the number of tests in the table, by Holm's method."
    rows: list[list[str | Entry]] = [[key, *row.values()] for key, row in table.items()]
    return Grid(f"paired-{name}", caption, ["Pair", *next(iter(table.values()))], rows)
