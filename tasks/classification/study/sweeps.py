"""Accuracy against the value of one setting, such as a transformer's layer."""

from collections.abc import Iterator, Mapping

from treeprobe.graphs.errors import printable
from treeprobe.tasks.classification.study.grid import short_name
from treeprobe.tasks.classification.study.plan import Condition, best_candidate
from treeprobe.tasks.classification.study.plots import percent_mark
from treeprobe.tasks.classification.study.results import Results
from treeprobe.tasks.reporting import charts
from treeprobe.tasks.reporting.charts import MOST_SERIES, Mark
from treeprobe.tasks.reporting.figures import new_figure, reference_styles, wrapped
from treeprobe.tasks.reporting.pages import Picture

_Curve = Mapping[str, Mark | None]
"""The score at each value of the setting."""


def _plot(
    curves: Mapping[str, _Curve], levels: Mapping[str, float], setting: str, axis: str, name: str, caption: str
) -> Picture:
    values = list(dict.fromkeys(value for curve in curves.values() for value in curve))
    marks = {series: [curve.get(value) for value in values] for series, curve in curves.items()}
    panels = {series: {"": marks[series]} for series in marks} if len(marks) > MOST_SERIES else {"": marks}
    rows, columns = charts.grid_shape(len(panels), 3)
    step = 1 + len(values) * columns // 26
    with new_figure(max(7.2, 3.4 * columns), max(4.6, 2.2 * rows)) as figure:
        x = printable(short_name(setting)).replace("_", " ").capitalize()
        for axes, shown in zip(charts.small_multiples(figure, list(panels), columns, x, axis), panels.values()):
            charts.draw_curves(axes, range(len(values)), shown, 0.5)
            axes.set_xticks(range(0, len(values), step), [wrapped(value, 12) for value in values[::step]])
            for baseline, style in reference_styles(list(levels)).items():
                axes.axhline(levels[baseline], **style)
        return Picture.of(figure, name, caption + charts.explain_marks(m for own in marks.values() for m in own))


def reported_plots(results: Results, training: str, suffix: str) -> Iterator[Picture]:
    """For each test, the accuracy at each value of ``report_each``."""
    study = results.study
    for number, test in enumerate(results.tests if study.report_each else (), 1):
        curves = {
            name: {
                value: percent_mark(results.estimate(Condition(training, model.name), test, "all"))
                for value, model in models.items()
            }
            for name, models in study.series.items()
        }
        baselines = {name: results.estimate(Condition(training, name), test, "all") for name in study.baselines}
        levels = {name: 100 * found.value for name, found in baselines.items() if found}
        caption = f"Accuracy on {test} by {study.report_each}, trained on {training}."
        caption += f" Always giving the commonest answer scores {results.majority(test, 'all'):.1%}."
        yield _plot(curves, levels, str(study.report_each), "Accuracy (%)", f"sweep-{number}{suffix}", caption)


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
            facts = results.read(results.files("valid", training))
            for layer in sorted(set(layers), key=layers.index):
                rivals = [seeds for each, seeds in zip(layers, done) if each == layer]
                best = best_candidate(results.study.choose_by, [[job.result for job in seeds] for seeds in rivals])
                answers = list(map(results.read_answers, rivals[best]))
                curve[str(layer)] = percent_mark(facts.estimate(answers, "all", "accuracy"))
    if curves:
        caption = f"Accuracy on the validation items of {training}, for each layer's best candidate."
        yield _plot(curves, {}, "layer", "Validation accuracy (%)", f"layers{suffix}", caption)
