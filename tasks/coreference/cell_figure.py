"""The figure of a probe: the four conditions, and the interaction, of each model and construction."""

from treeprobe.tasks.coreference.analysis import Result
from treeprobe.tasks.coreference.materials import STRUCTURES
from treeprobe.tasks.reporting.figures import new_figure, series_styles, wrapped
from treeprobe.tasks.reporting.pages import Picture

_MOST_PANELS = 12
"""In each direction."""


def cell_figure(results: list[Result]) -> Picture:
    models = [*dict.fromkeys(result["model"] for result in results)][:_MOST_PANELS]
    constructions = [*dict.fromkeys(result["construction"] for result in results)][:_MOST_PANELS]
    shown = [result for result in results if result["model"] in models and result["construction"] in constructions]
    means = [[mean for cells in result["cells"].values() for mean in cells.values()] for result in shown]
    reach = 0.62 * max(max(four) - min(four) for four in means) or 1
    styles = series_styles(["mismatch", "match"])
    with new_figure(1 + 3.1 * len(constructions), 0.5 + 2.5 * len(models)) as figure:
        grid = figure.subplots(len(models), len(constructions), squeeze=False)
        for result, four in zip(shown, means):
            axes = grid[models.index(result["model"]), constructions.index(result["construction"])]
            for match in ("match", "mismatch"):
                heights = [result["cells"][structure][match] for structure in STRUCTURES]
                axes.plot(heights, label=f"gender {match}", **styles[match])
            middle = (max(four) + min(four)) / 2
            axes.set(xlim=(-0.3, 1.3), ylim=(middle - reach, middle + reach))
            axes.set_xticks([0, 1], ["licit", "Principle C"])
            interval = "{estimate:+.3f} [{low:+.3f}, {high:+.3f}]".format_map(result["interaction"])
            axes.set_title(f"{wrapped(result['construction'][-60:], 28)}: {result['verdict']}\n{interval}", fontsize=10)
        for axes, model in zip(grid[:, 0], models):
            axes.set_ylabel(f"{wrapped(model[-60:], 28)}\nlog P(name)")
        caption = (
            "The mean log-probability of a name in the four conditions, on one scale. For a reader the lines would be "
            "apart where coreference is licit and meet under Principle C. Above each panel is the interaction, with "
            "its 95% interval."
        )
        more = " Further results are in the tables." if len(shown) < len(results) else ""
        return Picture.of(figure, "cells", caption + more)
