"""Test suites as a report: accuracies, and each suite's surprisals region by region."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from treeprobe.tasks.probing.formulas import Reference
from treeprobe.tasks.probing.inference import ALPHA
from treeprobe.tasks.probing.suite_scores import SG_SUITES, Accuracy, ScoredSuite, SuiteResult, Summary
from treeprobe.tasks.probing.suites import Suite
from treeprobe.tasks.reporting.charts import Mark, dodge, draw_marks, labelled_styles
from treeprobe.tasks.reporting.figures import new_figure, wrapped
from treeprobe.tasks.reporting.pages import Block, Entry, Grid, Heading, Paragraph, Picture
from treeprobe.tasks.reporting.tables import percent

_MOST_MODELS, _MOST_CONDITIONS, _MOST_REGIONS = 8, 16, 30

Rows = list[list[str | Entry]]


def accuracy_entry(found: Accuracy) -> Entry:
    return Entry(percent(found["accuracy"]), f"{percent(found['low'])} to {percent(found['high'])}")


def suite_rows(results: Mapping[str, Sequence[SuiteResult]]) -> Rows:
    """A row for each prediction: its suite, circuit and number of items, and each model's accuracy."""
    rows: Rows = []
    for models in zip(*results.values()):
        first = models[0]
        for place in range(len(first["predictions"])):
            title = f"{first['suite']}, prediction {place + 1}" if place else first["suite"]
            circuit = "" if place else first["circuit"] or ""
            accuracies = (accuracy_entry(each["predictions"][place]) for each in models)
            rows.append([title, circuit, f"{first['items']:,}", *accuracies])
    return rows


def circuit_rows(summaries: Mapping[str, Summary]) -> Rows:
    """A row for each circuit and for the SG score: its number of suites, and each model's accuracy."""
    means = [
        each["circuits"] | ({"SG score": each["sg_score"]} if each["sg_score"] else {}) for each in summaries.values()
    ]
    return [
        [name, str(first["suites"]), *(accuracy_entry(each[name]) for each in means)]
        for name, first in means[0].items()
    ]


def _region_mark(scored: ScoredSuite, region: int, condition: str) -> Mark | None:
    filled = [bool(item[condition].get(region)) for item in scored.suite.items.values()]
    values = scored.values(Reference(region, condition))[filled]
    if len(values) < 2:
        return Mark(values[0]) if len(values) else None
    mean, margin = values.mean(), stats.t.isf(ALPHA / 2, len(values) - 1) * values.std(ddof=1) / len(values) ** 0.5
    return None if np.isnan(mean) else Mark(mean, mean - margin, mean + margin)


def _draw_regions(axes: Axes, scored: ScoredSuite, regions: Sequence[int]) -> None:
    suite = scored.suite
    styles = labelled_styles(suite.conditions[:_MOST_CONDITIONS])
    for place, (condition, style) in enumerate(styles.items()):
        marks = {at: mark for at, region in enumerate(regions) if (mark := _region_mark(scored, region, condition))}
        draw_marks(axes, np.add(list(marks), dodge(place, len(styles), 0.4)), list(marks.values()), style, joined=True)
    predicted = {reference.region for formula in suite.predictions for reference in formula.references}
    for column in (column for column, region in enumerate(regions) if region in predicted):
        axes.axvspan(column - 0.5, column + 0.5, color="#f0f0f0", linewidth=0, zorder=0)
    axes.set(xlim=(-0.5, len(regions) - 0.5), ylim=(0, None), ylabel="Surprisal (bits)")
    axes.grid(False, axis="x")


def _region_label(suite: Suite, region: int) -> str:
    """Its number and name, over its text in the first item."""
    example = next((text for regions in next(iter(suite.items.values())).values() if (text := regions.get(region))), "")
    shortened = example if len(example) <= 36 else f"{example[:35]}…"
    name = wrapped(f"{region} {suite.region_names.get(region, '')[:26]}", 14)
    return f"{name}\n{wrapped(f'“{shortened}”', 14)}" if example else name


def region_plot(scored: Mapping[str, ScoredSuite], name: str) -> Picture:
    """One suite, with a panel for each model and a line for each condition."""
    suite, models = next(iter(scored.values())).suite, list(scored)[:_MOST_MODELS]
    numbers = sorted({region for *_, regions in suite.sentences() for region, text in regions.items() if text})
    regions = numbers[:_MOST_REGIONS]
    with new_figure(max(6.5, 1 + 1.05 * len(regions)), 1.5 + 2.2 * len(models)) as figure:
        panels = figure.subplots(len(models), sharex=True, squeeze=False)[:, 0]
        for axes, model in zip(panels, models):
            _draw_regions(axes, scored[model], regions)
            axes.set_title(wrapped(f"{suite.name[:60]}: {model[-140:]}", 70))
        panels[-1].set_xticks(range(len(regions)), [_region_label(suite, region) for region in regions], fontsize=8)
        panels[-1].set_xlabel("Region")
        caption = (
            "Each region's mean surprisal over the items in which it has text, with its 95% interval. The predictions "
            "name the shaded regions, and the quoted text is the first item's."
        )
        if len(models) < len(scored) or len(regions) < len(numbers) or len(suite.conditions) > _MOST_CONDITIONS:
            caption += " What does not fit here is in tables/regions.csv."
        return Picture.of(figure, name, caption)


def accuracy_blocks(results: Mapping[str, Sequence[SuiteResult]], summaries: Mapping[str, Summary]) -> Iterator[Block]:
    yield Paragraph(
        "A test suite is a set of items, each of which is a sentence in several versions, called conditions. A "
        "sentence is cut into regions. A region's surprisal is its negative log-probability in bits, so a higher value "
        "means that the model expected it less. A prediction compares surprisals within an item, and a model's "
        "accuracy is the share of the items for which the prediction holds."
    )
    yield Heading("Accuracy")
    header, rows = ["suite", "circuit", "items", *results], suite_rows(results)
    if circuits := circuit_rows(summaries):
        caption = (
            "A circuit is a group of suites on one kind of phenomenon. This is the mean accuracy of its suites on "
            "their first predictions, in percent, with its 95% interval."
        )
        if any(each["sg_score"] for each in summaries.values()):
            caption += f" The SG score is that mean over the {len(SG_SUITES)} suites that Hu et al. (2020) counted."
        yield Grid("circuits", caption, ("circuit", "suites", *summaries), circuits)
    else:
        header, rows = [header[0], *header[2:]], [[row[0], *row[2:]] for row in rows]
    caption = "The accuracy on each prediction, in percent, with its 95% Wilson interval."
    yield Grid("suites", caption, header, rows, text_columns=header.index("items"))


def region_blocks(scored: Mapping[str, Sequence[ScoredSuite]]) -> Iterator[Block]:
    yield Heading("Region by region")
    yield Paragraph("In a prediction, (N;%NAME%) stands for the surprisal of region N in the condition NAME.")
    for number, models in enumerate(zip(*scored.values()), 1):
        suite = models[0].suite
        yield Heading(suite.name, 3)
        yield from (Paragraph(each.text, lead=f"Prediction {n}:") for n, each in enumerate(suite.predictions, 1))
        yield region_plot(dict(zip(scored, models)), f"{number:02}-{re.sub(r'[^A-Za-z0-9_]+', '-', suite.name)[:80]}")
