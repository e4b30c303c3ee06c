"""A study's figures."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from treeprobe.graphs.errors import printable
from treeprobe.tasks.classification.study.plan import Condition
from treeprobe.tasks.classification.study.results import Column, Results
from treeprobe.tasks.classification.study.tables import stage
from treeprobe.tasks.classification.study.uncertainty import Estimate
from treeprobe.tasks.reporting.figures import new_figure, series_styles, wrapped
from treeprobe.tasks.reporting.pages import Picture

_GREY = "#777777"


def _styles(results: Results) -> dict[str, dict[str, Any]]:
    styles = series_styles(list(results.study.models()))
    # matplotlib hides a label that starts with _.
    return {name: {**style, "label": f" {printable(name)}", "markersize": 4.5} for name, style in styles.items()}


def _percents(values: Sequence[float | None]) -> Any:
    return 100 * np.array(values, float)


def _read(estimates: Sequence[Estimate | None], key: str = "value") -> Any:
    return _percents([None if each is None else getattr(each, key) for each in estimates])


def _series(axes: Axes, x: Any, estimates: Sequence[Estimate | None], **style: Any) -> None:
    value, low, high = (_read(estimates, key) for key in ("value", "low", "high"))
    axes.plot(x, value, **{"linewidth": 1.3, **style})
    if style.get("marker"):
        axes.vlines(x, low, high, color=style["color"], linewidth=1, alpha=0.6)


def _measure_panels(figure: Figure, results: Results, count: int) -> Any:
    """A row of panels for each measure."""
    panels = figure.subplots(len(results.measures), count, sharex=True, sharey=True, squeeze=False)
    for row, title in zip(panels, results.measures.values()):
        row[0].set_ylabel(f"{title} (%)")
    return panels


def _panel(axes: Axes, results: Results, trained: Condition, measure: str, columns: list[Column], joined: bool) -> None:
    """Every model as trained for ``trained``, with the columns along x: ``joined`` by lines if they are counts."""
    x, styles = np.arange(len(columns)), _styles(results)
    levels = {"majority": _percents([results.majority(*column, measure) for column in columns])}
    for name in results.study.baselines:
        levels[name] = _read([results.estimate(Condition(trained.training, name), *each, measure) for each in columns])
    for (name, values), line in zip(levels.items(), cycle(("--", "-.", ":", "-"))):
        if joined:
            axes.plot(x, values, line, color=_GREY, label=name)
        else:
            axes.hlines(values, x - 0.42, x + 0.42, _GREY, line, label=name)  # type: ignore[arg-type]
    for place, (model, style) in enumerate(styles.items()):
        condition = trained._replace(model=model)
        shifted = x + (0.3 if joined else 0.8) * ((place + 0.5) / len(styles) - 0.5)
        found = [results.estimate(condition, *column, measure) for column in columns]
        _series(axes, shifted, found, linestyle="-" if joined else "", **style)
        if measure == "accuracy" and any(paper := [results.published(condition, *column) for column in columns]):
            axes.plot(shifted, _percents(paper), "x", color=style["color"])
            axes.plot([], [], "x", color="black", label="published")


def groups_plot(
    results: Results,
    training: str,
    name: str,
    subject: str,
    columns: Mapping[Column, str],
    counting: str = "",
    ceiling: bool = True,
) -> Picture:
    """Each model's scores on the columns, each of which has a label. ``counting`` says what the labels count.

    With ``ceiling`` the axis shows how far the models are from 100%; without, it fits all that is drawn.
    """
    sizes = results.study.sizes[:2]
    with new_figure(max(7.2, 4.8 * len(sizes)), 7.0) as figure:
        panels = _measure_panels(figure, results, len(sizes))
        for row, measure in zip(panels, results.measures):
            for axes, size in zip(row, sizes):
                _panel(axes, results, Condition(training, "", size), measure, list(columns), bool(counting))
                axes.set_xticks(range(len(columns)), list(columns.values()), fontsize=10 if counting else 8)
        # A baseline can be nearly always wrong, and would squeeze the models together.
        marked = [line for axes in panels.flat for line in axes.lines if line.get_marker() != "None"]
        scores = [y for line in marked for y in np.ravel(line.get_ydata()) if np.isfinite(y)]
        if ceiling:
            panels[0, 0].set_ylim(min([50, *scores]) - 5, 101.5)
        for top, bottom, size in zip(*panels, sizes):
            top.set_title(stage(size).capitalize() if len(sizes) > 1 else "")
            bottom.set_xlabel(counting)
        bars = "Bars are 95% intervals" + ("; a bar or a baseline can go below the axis." if ceiling else ".")
        return Picture.of(figure, name, f"{subject}, trained on {training}. {bars}")


def augmentation_plot(results: Results, training: str, name: str) -> Picture | None:
    sizes, styles, columns = sorted(results.study.sizes), _styles(results), results.hard_columns()
    if len(sizes) < 3:
        return None
    x = np.log10([sizes[1] / 4, *sizes[1:]])
    with new_figure(max(6.4, 3.2 * len(columns)), 6.2) as figure:
        panels = _measure_panels(figure, results, len(columns))
        for row, measure in zip(panels, results.measures):
            for axes, column in zip(row, columns):
                for place, (model, style) in enumerate(styles.items()):
                    found = [results.estimate(Condition(training, model, size), *column, measure) for size in sizes]
                    _series(axes, x + 0.2 * ((place + 0.5) / len(styles) - 0.5), found, **style)
                majority = results.majority(*column, measure)
                axes.axhline(100 * majority, color=_GREY, linestyle="--", linewidth=1, label="majority")
                axes.set_xticks(x, [f"{size:,}" for size in sizes], rotation=45, fontsize=9)
        for top, bottom, column in zip(*panels, columns):
            top.set_title(wrapped(results.column_name(*column), 26))
            bottom.set_xlabel("Generated sentences")
        caption = f"Accuracy against the size of the augmentation set (log scale), after training on {training}."
        return Picture.of(figure, name, caption)


def learning_plot(results: Results, training: str, name: str) -> Picture:
    keys = {"train_loss": "Training loss"}
    if results.study.training[training].valid:
        keys |= {"valid_loss": "Validation loss", "valid_accuracy": "Validation accuracy (%)"}
    with new_figure(max(6.4, 3.5 * len(keys)), 3.8) as figure:
        for axes, (key, title) in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys.items()):
            axes.set(xlabel="Sentences seen (thousands)", ylabel=title)
            for model, style in _styles(results).items():
                for run in results.runs(Condition(training, model)):
                    history, kept = run["history"], run["best_check"]
                    x = [check["sentences_seen"] / 1000 for check in history]
                    y = [check[key] * (100 if key == "valid_accuracy" else 1) for check in history]
                    axes.plot(x, y, linewidth=1, alpha=0.8, markevery=[-1 if kept is None else kept], **style)
        caption = f"Training on {training}: a line for each seed, marked where its weights were kept."
        return Picture.of(figure, name, caption)
