"""From one construction's scores to its interaction, and a verdict in plain words."""

from typing import Any, TypedDict

import numpy as np
from statsmodels.regression.linear_model import WLS
from typing_extensions import NotRequired

from treeprobe.graphs.errors import InputError
from treeprobe.tasks.coreference.materials import STRUCTURES
from treeprobe.tasks.probing.inference import ALPHA, Bootstrap, Effect, Flags, Floats, sign_flip_p, target_weights
from treeprobe.tasks.probing.simulation import simulate

BOUND = 0.2
"""An interaction under this share of the mismatch effect is negligible. The paper's were under a fifth."""

NULLS = {"new_items": False, "new_items_and_names": True}
"""Whether each kind of simulated experiment draws its names again."""

Figures = dict[str, float]
Terms = dict[str, Figures]


class Analysis(TypedDict):
    seeds: int
    items: int
    names: int
    cells: dict[str, Figures]
    match_advantage: dict[str, Figures]
    interaction: dict[str, Any]
    share: Figures | None
    regression: dict[str, Terms]
    verdict: str
    explanation: str
    simulation: NotRequired[dict[str, Any]]


class Result(Analysis):
    model: str
    construction: str
    scoring: str
    scorings: dict[str, Figures]


class Comparison(TypedDict):
    results: list[Result]
    names_left_out: list[str]
    unknown_words: dict[str, list[str]]


class Change(TypedDict):
    """Edited less control, for one construction."""

    construction: str
    seeds: int
    informative: bool
    match_advantage: dict[str, Figures]
    interaction: Figures


def match_advantage(scores: Floats, male: Flags) -> Floats:
    """From [..., pronoun gender, name] to [..., name]: after its own gender's pronoun, less after the other's."""
    return np.where(male, 1.0, -1.0) * (scores[..., 1, :] - scores[..., 0, :])


def contrasts(scores: Floats, male: Flags) -> Floats:
    """From [seed, item, structure, pronoun gender, name] to each interaction [seed, item, name]."""
    advantage = match_advantage(scores, male)
    return advantage[:, :, 0] - advantage[:, :, 1]


def measure(values: Floats, male: Flags) -> Figures:
    """The mean of values [seed, item, name] as it is reported."""
    return Bootstrap(len(values), values.shape[1], male).effect(values).reported()


def _cell_means(scores: Floats, male: Flags) -> dict[str, dict[str, float]]:
    by_name, weights, names = scores.mean((0, 1)), target_weights(male), np.arange(len(male))
    return {
        structure: {
            "match": float(table[male.astype(int), names] @ weights),
            "mismatch": float(table[(~male).astype(int), names] @ weights),
        }
        for structure, table in zip(STRUCTURES, by_name)
    }


def regress(scores: Floats, male: Flags, intercepts: bool = False) -> Terms:
    """The paper's regression, which takes every row for an independent observation.

    It is least squares on scores [item, structure, pronoun gender, name], with each factor coded as -1/2 and 1/2.
    ``intercepts`` gives each item and each name its own, which shrinks the errors and makes them no truer.
    """
    _, structure, pronoun, name = np.indices(scores.shape)
    match = (pronoun == male[name]) - 0.5
    columns = {"male_pronoun": pronoun - 0.5, "match": match, "principle_c": structure - 0.5}
    columns["interaction"] = match * (0.5 - structure)
    if intercepts:
        # The design is crossed, so the other columns are orthogonal to the intercepts, whose means can be taken out.
        scores = scores - scores.mean((0, 1, 2))
        scores = scores - (scores.mean((1, 2)) @ target_weights(male))[:, None, None, None]
    else:
        columns = {"intercept": np.ones(scores.shape), "male_name": male[name] - 0.5, **columns}
    # Each gender counts for half. Where one has more names, a pronoun's own effect would otherwise enter the match.
    design = np.stack([column.ravel() for column in columns.values()], 1)
    model = WLS(scores.ravel(), design, target_weights(male)[name].ravel())
    model.df_resid = scores.size - len(columns) - intercepts * (len(scores) + len(male) - 1)
    fit = model.fit()
    with np.errstate(invalid="ignore", divide="ignore"):
        rows = zip(columns, fit.params.tolist(), fit.bse.tolist(), np.nan_to_num(fit.pvalues, nan=1.0).tolist())
    return {term: {"estimate": estimate, "se": se, "p": p} for term, estimate, se, p in rows}


