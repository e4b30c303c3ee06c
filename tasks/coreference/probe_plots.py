"""A probe's figures: the effects that its verdicts rest on, and the four conditions that they come from."""

from collections.abc import Sequence

from treeprobe.tasks.coreference.analysis import Result
from treeprobe.tasks.coreference.materials import STRUCTURES
from treeprobe.tasks.reporting.charts import MOST_SERIES, Dots, Mark, dot_plot, draw_curves, explain_marks, grid_shape
from treeprobe.tasks.reporting.figures import new_figure, wrapped
from treeprobe.tasks.reporting.pages import Picture

_MOST_PANELS = 12
"""In each direction."""
_FURTHER = " Further results are in the tables."


def _intervals(results: Sequence[Result]) -> str:
    over_seeds = ", with a t margin over seeds" * any(result["seeds"] > 1 for result in results)
    return f"95% intervals from resampling items and names{over_seeds}"


def effect_figure(results: Sequence[Result]) -> Picture:
    """For each construction, a panel of the two match advantages above one of the interaction."""
    constructions = [*dict.fromkeys(result["construction"] for result in results)][:_MOST_PANELS]
    shown = [result for result in results if result["construction"] in constructions]
    advantages, interactions = [], []
    for construction in constructions:
        own = [result for result in shown if result["construction"] == construction]
        marks = {
            (result["model"], series): Mark.of(result["match_advantage"][structure])
            for result in own
            for structure, series in zip(STRUCTURES, ("advantage, licit", "advantage, Principle C"))
        }
        advantages.append(Dots(construction[-60:], "Match advantage (nats)", marks, scale="advantage"))
        marks = {(result["model"], "interaction"): Mark.of(result["interaction"]) for result in own}
        interactions.append(Dots(construction[-60:], "Interaction (nats)", marks))
    panels, many = [*advantages, *interactions], len({result["model"] for result in shown}) > MOST_SERIES
    caption = (
        "The match advantage in licit sentences and under Principle C, and the interaction, which is the first less "
        "the second. A positive interaction is human-like."
    )
    caption += " The models are sorted by their mean over the panels." * many
    caption += explain_marks((mark for panel in panels for mark in panel.marks.values()), _intervals(shown))
    columns = max(2, grid_shape(len(constructions), 4)[1])
    with dot_plot(panels, columns, sort=many, zero=True) as figure:
        return Picture.of(figure, "effects", caption + _FURTHER * (len(shown) < len(results)))


def _cell_curves(result: Result) -> dict[str, list[Mark]]:
    return {
        f"gender {match}": [
            Mark.of({"estimate": result["cells"][structure][match], **result["cell_intervals"][structure][match]})
            for structure in STRUCTURES
        ]
        for match in ("mismatch", "match")
    }


def cell_figure(results: Sequence[Result]) -> Picture:
    """The four conditions, and the interaction, of each model and construction."""
    models = [*dict.fromkeys(result["model"] for result in results)][:_MOST_PANELS]
    constructions = [*dict.fromkeys(result["construction"] for result in results)][:_MOST_PANELS]
    shown = [result for result in results if result["model"] in models and result["construction"] in constructions]
    curves = list(map(_cell_curves, shown))
    marks = [[mark for curve in each.values() for mark in curve] for each in curves]
    extents = [[value for mark in four for value in mark.extent()] for four in marks]
    reach = 0.56 * max(max(values) - min(values) for values in extents) or 1
    with new_figure(1 + 3.1 * len(constructions), 0.5 + 2.5 * len(models)) as figure:
        grid = figure.subplots(len(models), len(constructions), squeeze=False)
        for result, own, values in zip(shown, curves, extents):
            axes = grid[models.index(result["model"]), constructions.index(result["construction"])]
            draw_curves(axes, [0, 1], own, 0.2)
            middle = (max(values) + min(values)) / 2
            axes.set(xlim=(-0.3, 1.3), ylim=(middle - reach, middle + reach))
            axes.set_xticks([0, 1], ["licit", "Principle C"])
            interval = "{estimate:+.3f} [{low:+.3f}, {high:+.3f}]".format_map(result["interaction"])
            axes.set_title(f"{wrapped(result['construction'][-60:], 28)}: {result['verdict']}\n{interval}", fontsize=10)
        for axes, model in zip(grid[:, 0], models):
            axes.set_ylabel(f"{wrapped(model[-60:], 28)}\nlog P(name) (nats)")
        caption = (
            "The mean log-probability of a name in the four conditions; every panel spans the same range. For a human "
            "reader the lines would be apart where coreference is licit and meet under Principle C."
            f"{explain_marks((mark for four in marks for mark in four), _intervals(shown))} The bars include the "
            "differences between items and between names, which cancel in a comparison, so two that overlap may still "
            "differ reliably. Above each panel is the interaction, with its own 95% interval."
        )
        return Picture.of(figure, "cells", caption + _FURTHER * (len(shown) < len(results)))
