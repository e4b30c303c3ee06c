"""Accuracy against the value of one setting, such as a transformer's layer."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from treeprobe.graphs.errors import printable
from treeprobe.tasks.classification.study.grid import short_name
from treeprobe.tasks.classification.study.plan import Condition, best_candidate
from treeprobe.tasks.classification.study.results import Results, TestSet
from treeprobe.tasks.classification.study.uncertainty import LEVEL, Values
from treeprobe.tasks.reporting.figures import new_figure, series_styles, wrapped
from treeprobe.tasks.reporting.pages import Picture

_MARKS = f"Large marks are means, with {LEVEL:.0%} intervals, and dots are single seeds."

_Curve = Mapping[str, Sequence[Values]]
"""For each value of the setting, each seed's answers."""


def _draw(axes: Axes, facts: TestSet, curves: Mapping[str, _Curve], setting: str) -> None:
    values = list(dict.fromkeys(value for curve in curves.values() for value in curve))
    for place, (name, style) in enumerate(series_styles(list(curves)).items()):
        shift, means = 0.4 * ((place + 0.5) / len(curves) - 0.5), []
        for value, answers in curves[name].items():
            x = values.index(value) + shift
            if found := facts.estimate(answers, "all", "accuracy"):
                means.append((x, 100 * found.value))
                seeds = [100 * facts.correct(each).mean() for each in answers]
                axes.plot(np.full(len(seeds), x + 0.012 * len(values)), seeds, ".", markersize=3, color=style["color"])
                if found.low is not None and found.high is not None:
                    axes.vlines(x, 100 * found.low, 100 * found.high, color=style["color"], linewidth=1, alpha=0.6)
        axes.plot(*zip(*means), linewidth=1.3, markersize=4.5, label=f" {printable(name)}", **style)
    step = 1 + len(values) // 26
    axes.set_xticks(range(0, len(values), step), [wrapped(value, 12) for value in values[::step]])
    axes.set_xlabel(printable(short_name(setting)).replace("_", " ").capitalize())


def reported_plots(results: Results, training: str, suffix: str) -> Iterator[Picture]:
    """For each test, the accuracy at each value of ``report_each``."""
    study = results.study
    for number, (test, facts) in enumerate(results.tests.items() if study.report_each else (), 1):
        curves = {
            name: {
                value: list(results.log_odds.get((Condition(training, model.name), test), {}).values())
                for value, model in models.items()
            }
            for name, models in study.series.items()
        }
        with new_figure(7.2, 4.6) as figure:
            axes = figure.subplots()
            _draw(axes, facts, curves, str(study.report_each))
            axes.set_ylabel("Accuracy (%)")
            for baseline, line in zip(study.baselines, cycle(("-.", ":", "--"))):
                if found := results.estimate(Condition(training, baseline), test, "all"):
                    axes.axhline(100 * found.value, color="#777777", linestyle=line, label=f" {printable(baseline)}")
            caption = f"Accuracy on {test} by {study.report_each}, trained on {training}. {_MARKS}"
            caption += f" Always giving the commonest answer scores {results.majority(test, 'all'):.1%}."
            yield Picture.of(figure, f"sweep-{number}{suffix}", caption)


def layer_search_plots(results: Results, training: str, suffix: str) -> Iterator[Picture]:
    """Where grids chose a layer, the validation accuracy of each layer's best candidate."""
    curves: dict[str, _Curve] = {}
    for condition, search in results.plan.searches.items():
        if condition.training != training or not results.chosen(condition):
            continue
        layers = [candidate.values.get("layer") for candidate in search.candidates]
        done = [[results.outcome.finished[step] for step in seeds] for seeds in search.validations]
        if len(set(layers)) > 1:
            curves[condition.model] = curve = {}
            for layer in sorted(set(layers), key=layers.index):
                rivals = [seeds for each, seeds in zip(layers, done) if each == layer]
                best = best_candidate(results.study.choose_by, [[job.result for job in seeds] for seeds in rivals])
                curve[str(layer)] = list(map(results.read_answers, rivals[best]))
    if curves:
        with new_figure(7.2, 4.6) as figure:
            axes = figure.subplots()
            _draw(axes, results.read(results.files("valid", training)), curves, "layer")
            axes.set_ylabel("Validation accuracy (%)")
            caption = f"Accuracy on the validation items of {training}, for each layer's best candidate. {_MARKS}"
            yield Picture.of(figure, f"layers{suffix}", caption)