def _verdict(interaction: Effect, licit: Effect, commanded: Effect, small: bool, bound: float) -> tuple[str, str]:
    limit = f"{100 * bound:g}% of the mismatch effect"
    if licit.sign <= 0 and not (interaction.sign < 0 < commanded.sign):
        return "uninformative", (
            "It shows no reliable preference for a matching name even where coreference is allowed, "
            "so this test says nothing about Principle C."
        )
    if small:
        lean = ("It leans the wrong way", "It shows no reliable interaction", "It leans the human way")
        return "negligible", (
            f"{lean[interaction.sign + 1]}, and the interaction is reliably under {limit}: "
            "it prefers a matching name about as much whether or not coreference is allowed."
        )
    if interaction.sign > 0:
        rests = "it prefers the other gender", "no reliable preference remains", "a weaker preference remains"
        rest = rests[commanded.sign + 1]
        return "human-like", f"It prefers a matching name more where coreference is allowed; under Principle C {rest}."
    if interaction.sign < 0:
        return "reversed", "It prefers a matching name more where Principle C forbids coreference."
    return "inconclusive", (
        f"It prefers a matching name, but the interaction can be told neither from zero nor from {limit}. "
        f"One of {interaction.detectable:.3f} would probably have been found."
    )


def analyse(scores: Floats, male: Flags, bound: float = BOUND, simulations: int = 0) -> Analysis:
    """All that is reported of scores [seed, item, structure, pronoun gender, name]."""
    seeds, items = scores.shape[:2]
    bootstrap, advantage = Bootstrap(seeds, items, male), match_advantage(scores, male)
    allowed, forbidden, values = advantage[:, :, 0], advantage[:, :, 1], contrasts(scores, male)
    interaction, licit, commanded = map(bootstrap.effect, (values, allowed, forbidden))
    small = bootstrap.effect(bound * allowed - values).sign > 0 and bootstrap.effect(bound * allowed + values).sign > 0
    share = None
    if licit.sign > 0:
        ratios = bootstrap.means(values) / np.maximum(bootstrap.means(allowed), 1e-9)
        low, high = np.quantile(ratios, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
        share = {"estimate": interaction.estimate / licit.estimate, "low": low, "high": high, "bound": bound}
    verdict, explanation = _verdict(interaction, licit, commanded, small, bound)
    table, pooled = values @ target_weights(male), scores.mean(0)
    regressions = {"paper": regress(pooled, male), "with_intercepts": regress(pooled, male, intercepts=True)}
    result: Analysis = {
        "seeds": seeds,
        "items": items,
        "names": len(male),
        "cells": _cell_means(scores, male),
        "match_advantage": dict(zip(STRUCTURES, (licit.reported(), commanded.reported()))),
        "interaction": {
            **interaction.reported(),
            "sign_flip_p": sign_flip_p(table[0]) if seeds == 1 else None,  # it knows nothing of seeds
            "by_seed": table.mean(1).tolist(),
        },
        "share": share,
        "regression": regressions,
        "verdict": verdict,
        "explanation": explanation,
    }
    if simulations and seeds > 1:
        raise InputError("the simulation draws items and names but not seeds; leave out --simulate or --as-seeds")
    if simulations:
        errors = {name: terms["interaction"]["se"] for name, terms in regressions.items()}
        result["simulation"] = {"experiments": simulations, **simulate(values[0], male, errors, simulations, NULLS)}
    return result
