"""Contrasts as a report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from treeprobe.tasks.probing.contrasts import Analysis
from treeprobe.tasks.reporting.figures import new_figure, series_styles, wrapped
from treeprobe.tasks.reporting.pages import Block, Entry, Grid, Heading, Picture
from treeprobe.tasks.reporting.tables import p_value, percent

_MOST_PANELS, _MOST_ROWS, _MOST_MODELS = 12, 40, 12

Figures = Sequence[Mapping[str, Any]]


def _group_title(entry: Mapping[str, Any]) -> str:
    return ", ".join(f"{column} {cell}" for column, cell in entry["group"].items())


def error_bars(entries: Figures, row: str, value: str, axis: str, name: str, caption: str) -> Picture:
    """A panel for each group, with a line for each ``row``, on which each model's ``value`` has its interval."""
    titles = [*dict.fromkeys(map(_group_title, entries))][:_MOST_PANELS]
    rows = [*dict.fromkeys(entry[row] for entry in entries)][:_MOST_ROWS]
    models = [*dict.fromkeys(entry["model"] for entry in entries)][:_MOST_MODELS]
    shown = [e for e in entries if _group_title(e) in titles and e[row] in rows and e["model"] in models]
    styles, columns = series_styles(models), min(len(titles), 2)
    lines, height = -(-len(titles) // columns), 0.8 + len(rows) * (0.25 + 0.09 * len(models))
    with new_figure(3 + 3.5 * columns, 0.6 + lines * height) as figure:
        panels = figure.subplots(lines, columns, sharex=True, sharey=True, squeeze=False).ravel()
        for entry in shown:
            model = entry["model"]
            place = rows.index(entry[row]) + (models.index(model) - (len(models) - 1) / 2) * 0.7 / len(models)
            axes = panels[titles.index(_group_title(entry))]
            axes.plot(
                [entry["low"], entry["high"]], [place, place], color=styles[model]["color"], solid_capstyle="butt"
            )
            label = f" {wrapped(model[-60:], 60)}"  # the space keeps a name that starts with _ in the legend
            axes.plot(entry[value], place, linestyle="", markersize=5, label=label, **styles[model])
        for axes, title in zip(panels, titles):
            axes.set_title(wrapped(title[:80], 40))
            axes.set_yticks(np.arange(len(rows)), [wrapped(text[:48], 24) for text in rows])
            axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=axis)
            axes.tick_params(labelbottom=True)
            if value == "estimate":
                axes.axvline(0, color="black", linewidth=0.8)
        for axes in panels[len(titles) :]:
            axes.remove()
        more = " Further results are in the tables." if len(shown) < len(entries) else ""
        return Picture.of(figure, name, caption + more)


def _grid(name: str, caption: str, entries: Figures, header: Sequence[str], rows: list[list[str | Entry]]) -> Grid:
    """A table whose rows open with their model and group. The first column of ``header`` is text too."""
    opening = ["model", *entries[0]["group"]]
    rows = [[entry["model"], *entry["group"].values(), *row] for entry, row in zip(entries, rows)]
    return Grid(name, caption, [*opening, *header], rows, text_columns=len(opening) + 1)


def contrast_blocks(found: Analysis, unit: str = "surprisal (bits)") -> Iterator[Block]:
    results, means = found["results"], found["means"]
    drawn = "resampling items" + (", with a t margin over seeds" if any(each["seeds"] > 1 for each in results) else "")

    yield Heading("Contrasts")
    definitions = [(each["name"], each["expression"]) for each in found["contrasts"]]
    caption = f"Each contrast is computed item by item, on the {unit}."
    yield Grid("definitions", caption, ("contrast", "expression"), definitions, text_columns=2)
    caption = f"Each contrast's mean, with its 95% interval from {drawn}."
    yield error_bars(results, "contrast", "estimate", f"difference in {unit}", "contrasts", caption)
    caption += (
        " Bold: the interval and the t test agree that it is not zero. No p-value is corrected for the number of "
        "contrasts. Detectable: the true effect that would be detected with 80% power."
    )
    header = "contrast", "estimate", "SE", "p, t test", "p, sign flip", "positive items", "detectable"
    rows: list[list[str | Entry]] = [
        [
            each["contrast"], Entry.of(each), f"{each['se']:.3f}", p_value(each["p"]), p_value(each["sign_flip_p"]),
            f"{each['positive_items']:,} of {each['items']:,}", f"{each['detectable']:.3f}",
        ]
        for each in results
    ]  # fmt: skip
    yield _grid("contrasts", caption, results, header, rows)

    yield Heading("Conditions")
    caption = (
        f"Each condition's mean {unit}, with its 95% interval from {drawn}. These intervals include the differences "
        "between items, which cancel in a contrast, so two that overlap may still differ reliably."
    )
    yield error_bars(means, "condition", "mean", unit, "conditions", caption)
    rows = [[m["condition"], Entry(f"{m['mean']:.3f}", f"{m['low']:.3f} to {m['high']:.3f}")] for m in means]
    yield _grid("conditions", f"Each condition's mean {unit}.", means, ("condition", "mean"), rows)

    if "simulation" in results[0]:
        yield Heading("Simulation")
        caption = (
            "Percent of simulated experiments, with new items and no effect, in which each test finds one at the 5% "
            "level; and the true effect that both together find in 80% of them."
        )
        rates = [each["simulation"]["new_items"] for each in results]
        rows = [
            [each["contrast"], *map(percent, rate["false_alarms"].values()), f"{rate['detectable']:.3f}"]
            for each, rate in zip(results, rates)
        ]
        yield _grid("simulation", caption, results, ("contrast", "t test", "bootstrap", "both", "detectable"), rows)
