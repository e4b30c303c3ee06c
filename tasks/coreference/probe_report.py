"""A probe's results as a report."""

from collections.abc import Callable, Sequence
from typing import Any

from treeprobe.tasks.coreference.cell_figure import cell_figure
from treeprobe.tasks.coreference.wording import cautions, interval, p_value, verdict
from treeprobe.tasks.reporting.pages import Block, Cell, Grid, Heading, Paragraph
from treeprobe.tasks.reporting.tables import percent

Result = dict[str, Any]

_SCORINGS = {"raw": "summed pieces", "corrected": "boundary-corrected", "one_piece_names": "one-piece names only"}
_TERMS = {
    "male_name": "male name", "male_pronoun": "male pronoun", "match": "match", "principle_c": "Principle C",
    "interaction": "interaction",
}  # fmt: skip
_TESTS = {
    "paper": "paper's regression", "with_intercepts": "with intercepts", "by_item": "by item", "bootstrap": "bootstrap",
    "verdict": "verdict (both)",
}  # fmt: skip


def effect_cell(effect: Result) -> Cell:
    return Cell(f"{effect['estimate']:+.3f}", interval(effect), strong=bool(effect.get("sign")))


def _term_cell(term: Result) -> Cell:
    return Cell(f"{term['estimate']:+.3f}", f"SE {term['se']:.3f}, p {p_value(term['p'])}")


def _grid(
    name: str, caption: str, header: Sequence[str], results: list[Result], row: Callable[[Result], Sequence[str | Cell]]
) -> Grid:
    rows = [(result["model"], result["construction"], *row(result)) for result in results]
    return Grid(name, caption, ("model", "construction", *header), rows, text_columns=2)


def _interaction_row(result: Result) -> list[str | Cell]:
    found = result["interaction"]
    advantages = map(effect_cell, result["match_advantage"].values())
    tests = p_value(found["p"]), p_value(found["sign_flip_p"]), f"{found['detectable']:.3f}"
    return [str(result["items"]), *advantages, effect_cell(found), *tests]


def _simulation_blocks(results: list[Result]) -> list[Block]:
    def grid(null: str, drawn: str) -> Grid:
        def row(result: Result) -> list[str]:
            found = result["simulation"][null]
            return [*(percent(found["false_alarms"][test]) for test in _TESTS), f"{found['detectable']:.3f}"]

        caption = (
            f"Percent of {results[0]['simulation']['experiments']:,} simulated experiments without an interaction in "
            f"which each test finds one at the 5% level, when each experiment draws new {drawn}; and the true "
            "interaction that the verdict finds in 80% of them."
        )
        return _grid(null.replace("_", "-"), caption, (*_TESTS.values(), "detectable"), results, row)

    if "simulation" not in results[0]:
        return []
    return [Heading("Simulation"), grid("new_items", "items"), grid("new_items_and_names", "items and names")]


def result_blocks(found: Result) -> list[Block]:
    """The verdicts, the figure and the tables of a comparison."""
    if not (results := found["results"]):
        return []
    factors = (
        "items and names, with a t margin over seeds"
        if any(result["seeds"] > 1 for result in results)
        else "items and names"
    )
    scorings = [name for name in _SCORINGS if any(name in result["scorings"] for result in results)]
    blocks: list[Block] = [
        Heading("Verdicts"),
        *(Paragraph(f"{line}.", warning=True) for line in cautions(found)),
        *(Paragraph(verdict(result)) for result in results),
        cell_figure(results),
        Heading("Interactions"),
        _grid(
            "interactions",
            "A name's match advantage is its natural log-probability after a pronoun of its own gender, less that "
            "after the other. The mismatch effect is that advantage where coreference is licit, and the interaction is "
            f"how much of it is lost under Principle C. Intervals are 95%, from resampling {factors} "
            f"({results[0]['names']:,} names). Bold: the interval and the t test agree that it is not zero. "
            "Detectable: the true interaction that would be found four times in five.",
            (
                "items",
                "advantage, licit",
                "advantage, Principle C",
                "interaction",
                "p, t test",
                "p, sign flip",
                "detectable",
            ),
            results,
            _interaction_row,
        ),
        _grid(
            "cells",
            "The four cells: the mean natural log-probability of a name, with both genders weighted equally.",
            ("licit, match", "licit, mismatch", "Principle C, match", "Principle C, mismatch"),
            results,
            lambda result: [f"{mean:.3f}" for cells in result["cells"].values() for mean in cells.values()],
        ),
    ]
    if len(scorings) > 1:
        blocks.append(
            _grid(
                "scorings",
                "How far the interaction moves with the scoring of names that take several pieces.",
                [_SCORINGS[name] for name in scorings],
                results,
                lambda r: [effect_cell(r["scorings"][name]) if name in r["scorings"] else "-" for name in scorings],
            )
        )
    regression = _grid(
        "regression",
        "The paper's pooled least squares, with each factor coded as a difference, and its interaction again with an "
        "intercept for each item and name. Both take the rows for independent, which they are not, so no verdict rests "
        "on them.",
        (*_TERMS.values(), "interaction, with intercepts"),
        results,
        lambda result: [
            *(_term_cell(result["regression"]["paper"][term]) for term in _TERMS),
            _term_cell(result["regression"]["with_intercepts"]["interaction"]),
        ],
    )
    return [*blocks, Heading("The paper's regression"), regression, *_simulation_blocks(results)]


def probe_blocks(found: Result) -> list[Block]:
    sources = {
        role: "the shipped, model-written ones" if source["shipped"] else source["file"]
        for role, source in found["materials"].items()
    }
    opening = (
        "A name cannot refer to the same person as a pronoun that c-commands it, and readers expect a name of the "
        "pronoun's gender only where it can. A positive interaction is human-like. "
        f"Items: {sources['items']}. Names: {sources['names']}."
    )
    doubts: list[Block] = [Paragraph(line, warning=True) for line in found["warnings"]]
    return [Paragraph(opening), *result_blocks(found), *([Heading("Doubtful materials"), *doubts] if doubts else [])]
