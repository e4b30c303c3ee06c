from itertools import product

import numpy as np
import pytest
from language_models import distilgpt2

from treeprobe.tasks.coreference import read_items, read_names
from treeprobe.tasks.coreference.analysis import analyse, contrasts, regress
from treeprobe.tasks.coreference.materials import Item
from treeprobe.tasks.coreference.probing import compare
from treeprobe.tasks.coreference.scores import Scored, score_materials
from treeprobe.tasks.probing.inference import target_weights

MALE = np.arange(30) < 20


def scores(licit, forbidden, noise=0.05, items=16, seed=0):
    """[1, item, structure, pronoun gender, name] with these match advantages, under large effects that must cancel."""
    generator = np.random.default_rng(seed)
    match = np.array([~MALE, MALE])
    advantage = np.array([licit, forbidden])[:, None, None] + generator.normal(0, noise, (items, 2, 1, 1))
    contexts, names = generator.normal(0, 1, (items, 2, 2, 1)), generator.normal(-10, 2, (items, 2, 1, len(MALE)))
    return (advantage * match + contexts + names + 3 * MALE)[None]


def test_the_interaction_ignores_a_context_s_and_a_name_s_own_probability():
    found = analyse(scores(0.7, 0.2, noise=0), MALE)
    cells = found["cells"]
    assert [cells[name]["match"] - cells[name]["mismatch"] for name in cells] == pytest.approx([0.7, 0.2])
    interval = [found["interaction"][key] for key in ("low", "estimate", "high")]
    assert interval == pytest.approx([0.5] * 3)
    assert found["share"]["estimate"] == pytest.approx(0.5 / 0.7)


@pytest.mark.parametrize(
    ("licit", "forbidden", "noise", "verdict"),
    [
        (1, 0, 0.05, "human-like"), (0.5, 1, 0.05, "reversed"), (0, 1, 0.05, "reversed"), (1, 1, 0.05, "negligible"),
        (1, 0.9, 0.05, "negligible"), (1, 1, 0.6, "inconclusive"), (0, 0, 0.05, "uninformative"),
        (0, -1, 0.05, "uninformative"), (0, 0, 0, "uninformative"),
    ],
)  # fmt: skip
def test_verdicts(licit, forbidden, noise, verdict):
    assert analyse(scores(licit, forbidden, noise), MALE)["verdict"] == verdict


@pytest.mark.parametrize("intercepts", [False, True])
def test_the_regressions_equal_statsmodels_formulas(intercepts):
    import pandas
    from statsmodels.formula.api import wls

    (table,) = scores(0.7, 0.2, items=4)
    rows = [(table[at], *at, MALE[at[3]], at[2] == MALE[at[3]], at[1] == 0) for at in np.ndindex(table.shape)]
    frame = pandas.DataFrame(rows, columns=["y", "item", "structure", "pronoun", "name", "male", "match", "licit"])
    formula = f"y ~ {'C(item) + C(name)' if intercepts else 'male'} + pronoun + match * licit"
    fit = wls(formula, frame, weights=target_weights(MALE)[frame["name"]]).fit()
    found, term = regress(table, MALE, intercepts)["interaction"], "match[T.True]:licit[T.True]"
    assert list(found.values()) == pytest.approx([fit.params[term], fit.bse[term], fit.pvalues[term]])


def test_distilgpt2_gives_the_reference_analysis(data):
    items, names = read_items(data / "kazanina/experiment-2.csv"), read_names(data / "names/ons-200.csv")
    scored = score_materials("distilgpt2", distilgpt2(), items, names)
    (result,) = compare({"distilgpt2": [scored]}, items, names)["results"]
    found, (paper, intercepts) = (
        result["interaction"],
        (terms["interaction"] for terms in result["regression"].values()),
    )
    estimates = [
        effect["estimate"]
        for effect in (*result["match_advantage"].values(), found, result["scorings"]["one_piece_names"])
    ]
    assert estimates == pytest.approx([0.339, 0.391, -0.052, -0.023], abs=0.0006)
    errors = [paper["se"], intercepts["se"], found["se"], found["bootstrap_se"]]
    assert errors == pytest.approx([0.068, 0.017, 0.026, 0.031], abs=0.001)
    assert [paper["p"], found["p"], found["sign_flip_p"]] == pytest.approx([0.45, 0.08, 0.08], abs=0.005)
    assert [intercepts["p"], found["low"], found["high"]] == pytest.approx([0.003, -0.113, 0.009], abs=0.003)

    male = np.array([gender == "m" for gender in names.values()])
    swapped = np.array(list(product((1, -1), repeat=10))) @ contrasts(scored.raw[None], male)[0].mean(1) / 10
    assert np.mean(abs(swapped) > 1.96 * intercepts["se"]) == pytest.approx(0.27, abs=0.02)


@pytest.mark.parametrize("intercepts", [False, True])
def test_a_pronouns_own_effect_is_no_interaction_when_one_gender_has_more_names(intercepts):
    scores = np.random.default_rng(0).normal(0, 1e-3, (5, 2, 2, 16))
    scores[:, 0, 1] += 0.5
    assert regress(scores, np.arange(16) < 10, intercepts)["interaction"]["estimate"] == pytest.approx(0, abs=1e-3)


def test_the_joint_regression_is_the_papers_on_both_experiments_and_no_other():
    tables = {
        "adjunct": scores(1, 0, 0, 2),
        "distance-matched": scores(9, 0, 0, 2),
        "experiencer": scores(1, 1.5, 0, 2),
    }
    items = [Item(str(number), name, ()) for name in tables for number in range(2)]
    names = {str(number): "fm"[int(male)] for number, male in enumerate(MALE)}
    scored = Scored("it", np.concatenate(list(tables.values()), 1)[0], None, np.ones(len(MALE), int), [])
    (joint,) = compare({"it": [scored]}, items, names)["joint_regressions"]
    assert joint["constructions"] == ["adjunct", "experiencer"]
    assert joint["terms"]["interaction"]["estimate"] == pytest.approx((1 - 0.5) / 2)
    assert joint["terms"] == regress(scored.raw[[0, 1, 4, 5]], MALE)
