"""A probe's results as a report."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from treeprobe.graphs.io.files import StrPath
from treeprobe.tasks.coreference.analysis import NULLS, Comparison, Figures, Result
from treeprobe.tasks.coreference.materials import STRUCTURES
from treeprobe.tasks.coreference.wording import cautions, verdict
from treeprobe.tasks.reporting.figures import new_figure, series_styles, wrapped
from treeprobe.tasks.reporting.pages import Block, Entry, Grid, Heading, Paragraph, Picture
from treeprobe.tasks.reporting.tables import p_value, percent

EFFECTS = "advantage, licit", "advantage, Principle C", "interaction"
_SCORINGS = {"raw": "summed pieces", "corrected": "boundary-corrected", "one_piece_names": "one-piece names only"}
_TERMS = {
    "male_name": "male name", "male_pronoun": "male pronoun", "match": "match", "principle_c": "Principle C",
    "interaction": "interaction",
}  # fmt: skip
_TESTS = {
    "paper": "paper's regression", "with_intercepts": "with intercepts", "by_item": "by item", "bootstrap": "bootstrap",
    "verdict": "verdict (both)",
}  # fmt: skip
_MOST_PANELS = 12
"""In each direction."""


def _term(term: Figures) -> Entry:
    return Entry(f"{term['estimate']:+.3f}", f"SE {term['se']:.3f}, p {p_value(term['p'])}")


def _interaction_row(result: Result) -> list[str | Entry]:
    found = result["interaction"]
    effects = map(Entry.of, (*result["match_advantage"].values(), found))
    tests = p_value(found["p"]), p_value(found["sign_flip_p"]), f"{found['detectable']:.3f}"
    return [str(result["items"]), *effects, *tests]


def _simulation_row(null: str, result: Result) -> list[str]:
    found = result["simulation"][null]
    return [*(percent(found["false_alarms"][test]) for test in _TESTS), f"{found['detectable']:.3f}"]


def _cell_figure(results: list[Result]) -> Picture:
    """The four conditions, and the interaction, of each model and construction."""
    models = [*dict.fromkeys(result["model"] for result in results)][:_MOST_PANELS]
    constructions = [*dict.fromkeys(result["construction"] for result in results)][:_MOST_PANELS]
    shown = [result for result in results if result["model"] in models and result["construction"] in constructions]
    means = [[mean for cells in result["cells"].values() for mean in cells.values()] for result in shown]
    reach = 0.62 * max(max(four) - min(four) for four in means) or 1
    styles = series_styles(["mismatch", "match"])
    with new_figure(1 + 3.1 * len(constructions), 0.5 + 2.5 * len(models)) as figure:
        grid = figure.subplots(len(models), len(constructions), squeeze=False)
        for result, four in zip(shown, means):
            axes = grid[models.index(result["model"]), constructions.index(result["construction"])]
            for match in ("match", "mismatch"):
                heights = [result["cells"][structure][match] for structure in STRUCTURES]
                axes.plot(heights, label=f"gender {match}", **styles[match])
            middle = (max(four) + min(four)) / 2
            axes.set(xlim=(-0.3, 1.3), ylim=(middle - reach, middle + reach))
            axes.set_xticks([0, 1], ["licit", "Principle C"])
            interval = "{estimate:+.3f} [{low:+.3f}, {high:+.3f}]".format_map(result["interaction"])
            axes.set_title(f"{wrapped(result['construction'][-60:], 28)}: {result['verdict']}\n{interval}", fontsize=10)
        for axes, model in zip(grid[:, 0], models):
            axes.set_ylabel(f"{wrapped(model[-60:], 28)}\nlog P(name)")
        caption = (
            "The mean log-probability of a name in the four conditions, on one scale. For a reader the lines would be "
            "apart where coreference is licit and meet under Principle C. Above each panel is the interaction, with "
            "its 95% interval."
        )
        more = " Further results are in the tables." if len(shown) < len(results) else ""
        return Picture.of(figure, "cells", caption + more)


def result_blocks(found: Comparison) -> Iterator[Block]:
    """The verdicts, the figure and the tables of a comparison."""
    if not (results := found["results"]):
        return

    def grid(name: str, caption: str, header: Sequence[str], row: Callable[[Result], Sequence[str | Entry]]) -> Grid:
        rows = [(result["model"], result["construction"], *row(result)) for result in results]
        return Grid(name, caption, ("model", "construction", *header), rows, text_columns=2)

    yield Heading("Verdicts")
    yield from (Paragraph(f"{line}.", warning=True) for line in cautions(found))
    yield from (Paragraph(verdict(result)) for result in results)
    yield _cell_figure(results)

    yield Heading("Interactions")
    over_seeds = ", with a t margin over seeds" if any(result["seeds"] > 1 for result in results) else ""
    yield grid(
        "interactions",
        "A name's match advantage is its natural log-probability after a pronoun of its own gender, less that after "
        "the other. The mismatch effect is that advantage where coreference is licit, and the interaction is how much "
        f"of it is lost under Principle C. Intervals are 95%, from resampling items and names{over_seeds} "
        f"({results[0]['names']:,} names). Bold: the interval and the t test agree that it is not zero. "
        "Detectable: the true interaction that would be detected with 80% power.",
        ("items", *EFFECTS, "p, t test", "p, sign flip", "detectable"),
        _interaction_row,
    )
    yield grid(
        "cells",
        "The four conditions: the mean natural log-probability of a name, with both genders weighted equally.",
        ("licit, match", "licit, mismatch", "Principle C, match", "Principle C, mismatch"),
        lambda result: [f"{mean:.3f}" for means in result["cells"].values() for mean in means.values()],
    )
    if len(scorings := [name for name in _SCORINGS if any(name in result["scorings"] for result in results)]) > 1:
        yield grid(
            "scorings",
            "How far the interaction moves with the scoring of names that take several pieces.",
            [_SCORINGS[name] for name in scorings],
            lambda r: [Entry.of(r["scorings"][name]) if name in r["scorings"] else "-" for name in scorings],
        )

    yield Heading("The paper's regression")
    terms = [*(("paper", term) for term in _TERMS), ("with_intercepts", "interaction")]
    yield grid(
        "regression",
        "The paper's pooled least squares, with each factor coded as a difference, and its interaction again with an "
        "intercept for each item and name. Both take the rows for independent, which they are not, so no verdict rests "
        "on them.",
        (*_TERMS.values(), "interaction, with intercepts"),
        lambda result: [_term(result["regression"][fit][term]) for fit, term in terms],
    )

    if joint := found["joint_regressions"]:
        caption = (
            f"The same regression on the rows of {' and '.join(joint[0]['constructions'])} together, as the paper ran "
            "it on both of its experiments. Interactions of opposite sign cancel here."
        )
        rows: list[list[str | Entry]] = [[fit["model"], *(_term(fit["terms"][t]) for t in _TERMS)] for fit in joint]
        yield Grid("joint-regression", caption, ("model", *_TERMS.values()), rows)

    if "simulation" in results[0]:
        yield Heading("Simulation")
        for null in NULLS:
            caption = (
                f"Percent of {results[0]['simulation']['experiments']:,} simulated experiments without an interaction "
                f"in which each test finds one at the 5% level, when each experiment draws {null.replace('_', ' ')}; "
                "and the true interaction that the verdict finds in 80% of them."
            )
            header = *_TESTS.values(), "detectable"
            yield grid(null.replace("_", "-"), caption, header, partial(_simulation_row, null))


def source_name(path: StrPath | None) -> str:
    return Path(path).name if path else "the shipped, model-written ones"


def probe_blocks(found: Comparison, items: StrPath | None, names: StrPath | None, warnings: list[str]) -> list[Block]:
    opening = (
        "A name cannot refer to the same person as a pronoun that c-commands it, and readers expect a name of the "
        "pronoun's gender only where it can. A positive interaction is human-like. "
        f"Items: {source_name(items)}. Names: {source_name(names)}."
    )
    doubts: list[Block] = [Paragraph(line, warning=True) for line in warnings]
    return [Paragraph(opening), *result_blocks(found), *([Heading("Doubtful materials"), *doubts] if doubts else [])]
