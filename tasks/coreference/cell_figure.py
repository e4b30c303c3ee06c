"""The figure of a probe: the four cells, and the interaction, of each model and construction."""

import textwrap
from typing import Any

from treeprobe.graphs.errors import printable
from treeprobe.tasks.coreference.materials import STRUCTURES
from treeprobe.tasks.reporting.figures import new_figure, series_styles
from treeprobe.tasks.reporting.pages import Picture

_MOST_PANELS = 12
"""In each direction."""


def _label(name: str) -> str:
    return textwrap.fill(printable(name)[-60:], 28)


def cell_figure(results: list[dict[str, Any]]) -> Picture:
    models, constructions = (
        [*dict.fromkeys(r[key] for r in results)][:_MOST_PANELS] for key in ("model", "construction")
    )
    shown = [result for result in results if result["model"] in models and result["construction"] in constructions]
    means = [[mean for cells in result["cells"].values() for mean in cells.values()] for result in shown]
    reach = 0.62 * max(max(four) - min(four) for four in means) or 1
    styles = series_styles(["mismatch", "match"])
    with new_figure(1 + 3.1 * len(constructions), 0.5 + 2.5 * len(models)) as figure:
        grid = figure.subplots(len(models), len(constructions), squeeze=False)
        for result, four in zip(shown, means):
            axes, found = (
                grid[models.index(result["model"]), constructions.index(result["construction"])],
                result["interaction"],
            )
            for cell in ("match", "mismatch"):
                heights = [result["cells"][structure][cell] for structure in STRUCTURES]
                axes.plot(heights, label=f"gender {cell}", **styles[cell])
            middle = (max(four) + min(four)) / 2
            axes.set(xlim=(-0.3, 1.3), ylim=(middle - reach, middle + reach))
            axes.set_xticks([0, 1], ["licit", "Principle C"])
            interval = f"{found['estimate']:+.3f} [{found['low']:+.3f}, {found['high']:+.3f}]"
            axes.set_title(f"{_label(result['construction'])}: {result['verdict']}\n{interval}", fontsize=10)
        for axes, model in zip(grid[:, 0], models):
            axes.set_ylabel(f"{_label(model)}\nlog P(name)")
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
        caption = (
            "The mean log-probability of a name in the four cells, on one scale. For a reader the lines would be apart "
            "where coreference is licit and meet under Principle C. Above each panel is the interaction, with its 95% "
            "interval."
        )
        return Picture.of(
            figure, "cells", caption + " Further results are in the tables." * (len(shown) < len(results))
        )
