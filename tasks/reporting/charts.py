"""Means with their intervals and seeds, drawn as dot plots, curves and small multiples."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from treeprobe.tasks.reporting.figures import GREY, legend_label, new_figure, series_styles, wrapped

MOST_SERIES = 6
"""More models than this are told apart by their own rows or panels, and not by colour."""

_LABEL_WIDTH = 36
"""Characters in a line of a row's label."""


@dataclass(frozen=True)
class Mark:
    """A mean, its interval if it has one, each seed's own value, and what a paper reports for it."""

    value: float
    low: float | None = None
    high: float | None = None
    seeds: Sequence[float] = ()
    published: float | None = None

    @classmethod
    def of(cls, found: Mapping[str, Any], value: str = "estimate") -> "Mark":
        """From an effect as results.json has it."""
        return cls(found[value], found["low"], found["high"], found.get("by_seed", ()))

    def extent(self) -> list[float]:
        return [each for each in (self.value, self.low, self.high, self.published, *self.seeds) if each is not None]


def explain_marks(marks: Iterable[Mark | None], interval: str = "95% intervals") -> str:
    """The sentence of a caption that says what was drawn for these marks, and nothing that was not.

    ``interval`` is empty where the caption has already said what the bars are.
    """
    drawn = [mark for mark in marks if mark]
    parts = {
        f"bars are {interval}": bool(interval) and any(mark.low is not None for mark in drawn),
        "small dots are single seeds": any(len(mark.seeds) > 1 for mark in drawn),
        "crosses are published figures": any(mark.published is not None for mark in drawn),
    }
    text = "; ".join(part for part, present in parts.items() if present)
    return text and f" {text[0].upper()}{text[1:]}."


def draw_marks(
    axes: Axes,
    places: Iterable[float],
    marks: Sequence[Mark | None],
    style: Mapping[str, Any],
    sideways: bool = False,
    joined: bool = False,
) -> None:
    """One series. Values run along y, or ``sideways`` along x. The artists' ids say what each of them shows."""
    spots, colour = list(places), style["color"]
    found = [(place, mark) for place, mark in zip(spots, marks, strict=True) if mark]

    def plot(points: Sequence[tuple[float, float]], gid: str, **look: Any) -> None:
        if points:
            x, y = np.array(points).T[:: -1 if sideways else 1]
            axes.plot(x, y, gid=gid, **{"linestyle": "", **look})
            axes.update_datalim(np.c_[x, y][np.isfinite(x + y)])  # which an offset keeps plot from doing

    if bars := [(place, mark.low, mark.high) for place, mark in found if mark.low is not None]:
        lines: Any = axes.hlines if sideways else axes.vlines
        lines(*zip(*bars), color=colour, linewidth=1.1, gid="intervals")
    means = [(place, mark.value if mark else math.nan) for place, mark in zip(spots, marks)]
    plot(means, "means", **{"linestyle": "-" * joined, "linewidth": 1.2, "markersize": 4.5, **style})
    # Seeds stand beside the bar, where the mean does not hide them.
    figure: Any = axes.figure
    beside = offset_copy(axes.transData, figure, *((0, -0.055) if sideways else (0.05, 0)))
    seeds = [(place, value) for place, mark in found if len(mark.seeds) > 1 for value in mark.seeds]
    plot(seeds, "seeds", marker=".", markersize=5.5, markeredgewidth=0, color=colour, alpha=0.8, transform=beside)
    published = [(place, mark.published) for place, mark in found if mark.published is not None]
    plot(published, "published", marker="x", markersize=5, color=colour)


def dodge(place: int, count: int, width: float) -> float:
    """How far to move one of ``count`` series aside, so that together they span ``width``."""
    return width * ((place + 0.5) / count - 0.5)


