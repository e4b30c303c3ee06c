"""The statistics of contrasts, whatever gave the scores."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.io.memory import Source, as_table
from treeprobe.graphs.io.spreadsheets import column_name
from treeprobe.graphs.text.spelling import Texts
from treeprobe.tasks.probing.designs import Design, Row, clean_rows, column_names, cross
from treeprobe.tasks.probing.expressions import Contrast, parse_contrasts
from treeprobe.tasks.probing.inference import Bootstrap, Floats, Strata, sign_flip_p, target_weights
from treeprobe.tasks.probing.simulation import require_one_seed, simulate
from treeprobe.tasks.reporting.results import Results

_ONE_TARGET = np.zeros(1, np.int64)


class ConditionMean(TypedDict):
    model: str
    group: dict[str, str]
    condition: str
    mean: float
    low: float
    high: float
    by_seed: list[float]


class Analysis(TypedDict):
    results: list[dict[str, Any]]
    """For each model, group and contrast, the figures of ``contrast_statistics``."""
    means: list[ConditionMean]
    contrasts: list[dict[str, Any]]


def contrast_statistics(values: Floats, strata: Strata | None = None) -> dict[str, Any]:
    """The mean of a contrast's values, with its t test, sign-flip test, bootstrap interval and detectable effect.

    ``values`` is [item], [seed, item] or [seed, item, target], where the targets are words that are scored after every
    context. ``strata`` gives each target a label, such as a name's gender, and each label then counts alike.
    """
    values = np.asarray(values, np.float64)
    values = values[None, :, None] if values.ndim == 1 else np.atleast_3d(values)
    if values.ndim > 3 or values.shape[1] < 2 or not values.size or not np.isfinite(values).all():
        raise InputError("give finite values for two items or more, as [item], [seed, item] or [seed, item, target]")
    strata = np.zeros(values.shape[2], np.int64) if strata is None else np.asarray(strata)
    if strata.shape != values.shape[2:]:
        raise InputError(f"give one stratum for each of the {values.shape[2]:,} targets")
    by_item = values @ target_weights(strata)
    return {
        **Bootstrap(len(values), values.shape[1], strata).effect(values).reported(),
        "sign_flip_p": sign_flip_p(by_item[0]) if len(values) == 1 else None,  # it knows nothing of seeds
        "by_seed": by_item.mean(1).tolist(),
    }


def analyse_design(
    design: Design, scores: Mapping[str, Floats], contrasts: Sequence[Contrast], simulations: int = 0
) -> Analysis:
    """Each contrast and each condition's mean in each group, from each model's scores [seed, row]."""
    found = Analysis(results=[], means=[], contrasts=[vars(contrast) for contrast in contrasts])
    for model, by_row in scores.items():
        for group in design.groups:
            table = group.means(by_row, design.conditions)[..., None]
            seeds, items = table.shape[:2]
            bootstrap = Bootstrap(seeds, items, _ONE_TARGET)
            for place, condition in enumerate(design.conditions):
                mean = bootstrap.effect(table[:, :, place])
                found["means"].append(
                    ConditionMean(
                        model=model, group=group.labels, condition=condition, mean=mean.estimate, low=mean.low,
                        high=mean.high, by_seed=table[:, :, place].mean((1, 2)).tolist(),
                    )
                )  # fmt: skip
            for contrast in contrasts:
                values = contrast.apply(table, design.conditions)
                result = {"model": model, "group": group.labels, "contrast": contrast.name}
                figures = {"items": items, "seeds": seeds, **contrast_statistics(values)}
                figures["positive_items"] = int((values.mean(0) > 0).sum())
                if simulations:
                    require_one_seed(seeds)
                    figures["simulation"] = simulate(values[0], _ONE_TARGET, {}, simulations, {"new_items": False})
                found["results"].append(result | figures)
    return found


def _number(row: Row, column: str, path: StrPath) -> float:
    line, cells = row
    try:
        number = float(cells[column])
    except ValueError:
        number = math.nan
    if not abs(number) < 1e100:
        cause = f"{column} is {quote(cells[column])}, which is not a finite number"
        raise InputError(f"{cause}; write one such as 12.5, or remove all of this item's rows", path, line)
    return number


def analyse_table(
    path: StrPath,
    contrasts: str | Sequence[str],
    column: str,
    by: Texts,
    average_over: Texts,
    simulations: int,
) -> Analysis:
    by, average_over, column = column_names(by), column_names(average_over), column_name(column)
    models: dict[str, dict[str, list[Row]]] = {}
    rows = list(clean_rows(path, ["item", "condition", column, *by, *average_over], ["model", "seed"]))
    for row in rows:
        models.setdefault(row[1]["model"] or "scores", {}).setdefault(row[1]["seed"], []).append(row)
    parsed = parse_contrasts(contrasts, list(dict.fromkeys(cells["condition"] for _, cells in rows)), path)

    def key(row: Row) -> tuple[str, ...]:
        return tuple(row[1][name] for name in ("item", "condition", *by, *average_over))

    found = Analysis(results=[], means=[], contrasts=[vars(contrast) for contrast in parsed])
    for model, seeds in models.items():
        design, *_ = [cross(path, own, by, average_over) for own in seeds.values()]
        parse_contrasts(contrasts, design.conditions, path)  # since one model may lack a condition that others have
        tables = {seed: {key(row): _number(row, column, path) for row in own} for seed, own in seeds.items()}
        for row in (row for own in seeds.values() for row in own):
            if lacking := [seed for seed, table in tables.items() if key(row) not in table]:
                cause = f"seed {quote(lacking[0])} has no row like this one"
                raise InputError(f"{cause}; give every seed the same items and conditions", path, row[0])
        scores = np.array([[table[key(row)] for row in design.rows] for table in tables.values()])
        analysis = analyse_design(design, {model: scores}, parsed, simulations)
        found["results"] += analysis["results"]
        found["means"] += analysis["means"]
    return found


def analyse_scores(
    path: Source,
    contrasts: str | Sequence[str],
    *,
    column: str = "surprisal",
    by: Texts = (),
    average_over: Texts = (),
    simulations: int = 0,
) -> Results:
    """Test contrasts, each NAME=EXPRESSION, on a table of scores that were made elsewhere.

    It has the columns item, condition and ``column``, and may have model and seed.
    """
    return Results(analyse_table(as_table(path, "scores"), contrasts, column, by, average_over, simulations))
