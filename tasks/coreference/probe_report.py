"""A probe's results as a report."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from treeprobe.graphs.io.files import StrPath
from treeprobe.tasks.coreference.analysis import NULLS, Comparison, Figures, Result
from treeprobe.tasks.coreference.probe_plots import cell_figure, effect_figure
from treeprobe.tasks.coreference.wording import cautions, verdict_parts
from treeprobe.tasks.probing.contrast_report import explain_tests, reported_tests
from treeprobe.tasks.reporting.pages import Block, Entry, Grid, Heading, Paragraph
from treeprobe.tasks.reporting.tables import p_value, percent

EFFECTS = "advantage, licit", "advantage, Principle C", "interaction"
PRINCIPLE_C = (
    "Principle C says that a name cannot refer to the same person as a pronoun that c-commands it, or roughly that "
    "stands above it in the sentence's tree. So “he” can be John in “While he waited, John ate”, but not in “He waited "
    "while John ate”. Readers expect a name of the pronoun's gender only in the first case."
)
DEFINITIONS = (
    "A name's match advantage is its log-probability after a pronoun of its own gender, less that after a pronoun of "
    "the other, in natural logarithms (nats). The mismatch effect is that advantage where the two can refer to one "
    "person, which is called licit. The interaction is how much of it is lost where Principle C forbids that. Human "
    "readers show a positive interaction. Each kind of sentence (construction) is judged on its own."
)
_SCORINGS = {"raw": "summed pieces", "corrected": "boundary-corrected", "one_piece_names": "one-piece names only"}
_TERMS = {
    "male_name": "male name", "male_pronoun": "male pronoun", "match": "match", "principle_c": "Principle C",
    "interaction": "interaction",
}  # fmt: skip
_TESTS = {
    "paper": "paper's regression", "with_intercepts": "with intercepts", "by_item": "by item", "bootstrap": "bootstrap",
    "verdict": "verdict (both)",
}  # fmt: skip


def _term(term: Figures) -> Entry:
    return Entry(f"{term['estimate']:+.3f}", f"SE {term['se']:.3f}, p {p_value(term['p'])}")


def _interaction_row(keys: Sequence[str], result: Result) -> list[str | Entry]:
    found = result["interaction"]
    effects = map(Entry.of, (*result["match_advantage"].values(), found))
    tests = *(p_value(found[key]) for key in keys), f"{found['detectable']:.3f}"
    return [str(result["items"]), *effects, *tests]


def _simulation_row(null: str, result: Result) -> list[str]:
    found = result["simulation"][null]
    return [*(percent(found["false_alarms"][test]) for test in _TESTS), f"{found['detectable']:.3f}"]


def result_blocks(found: Comparison, define: bool = True) -> Iterator[Block]:
    """The verdicts, figures and tables of a comparison. ``define`` is false if the report has given DEFINITIONS."""
    if not (results := found["results"]):
        return

    def grid(name: str, caption: str, header: Sequence[str], row: Callable[[Result], Sequence[str | Entry]]) -> Grid:
        rows = [(result["model"], result["construction"], *row(result)) for result in results]
        return Grid(name, caption, ("model", "construction", *header), rows, text_columns=2)

    yield Heading("Verdicts")
    yield from [Paragraph(DEFINITIONS)] * define
    yield from (Paragraph(f"{line}.", warning=True) for line in cautions(found))
    yield from (Paragraph(reasons, lead=lead) for lead, reasons in map(verdict_parts, results))
    yield from (effect_figure(results), cell_figure(results))

    yield Heading("Interactions")
    tests = reported_tests([result["interaction"] for result in results])
    over_seeds = ", with a t margin over seeds" if any(result["seeds"] > 1 for result in results) else ""
    yield grid(
        "interactions",
        f"The match advantages and their interaction, in nats, on {results[0]['names']:,} names. The 95% intervals "
        f"come from resampling items and names{over_seeds}. {explain_tests(tests)}",
        ("items", *EFFECTS, *tests.values(), "detectable"),
        partial(_interaction_row, list(tests)),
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
            "The interaction under each way of scoring a name that the model's tokenizer cuts into several pieces.",
            [_SCORINGS[name] for name in scorings],
            lambda r: [Entry.of(r["scorings"][name]) if name in r["scorings"] else "-" for name in scorings],
        )

    yield Heading("The paper's regression")
    terms = [*(("paper", term) for term in _TERMS), ("with_intercepts", "interaction")]
    yield grid(
        "regression",
        "The regression of Mitchell, Kazanina, Houghton and Bowers, fitted to every pair of a context and a name. "
        "Each coefficient is the difference between the two levels of a factor, and SE is its standard error. The last "
        "column adds an intercept for each item and name. Both fits assume that the pairs are independent, which they "
        "are not, so no verdict rests on them.",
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
    opening = f"{PRINCIPLE_C} Items: {source_name(items)}. Names: {source_name(names)}."
    doubts: list[Block] = [Paragraph(line, warning=True) for line in warnings]
    return [Paragraph(opening), *result_blocks(found), *([Heading("Doubtful materials"), *doubts] if doubts else [])]