def labelled_styles(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The styles of series that the legend names. The series without a name stays out of it."""
    styles = series_styles(list(names))
    return {name: style | ({"label": legend_label(name)} if name else {}) for name, style in styles.items()}


def draw_curves(
    axes: Axes, places: Sequence[float], curves: Mapping[str, Sequence[Mark | None]], width: float = 0.3
) -> None:
    """A line for each series, side by side within ``width`` of each place."""
    for number, (name, style) in enumerate(labelled_styles(curves).items()):
        draw_marks(axes, np.add(places, dodge(number, len(curves), width)), curves[name], style, joined=True)


def grid_shape(count: int, most_columns: int) -> tuple[int, int]:
    """The fewest rows that hold ``count`` panels, and the fewest columns that fill them."""
    rows = math.ceil(count / most_columns)
    return rows, math.ceil(count / rows)


def small_multiples(figure: Figure | SubFigure, titles: Sequence[str], columns: int, x: str, y: str) -> list[Axes]:
    """A titled panel for each, all on the same scales, with the axes named at the left and at the bottom."""
    rows = math.ceil(len(titles) / columns)
    panels = list(figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).flat)
    for place, (axes, title) in enumerate(zip(panels, titles)):
        axes.set_title(wrapped(title, 28), fontsize=9)
        axes.set_ylabel("" if place % columns else y)
        if place + columns >= len(titles):
            axes.set_xlabel(x)
            axes.tick_params(labelbottom=True)
    for axes in panels[len(titles) :]:
        axes.remove()
    return panels[: len(titles)]


@dataclass(frozen=True)
class Dots:
    """One panel of a dot plot."""

    title: str
    axis: str
    """What is measured, with its unit."""
    marks: Mapping[tuple[str, str], Mark | None]
    """By row and series."""
    references: Mapping[str, Mark | None] = field(default_factory=dict)
    """Baselines, in grey below the other rows. They do not widen the axis: one beyond it is given as a number."""
    scale: str = ""
    """Panels that name the same scale have the same limits."""


def _sorted_rows(panels: Sequence[Dots]) -> list[str]:
    """From the highest mean to the lowest. Rows without any mark come last."""
    values: dict[str, list[float]] = {}
    for (row, _), mark in (entry for panel in panels for entry in panel.marks.items()):
        values.setdefault(row, []).extend([mark.value] if mark else [])
    return sorted(values, key=lambda row: -fmean(values[row] or [-math.inf]))


def _limits(panels: Iterable[Dots], including: Sequence[float]) -> tuple[float, float]:
    values = [value for panel in panels for mark in panel.marks.values() if mark for value in mark.extent()]
    low, high = min([*values, *including], default=0), max([*values, *including], default=0)
    margin = 0.05 * (high - low) or 1
    return low - margin, high + margin


def _draw_references(axes: Axes, marks: Sequence[Mark | None], first: int) -> None:
    low, high = axes.get_xlim()
    axes.axhspan(first - 0.5, first + len(marks) - 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    inside = [mark if mark and low <= mark.value <= high else None for mark in marks]
    draw_marks(axes, range(first, first + len(marks)), inside, {"color": GREY, "marker": "D"}, sideways=True)
    for place, (mark, shown) in enumerate(zip(marks, inside), first):
        if mark and not shown:
            below = mark.value < low
            text, side = (f" ← {mark.value:.1f}", "left") if below else (f"{mark.value:.1f} → ", "right")
            axes.text(low if below else high, place, text, ha=side, va="center", fontsize=8, color="#555555")


@contextmanager
def dot_plot(
    panels: Sequence[Dots], columns: int, sort: bool = False, including: Sequence[float] = (), zero: bool = False
) -> Iterator[Figure]:
    """Panels with the same labelled rows. Each axis reaches the values of ``including``; ``zero`` marks 0."""
    keys = [key for panel in panels for key in panel.marks]
    rows = _sorted_rows(panels) if sort else list(dict.fromkeys(row for row, _ in keys))
    styles = labelled_styles(dict.fromkeys(series for _, series in keys))
    references = list(dict.fromkeys(name for panel in panels for name in panel.references))
    labels = [
        wrapped(name if len(name) <= 100 else f"{name[:49]}…{name[-50:]}", _LABEL_WIDTH)
        for name in (*rows, *references)
    ]
    lines = [label.split("\n") for label in labels]
    row_inches = max(0.1 + 0.13 * len(styles), 0.05 + 0.15 * max(map(len, lines)))
    label_inches = 0.4 + 0.075 * max(len(line) for label in lines for line in label)
    tiers, panel_inches = math.ceil(len(panels) / columns), max(2.2, 4.6 / columns)
    height = tiers * (1.1 + row_inches * len(labels)) + 0.4 * (len(styles) > 1)
    with new_figure(label_inches + panel_inches * columns, height) as figure:
        for place, panel in enumerate(panels):
            axes = figure.add_subplot(tiers, columns, place + 1, xlabel=wrapped(panel.axis, int(12 * panel_inches)))
            axes.set_title(wrapped(panel.title, int(11 * panel_inches)), fontsize=10)
            axes.set_xlim(_limits((each for each in panels if each.scale == panel.scale), [*including, *[0] * zero]))
            axes.set_ylim(len(labels) - 0.4, -0.6)
            axes.set_yticks(range(len(labels)), labels, fontsize=9)
            axes.tick_params(axis="y", labelleft=place % columns == 0, length=0)
            ticks_an_inch = 2.2 if np.ptp(axes.get_xlim()) > 0.2 else 1.3  # small numbers have long labels
            axes.xaxis.set_major_locator(MaxNLocator(int(ticks_an_inch * panel_inches), steps=[1, 2, 5, 10]))
            own = [series for series in styles if any(series == each for _, each in panel.marks)]
            for number, series in enumerate(own):
                places = np.arange(len(rows)) + dodge(number, len(own), 0.8 * len(own) / len(styles))
                marks = [panel.marks.get((row, series)) for row in rows]
                draw_marks(axes, places, marks, styles[series], sideways=True)
            for stripe in range(1, len(rows), 2) if len(styles) > 2 and not references else ():
                axes.axhspan(stripe - 0.5, stripe + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
            if references:
                _draw_references(axes, [panel.references.get(name) for name in references], len(rows))
            if zero:
                axes.axvline(0, color="black", linewidth=0.8, zorder=1)
        yield figure
