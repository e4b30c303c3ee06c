"""The paper's regression, which takes every row for an independent observation."""

import numpy as np
from statsmodels.regression.linear_model import WLS

from treeprobe.tasks.probing.inference import Flags, Floats, target_weights

Terms = dict[str, dict[str, float]]


def regress(scores: Floats, male: Flags, intercepts: bool = False) -> Terms:
    """Least squares on scores [item, structure, pronoun gender, name], with each factor coded as -1/2 and 1/2.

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
