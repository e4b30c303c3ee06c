"""Contrasts as a report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from treeprobe.tasks.probing.contrasts import Analysis
from treeprobe.tasks.reporting.charts import MOST_SERIES, Dots, Mark, dot_plot, explain_marks, grid_shape
from treeprobe.tasks.reporting.pages import Block, Entry, Grid, Heading, Paragraph, Picture
from treeprobe.tasks.reporting.tables import p_value, percent

_MOST_PANELS, _MOST_ROWS = 24, 40
_SURPRISAL = "surprisal (bits)"
_ON_SURPRISAL = (
    " The surprisal of a sentence's target words is their negative log-probability, so a higher value means that the "
    "model expected them less."
)
HOW_TO_READ = (
    "An effect is in bold if its interval and a t test over items agree that it is not zero. The detectable effect is "
    "the smallest true one that would be detected with 80% power."
)

Figures = Sequence[Mapping[str, Any]]


def _group_title(entry: Mapping[str, Any]) -> str:
    return ", ".join(f"{column} {cell}" for column, cell in entry["group"].items())


def error_bars(entries: Figures, row: str, value: str, axis: str, name: str, caption: str) -> Picture:
    """A panel for each group, with a line for each ``row``, on which each model's ``value`` has its interval.

    Many models get a sorted line each instead, in a panel for each group and ``row``.
    """
    many = len({entry["model"] for entry in entries}) > MOST_SERIES
    found: dict[str, dict[tuple[str, str], Mark]] = {}
    for entry in entries:
        title = ", ".join(filter(None, [_group_title(entry), entry[row] * many]))
        found.setdefault(title, {})[(entry["model"], "") if many else (entry[row], entry["model"])] = Mark.of(
            entry, value
        )
    rows = list(dict.fromkeys(line for marks in found.values() for line, _ in marks))[:_MOST_ROWS]
    panels = [
        Dots(title[:120], axis, {key: mark for key, mark in marks.items() if key[0] in rows})
        for title, marks in list(found.items())[:_MOST_PANELS]
    ]
    shown = [mark for panel in panels for mark in panel.marks.values()]
    caption += " The models are sorted by their mean over the panels." * many + explain_marks(shown, "")
    caption += " Further results are in the tables." * (len(shown) < len(entries))
    with dot_plot(panels, grid_shape(len(panels), 4)[1], sort=many, zero=value == "estimate") as figure:
        return Picture.of(figure, name, caption)


def reported_tests(effects: Figures) -> dict[str, str]:
    """The column of each p-value that some effect has, by its key. The sign-flip test needs a single seed."""
    flipped = any(effect["sign_flip_p"] is not None for effect in effects)
    return {"p": "p, t test"} | ({"sign_flip_p": "p, sign flip"} if flipped else {})


def explain_tests(tests: Mapping[str, str]) -> str:
    """For the caption of a table with these columns of p-values."""
    flips = " The sign-flip test is a permutation test over items, which does not assume a normal distribution."
    return HOW_TO_READ + flips * ("sign_flip_p" in tests)


def _grid(name: str, caption: str, entries: Figures, header: Sequence[str], rows: list[list[str | Entry]]) -> Grid:
    """A table whose rows open with their model and group. The first column of ``header`` is text too."""
    opening = ["model", *entries[0]["group"]]
    rows = [[entry["model"], *entry["group"].values(), *row] for entry, row in zip(entries, rows)]
    return Grid(name, caption, [*opening, *header], rows, text_columns=len(opening) + 1)


def contrast_blocks(found: Analysis, unit: str = _SURPRISAL) -> Iterator[Block]:
    results, means = found["results"], found["means"]
    drawn = "resampling items" + (", with a t margin over seeds" if any(each["seeds"] > 1 for each in results) else "")

    yield Paragraph(
        "Each item is a sentence in several versions, called conditions. A contrast is a weighted difference between "
        "conditions, which is computed for each item and then averaged." + _ON_SURPRISAL * (unit == _SURPRISAL)
    )
    yield Heading("Contrasts")
    definitions = [(each["name"], each["expression"]) for each in found["contrasts"]]
    caption = f"The definition of each contrast. A condition's name stands for its {unit}."
    yield Grid("definitions", caption, ("contrast", "expression"), definitions, text_columns=2)
    caption = f"Each contrast's mean, with its 95% interval from {drawn}."
    yield error_bars(results, "contrast", "estimate", f"Difference in {unit}", "contrasts", caption)
    tests = reported_tests(results)
    caption += f" SE is the standard error. {explain_tests(tests)}"
    caption += " No p-value is corrected for the number of contrasts." * (len(results) > 1)
    header = "contrast", "estimate", "SE", *tests.values(), "positive items", "detectable"
    rows: list[list[str | Entry]] = [
        [
            each["contrast"], Entry.of(each), f"{each['se']:.3f}", *(p_value(each[key]) for key in tests),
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
    yield error_bars(means, "condition", "mean", f"Mean {unit}", "conditions", caption)
    rows = [[m["condition"], Entry(f"{m['mean']:.3f}", f"{m['low']:.3f} to {m['high']:.3f}")] for m in means]
    yield _grid(
        "conditions", f"Each condition's mean {unit}, with its 95% interval.", means, ("condition", "mean"), rows
    )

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
