"""A study's figures. A few models share a panel and differ in colour; more get a row or a panel each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from treeprobe.tasks.classification.study.jobs import Trained
from treeprobe.tasks.classification.study.plan import Condition
from treeprobe.tasks.classification.study.results import Column, Results
from treeprobe.tasks.classification.study.tables import stage
from treeprobe.tasks.classification.study.uncertainty import Estimate
from treeprobe.tasks.reporting import charts
from treeprobe.tasks.reporting.charts import MOST_SERIES, Dots, Mark, explain_marks
from treeprobe.tasks.reporting.figures import new_figure, reference_styles, wrapped
from treeprobe.tasks.reporting.pages import Picture

_MAJORITY = "majority"
_SEEN = "Sentences seen (thousands)"


def percent_mark(found: Estimate | None, published: float | None = None) -> Mark | None:
    if found is None:
        return None
    low, high, paper = (None if each is None else 100 * each for each in (found.low, found.high, published))
    return Mark(100 * found.value, low, high, [100 * each for each in found.by_seed], paper)


def _mark(results: Results, condition: Condition, column: Column, measure: str) -> Mark | None:
    paper = results.published(condition, *column) if measure == "accuracy" else None
    return percent_mark(results.estimate(condition, *column, measure), paper)


def _baselines(results: Results, training: str, column: Column, measure: str) -> dict[str, Mark | None]:
    found = {name: _mark(results, Condition(training, name), column, measure) for name in results.study.baselines}
    return {_MAJORITY: Mark(100 * results.majority(*column, measure)), **found}


def _dot_plot(
    results: Results, training: str, name: str, caption: str, titles: Mapping[Column, str], ceiling: bool
) -> Picture:
    """A panel for each measure and column, with a row for each model."""
    sizes, models = results.study.sizes[:2], list(results.study.models())
    stages = {size: stage(size) if len(sizes) > 1 else "" for size in sizes}
    many = len(models) > MOST_SERIES
    panels = [
        Dots(
            title,
            f"{results.measures[measure]} (%)",
            {
                (model, stages[size]): _mark(results, Condition(training, model, size), column, measure)
                for model, size in product(models, sizes)
            },
            _baselines(results, training, column, measure),
            scale=repr(column) * many,  # telling many models apart takes a panel's whole width
        )
        for measure, (column, title) in product(results.measures, titles.items())
    ]
    columns = len(panels) if len(titles) == 1 else charts.grid_shape(len(titles), 5)[1]
    baselines = [mark.value for panel in panels for mark in panel.references.values() if mark]
    including = [100.0] if ceiling else [] if many else baselines
    caption += " The models are sorted by their mean over the panels." * many
    caption += explain_marks(mark for panel in panels for mark in (*panel.marks.values(), *panel.references.values()))
    with charts.dot_plot(panels, columns, sort=many, including=including) as figure:
        caption += " Baselines are in grey"
        caption += ", and an arrow gives one that lies beyond the axis." if any(a.texts for a in figure.axes) else "."
        return Picture.of(figure, name, caption + " The panels' scales differ." * (many and len(titles) > 1))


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

    With ``ceiling`` the axis shows how far the models are from 100%; without, it fits their scores, and if
    they are few the baselines too.
    """
    sizes, models = results.study.sizes[:2], list(results.study.models())
    caption = f"{subject}, trained on {training}."
    if not counting or len(models) > MOST_SERIES:
        titles = {column: results.column_name(*column) for column in columns} if counting else columns
        return _dot_plot(results, training, name, caption, titles, ceiling)

    places, drawn, levels = range(len(columns)), list[Mark | None](), list[float]()
    with new_figure(max(7.2, 5.4 * len(sizes)), 7.0) as figure:
        panels = figure.subplots(len(results.measures), len(sizes), sharex=True, sharey=True, squeeze=False)
        for axes, (measure, size) in zip(panels.flat, product(results.measures, sizes)):
            curves = {
                model: [_mark(results, Condition(training, model, size), column, measure) for column in columns]
                for model in models
            }
            charts.draw_curves(axes, places, curves, 0.5)
            drawn += [mark for curve in curves.values() for mark in curve]
            baselines = [_baselines(results, training, column, measure) for column in columns]
            for baseline, style in reference_styles(list(baselines[0])).items():
                values = [mark.value if (mark := each[baseline]) else np.nan for each in baselines]
                axes.plot(places, values, **style)
                levels += values
            axes.set_xticks(places, list(columns.values()))
            axes.set(xlabel=counting, ylabel=f"{results.measures[measure]} (%)")
            axes.label_outer()
        for axes, size in zip(panels[0], sizes):
            axes.set_title(stage(size).capitalize() if len(sizes) > 1 else "")
        caption += explain_marks(drawn)
        if ceiling:
            # A baseline can be nearly always wrong, and a few items give a wide interval. Both would squeeze the rest.
            marks = [mark for mark in drawn if mark]
            floor = min([50, *(value for mark in marks for value in replace(mark, low=None).extent())]) - 5
            panels[0, 0].set_ylim(floor, 101.5)
            lows = {"bars": [min(mark.extent()) for mark in marks], "baselines": levels}
            if cut := [what for what, values in lows.items() if any(value < floor for value in values)]:
                caption += f" Some {' and '.join(cut)} go below the axis."
        return Picture.of(figure, name, caption)


