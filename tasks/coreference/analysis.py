"""From one construction's scores to its interaction, and a verdict in plain words."""

from typing import Any, TypedDict

import numpy as np
from statsmodels.regression.linear_model import WLS
from typing_extensions import NotRequired

from treeprobe.tasks.coreference.materials import STRUCTURES
from treeprobe.tasks.probing.contrasts import contrast_statistics
from treeprobe.tasks.probing.expressions import parse_contrasts
from treeprobe.tasks.probing.inference import ALPHA, Bootstrap, Effect, Flags, Floats, target_weights
from treeprobe.tasks.probing.simulation import require_one_seed, simulate

BOUND = 0.2
"""An interaction under this share of the mismatch effect is negligible. The paper's were under a fifth."""

NULLS = {"new_items": False, "new_items_and_names": True}
"""Whether each kind of simulated experiment draws its names again."""

CONDITIONS = ("licit_match", "licit_mismatch", "c_match", "c_mismatch")
*_ADVANTAGES, _INTERACTION = parse_contrasts(
    [
        "licit = licit_match - licit_mismatch",
        "principle-c = c_match - c_mismatch",
        "interaction = (licit_match - licit_mismatch) - (c_match - c_mismatch)",
    ],
    CONDITIONS,
)

Figures = dict[str, float]
Terms = dict[str, Figures]


class Analysis(TypedDict):
    seeds: int
    items: int
    names: int
    cells: dict[str, Figures]
    cell_intervals: dict[str, dict[str, dict[str, Any]]]
    """For each mean of ``cells``: ``low``, ``high`` and ``by_seed``."""
    match_advantage: dict[str, dict[str, Any]]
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


class JointRegression(TypedDict):
    """The paper's regression on the rows of several constructions together."""

    model: str
    constructions: list[str]
    terms: Terms


class Comparison(TypedDict):
    results: list[Result]
    joint_regressions: list[JointRegression]
    names_left_out: list[str]
    unknown_words: dict[str, list[str]]


class Change(TypedDict):
    """One ``model`` ``less`` another, for one construction."""

    model: str
    less: str
    construction: str
    seeds: int
    informative: bool
    """The first has a reliable mismatch effect."""
    match_advantage: dict[str, Figures]
    interaction: dict[str, Any]


def by_condition(scores: Floats, male: Flags) -> Floats:
    """From [seed, item, structure, pronoun gender, name] to [seed, item, condition, name]."""
    after_she, after_he = scores[:, :, :, 0], scores[:, :, :, 1]
    match, mismatch = np.where(male, after_he, after_she), np.where(male, after_she, after_he)
    return np.stack([match, mismatch], 3).reshape(*scores.shape[:2], len(CONDITIONS), -1)


def match_advantage(scores: Floats, male: Flags) -> Floats:
    """[seed, item, structure, name]: a name's score after its own gender's pronoun, less that after the other's."""
    return np.stack([contrast.apply(by_condition(scores, male), CONDITIONS) for contrast in _ADVANTAGES], 2)


def contrasts(scores: Floats, male: Flags) -> Floats:
    """From [seed, item, structure, pronoun gender, name] to each interaction [seed, item, name]."""
    return _INTERACTION.apply(by_condition(scores, male), CONDITIONS)


def measure(values: Floats, male: Flags) -> Figures:
    """The mean of values [seed, item, name] as it is reported."""
    return Bootstrap(len(values), values.shape[1], male).effect(values).reported()


def _cell_means(scores: Floats, male: Flags) -> dict[str, dict[str, float]]:
    means = (by_condition(scores, male).mean((0, 1)) @ target_weights(male)).reshape(2, 2).tolist()
    return {structure: dict(zip(("match", "mismatch"), pair)) for structure, pair in zip(STRUCTURES, means)}


def _by_seed(values: Floats, male: Flags) -> dict[str, Any]:
    return {"by_seed": (values.mean(1) @ target_weights(male)).tolist()}


def _cell_intervals(scores: Floats, male: Flags, bootstrap: Bootstrap) -> dict[str, dict[str, dict[str, Any]]]:
    """The rows of a condition share their items and names, so a standard error over rows would be far too small."""
    found = []
    for values in np.moveaxis(by_condition(scores, male), 2, 0):
        low, high = np.quantile(bootstrap.means(values), [ALPHA / 2, 1 - ALPHA / 2]).tolist()
        found.append({"low": low, "high": high, **_by_seed(values, male)})
    return {name: {"match": found[2 * at], "mismatch": found[2 * at + 1]} for at, name in enumerate(STRUCTURES)}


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
    pooled = scores.mean(0)
    regressions = {"paper": regress(pooled, male), "with_intercepts": regress(pooled, male, intercepts=True)}
    result: Analysis = {
        "seeds": seeds,
        "items": items,
        "names": len(male),
        "cells": _cell_means(scores, male),
        "cell_intervals": _cell_intervals(scores, male, bootstrap),
        "match_advantage": {
            structure: effect.reported() | _by_seed(own, male)
            for structure, effect, own in zip(STRUCTURES, (licit, commanded), (allowed, forbidden))
        },
        "interaction": contrast_statistics(values, male),
        "share": share,
        "regression": regressions,
        "verdict": verdict,
        "explanation": explanation,
    }
    if simulations:
        require_one_seed(seeds)
        errors = {name: terms["interaction"]["se"] for name, terms in regressions.items()}
        result["simulation"] = {"experiments": simulations, **simulate(values[0], male, errors, simulations, NULLS)}
    return result
