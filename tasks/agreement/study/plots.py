"""A study's figures."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from treeprobe.graphs.errors import printable
from treeprobe.tasks.agreement.metrics import ATTRACTOR_GROUPS
from treeprobe.tasks.agreement.study.config import BASELINES
from treeprobe.tasks.agreement.study.plan import Condition
from treeprobe.tasks.agreement.study.published import published
from treeprobe.tasks.agreement.study.results import MEASURES, Results, column_name
from treeprobe.tasks.agreement.study.tables import stage
from treeprobe.tasks.agreement.study.uncertainty import Estimate
from treeprobe.tasks.figures import new_figure, series_styles
from treeprobe.tasks.studies.pages import Picture

_BASELINE_LINES = dict(zip(BASELINES, ("-.", ":")))


def _label(text: str, width: int = 40) -> str:
    return textwrap.fill(printable(text), width)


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


def _finish(figure: Figure, name: str, caption: str) -> Picture:
    handles = {label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels())}
    if handles:
        figure.legend(list(handles.values()), list(handles), loc="outside lower center", ncols=min(4, len(handles)))
    return Picture.of(figure, name, caption)


def _groups_plot(results: Results, training: str, columns: list[tuple[str, str]], name: str, joined: bool) -> Picture:
    """A panel for each measure and stage, with the columns along x: ``joined`` by lines if they are counts."""
    sizes, styles, x = results.study.sizes[:2], _styles(results), np.arange(len(columns), dtype=float)
    ticks = [ATTRACTOR_GROUPS[group] if joined else _label(column_name(test, group), 14) for test, group in columns]
    with new_figure(max(6.4, 4.8 * len(sizes)), 6.8 + len(styles) / 20) as figure:
        panels = figure.subplots(2, len(sizes), sharex=True, sharey=True, squeeze=False)
        for row, (measure, title) in zip(panels, MEASURES.items()):
            row[0].set_ylabel(f"{title} (%)")
            for axes, size in zip(row, sizes):
                grey: dict[str, Any] = {"color": "#777777"} | ({} if joined else {"markersize": 5})
                majority = [
                    results.tests[test].majority(group) if measure == "accuracy" else 0.5 for test, group in columns
                ]
                if joined:
                    axes.plot(x, _percents(majority), linestyle="--", label="majority", **grey)
                else:
                    axes.hlines(_percents(majority), x - 0.42, x + 0.42, "#777777", "--", label="majority")
                for baseline, line in _BASELINE_LINES.items():
                    found = [results.estimate(Condition(training, baseline), *column, measure) for column in columns]
                    values = _read(found)
                    if joined:
                        axes.plot(x, values, linestyle=line, label=baseline, **grey)
                    else:
                        axes.hlines(values, x - 0.42, x + 0.42, "#777777", line, label=baseline)
                for place, (model, style) in enumerate(styles.items()):
                    shifted = x + (0.3 if joined else 0.8) * ((place + 0.5) / len(styles) - 0.5)
                    found = [results.estimate(Condition(training, model, size), *column, measure) for column in columns]
                    _series(axes, shifted, found, linestyle="-" if joined else "", **style)
                    paper = [published(results.study, model, size, *column) for column in columns]
                    if measure == "accuracy" and any(paper):
                        axes.plot(shifted, _percents(paper), "x", color=style["color"])
                        axes.plot([], [], "x", color="black", label="published")
                axes.set_xticks(x, ticks, fontsize=10 if joined else 8)
                # The nearest noun is nearly always wrong with attractors, and would squeeze the models together.
                scores = [y for line in axes.lines if line.get_marker() != "None" for y in np.ravel(line.get_ydata())]
                floor = min([45, *(y - 5 for y in scores if np.isfinite(y))])
                axes.set_ylim(min(floor, axes.get_ylim()[0]) if axes is not panels[0, 0] else floor, 101.5)
        for axes, size in zip(panels[0], sizes):
            axes.set_title(stage(size).capitalize())
        for axes in panels[1] if joined else ():
            axes.set_xlabel("Attractors between subject and verb")
        subject = f"By attractor count on {columns[0][0]}" if joined else "On the hard items of each test"
        caption = f"{subject}, trained on {training}. Bars are 95% intervals; a baseline can lie below the axis."
        return _finish(figure, name, caption)


def accuracy_plots(results: Results, training: str, suffix: str) -> Iterator[Picture]:
    for number, test in enumerate(results.tests, 1):
        counts = [(name, group) for name, group in results.columns() if name == test and group.isdigit()]
        if len(counts) > 2:
            yield _groups_plot(results, training, counts, f"attractors-{number}{suffix}", joined=True)
    if columns := list(results.hard_columns()):
        yield _groups_plot(results, training, columns, f"tests{suffix}", joined=False)


def augmentation_plot(results: Results, training: str, name: str) -> Picture | None:
    sizes, styles, columns = sorted(results.study.sizes), _styles(results), list(results.hard_columns())
    if len(sizes) < 3 or not columns:
        return None
    x = np.log10([sizes[1] / 4, *sizes[1:]])
    with new_figure(max(6.4, 3.2 * len(columns)), 6.2) as figure:
        panels = figure.subplots(2, len(columns), sharex=True, sharey=True, squeeze=False)
        for row, (measure, title) in zip(panels, MEASURES.items()):
            row[0].set_ylabel(f"{title} (%)")
            for axes, column in zip(row, columns):
                for place, (model, style) in enumerate(styles.items()):
                    found = [results.estimate(Condition(training, model, size), *column, measure) for size in sizes]
                    _series(axes, x + 0.2 * ((place + 0.5) / len(styles) - 0.5), found, **style)
                majority = results.tests[column[0]].majority(column[1]) if measure == "accuracy" else 0.5
                axes.axhline(100 * majority, color="#777777", linestyle="--", linewidth=1, label="majority")
                axes.set_xticks(x, [f"{size:,}" for size in sizes], rotation=45, fontsize=9)
        for top, bottom, column in zip(*panels, columns):
            top.set_title(_label(column_name(*column), 26))
            bottom.set_xlabel("Generated sentences")
        caption = f"Accuracy against the size of the augmentation set (log scale), after training on {training}."
        return _finish(figure, name, caption)


def learning_plot(results: Results, training: str, name: str) -> Picture:
    keys = {"train_loss": "Training loss"}
    if results.study.training[training].valid:
        keys |= {"valid_loss": "Validation loss", "valid_accuracy": "Validation accuracy (%)"}
    with new_figure(max(6.4, 3.5 * len(keys)), 3.8) as figure:
        for axes, (key, title) in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys.items()):
            axes.set(xlabel="Sentences seen (thousands)", ylabel=title)
            for model, style in _styles(results).items():
                for seed in results.study.seeds:
                    if done := results.outcome.finished.get(results.plan.runs[Condition(training, model), seed]):
                        history, kept = done.result["history"], done.result["best_check"]
                        x = [check["sentences_seen"] / 1000 for check in history]
                        y = [check[key] * (100 if key == "valid_accuracy" else 1) for check in history]
                        axes.plot(x, y, linewidth=1, alpha=0.8, markevery=[-1 if kept is None else kept], **style)
        return _finish(
            figure, name, f"Training on {training}: a line for each seed, marked where its weights were kept."
        )