def augmentation_plot(results: Results, training: str, name: str) -> Picture | None:
    """A column of panels for each test, and a row for each measure or, if they are many, for each model."""
    sizes, models, columns = sorted(results.study.sizes), list(results.study.models()), results.hard_columns()
    if len(sizes) < 3:
        return None
    measures, many = results.measures, len(models) > MOST_SERIES
    if many:
        rows = {f"{wrapped(m, 20)}\nScore (%)": {title: (m, key) for key, title in measures.items()} for m in models}
    else:
        rows = {f"{title} (%)": {m: (m, key) for m in models} for key, title in measures.items()}
    places, drawn = np.log10([sizes[1] / 4, *sizes[1:]]).tolist(), list[Mark | None]()
    with new_figure(max(6.4, 3.4 * len(columns)), 1.4 + (1.5 if many else 2.6) * len(rows)) as figure:
        panels = figure.subplots(len(rows), len(columns), sharex=True, sharey=True, squeeze=False)
        for axes, (row, column) in zip(panels.flat, product(rows, columns)):
            curves = {
                series: [percent_mark(results.estimate(Condition(training, m, size), *column, key)) for size in sizes]
                for series, (m, key) in rows[row].items()
            }
            charts.draw_curves(axes, places, curves, 0.75 * min(np.diff(places)))
            drawn += [mark for curve in curves.values() for mark in curve]
            levels = {
                f"{_MAJORITY} ({measures[key].lower()})" if many else _MAJORITY: key for _, key in rows[row].values()
            }
            for level, style in reference_styles(list(levels)).items():
                axes.axhline(100 * results.majority(*column, levels[level]), **style)
            axes.set_xticks(places, [f"{size:,}" for size in sizes], rotation=45, fontsize=9)
            axes.set(xlabel="Generated sentences", ylabel=row)
            axes.label_outer()
        for axes, column in zip(panels[0], columns):
            axes.set_title(wrapped(results.column_name(*column), 26))
        caption = f"Scores after training on {training} and then on this many generated sentences (log scale)."
        return Picture.of(figure, name, caption + explain_marks(drawn))


def _draw_histories(axes: Axes, runs: Sequence[Trained], key: str, style: Mapping[str, Any]) -> None:
    for run in runs:
        history: Any = run["history"]
        x = [check["sentences_seen"] / 1000 for check in history]
        y = [check[key] * (100 if key == "valid_accuracy" else 1) for check in history]
        kept = -1 if run["best_check"] is None else run["best_check"]
        axes.plot(x, y, linewidth=1, markersize=4.5, alpha=0.8, markevery=[kept], **style)


def learning_plot(results: Results, training: str, name: str) -> Picture:
    runs = {model: results.runs(Condition(training, model)) for model in results.study.models()}
    keys = {"train_loss": "Training loss (nats)"}
    if results.study.training[training].valid:
        keys |= {"valid_loss": "Validation loss (nats)", "valid_accuracy": "Validation accuracy (%)"}
    each = " with a line for each seed" * (len(results.study.seeds) > 1)
    caption = f"The course of training on {training}{each and ','}{each}. A marker shows the weights that were kept."
    if len(runs) <= MOST_SERIES:
        with new_figure(max(6.4, 3.5 * len(keys)), 3.8) as figure:
            for axes, (key, title) in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys.items()):
                axes.set(xlabel=_SEEN, ylabel=title)
                for model, style in charts.labelled_styles(runs).items():
                    _draw_histories(axes, runs[model], key, style)
            return Picture.of(figure, name, caption)

    units = {unit: own for end, unit in (("loss", "Loss (nats)"), ("accuracy", "Accuracy (%)"))
             if (own := [key for key in keys if key.endswith(end)])}  # fmt: skip
    (rows, columns), styles = charts.grid_shape(len(runs), 5), charts.labelled_styles(keys.values())
    with new_figure(0.6 + 2.2 * columns, 0.5 + len(units) * (0.5 + 1.5 * rows)) as figure:
        for part, (unit, own) in zip(figure.subfigures(len(units), squeeze=False).flat, units.items()):
            for axes, model in zip(charts.small_multiples(part, list(runs), columns, _SEEN, unit), runs):
                for key in own:
                    _draw_histories(axes, runs[model], key, styles[keys[key]])
        return Picture.of(figure, name, caption)
