"""Paired tests between encoders and between training sets, corrected together by Holm's method."""

from itertools import combinations, product

from statsmodels.stats.multitest import multipletests

from treeprobe.tasks.agreement.study.plan import Condition
from treeprobe.tasks.agreement.study.results import MEASURES, Results, column_name
from treeprobe.tasks.agreement.study.tables import Row, points, spelled_out, stage
from treeprobe.tasks.agreement.study.uncertainty import LEVEL
from treeprobe.tasks.reporting.pages import Entry, Grid

_ALL_PAIRS_UP_TO = 5
"""With more than this many to compare, each is compared with the first alone."""

Pairs = list[tuple[Condition, Condition]]


def _pairs(names: list[str]) -> list[tuple[str, str]]:
    return [(b, a) for a, b in combinations(names, 2) if len(names) <= _ALL_PAIRS_UP_TO or a == names[0]]


def between_encoders(results: Results, training: str, size: int) -> Pairs:
    return [
        (Condition(training, a, size), Condition(training, b, size)) for a, b in _pairs(list(results.study.models()))
    ]


def between_training_sets(results: Results) -> Pairs:
    pairs = product(results.study.models(), _pairs(list(results.study.training)))
    return [(Condition(a, model), Condition(b, model)) for model, (a, b) in pairs]


def comparison_rows(results: Results, pairs: Pairs, measure: str) -> list[Row]:
    columns = dict.fromkeys((test, pick(test)) for test in results.tests for pick in (results.whole, results.hard))
    rows = []
    for (first, second), (test, group) in product(pairs, columns):
        lead = results.estimate(first, test, group, measure, second)
        row = {**first._asdict(), "against": second.model, "against_training": second.training, "measure": measure}
        row |= {"test": test, "attractors": group, **spelled_out("lead", lead)}
        rows.append({**row, "p": lead and lead.p, "p_holm": None})
    if tested := [row for row in rows if row["p"] is not None]:
        for row, corrected in zip(tested, multipletests([row["p"] for row in tested], method="holm")[1]):
            row["p"], row["p_holm"] = (float(f"{p:.4g}") for p in (row["p"], corrected))
    return rows


def comparison_grid(rows: list[Row], name: str) -> Grid:
    table: dict[str, dict[str, Entry]] = {}
    alike = rows[0]["training"] == rows[0]["against_training"]
    for row in rows:
        p, pair = (
            row["p_holm"],
            f"over {row['against']}" if alike else f"on {row['training']} over {row['against_training']}",
        )
        remark = "" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        cell = Entry("-" if row["lead"] is None else points(row["lead"]), remark, p is not None and p < 1 - LEVEL)
        table.setdefault(f"{row['model']} {pair}", {})[column_name(row["test"], row["attractors"])] = cell
    caption = f"Lead in {MEASURES[rows[0]['measure']].lower()} (points) {stage(rows[0]['size'])}"
    caption += f", trained on {rows[0]['training']}" * alike
    caption += ". The p-values are corrected for the whole table by Holm's method; bold is under 0.05."
    return Grid(name, caption, ["", *next(iter(table.values()))], [[key, *row.values()] for key, row in table.items()])
