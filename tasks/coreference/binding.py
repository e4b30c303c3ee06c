"""Principles A, B and C in one report. docs/binding.md has the design and its predictions."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from treeprobe.graphs.io.files import Paths, StrPath
from treeprobe.graphs.io.memory import Source
from treeprobe.models.devices import using_threads
from treeprobe.models.language.scoring import DEFAULT_BEAM
from treeprobe.tasks.coreference import materials
from treeprobe.tasks.coreference.analysis import CONDITIONS, Comparison, Figures
from treeprobe.tasks.coreference.checking import require_sound
from treeprobe.tasks.coreference.probe_report import source_name
from treeprobe.tasks.coreference.probing import FORMAT_VERSION, compare, described
from treeprobe.tasks.coreference.scores import name_table, score_materials
from treeprobe.tasks.coreference.wording import cautions
from treeprobe.tasks.language.loading import load_model
from treeprobe.tasks.probing import contrasting
from treeprobe.tasks.probing.contrast_report import HOW_TO_READ, error_bars
from treeprobe.tasks.probing.contrasts import Analysis, analyse_design
from treeprobe.tasks.probing.designs import read_design
from treeprobe.tasks.probing.expressions import parse_contrasts
from treeprobe.tasks.reporting.pages import Block, Entry, Grid, Heading, Paragraph, Picture
from treeprobe.tasks.reporting.results import Results
from treeprobe.tasks.reporting.tables import p_value
from treeprobe.tasks.running.folders import Report, study_folder, write_report
from treeprobe.tasks.running.storage import library_versions

ITEMS = materials.SHIPPED / "binding.csv"
CONTRASTS = {
    "licit_advantage": "(illicit + neither - both - licit) / 2",
    "illicit_advantage": "(licit + neither - both - illicit) / 2",
    "interaction": "illicit - licit",
}
_SIZES = ("estimate", "low", "high", "se", "detectable")


class Result(TypedDict):
    """One construction's figures, in bits."""

    model: str
    principle: str
    construction: str
    items: int
    conditions: dict[str, float]
    """The mean surprisal in each."""
    licit_advantage: Figures
    illicit_advantage: Figures
    interaction: Figures


def _figures(effect: Mapping[str, Any], scale: float = 1) -> dict[str, Any]:
    by_seed = [scale * value for value in effect["by_seed"]]
    return {
        **{key: scale * effect[key] for key in _SIZES},
        "p": effect["p"],
        "sign": effect["sign"],
        "by_seed": by_seed,
    }


def _anaphor_results(found: Analysis) -> Iterator[Result]:
    for start in range(0, len(found["results"]), len(CONTRASTS)):
        licit, illicit, interaction = found["results"][start : start + len(CONTRASTS)]
        model, group = licit["model"], licit["group"]
        means = [each for each in found["means"] if (each["model"], each["group"]) == (model, group)]
        yield Result(
            model=model, principle=group["principle"], construction=group["construction"], items=licit["items"],
            conditions={each["condition"]: each["mean"] for each in means},
            licit_advantage=_figures(licit), illicit_advantage=_figures(illicit), interaction=_figures(interaction),
        )  # fmt: skip


def _name_results(found: Comparison) -> Iterator[Result]:
    bits = 1 / math.log(2)
    for result in found["results"]:
        means = [-bits * mean for cells in result["cells"].values() for mean in cells.values()]
        licit, illicit = (_figures(effect, bits) for effect in result["match_advantage"].values())
        yield Result(
            model=result["model"], principle="C", construction=result["construction"], items=result["items"],
            conditions=dict(zip(CONDITIONS, means)), licit_advantage=licit, illicit_advantage=illicit,
            interaction=_figures(result["interaction"], bits),
        )  # fmt: skip


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def verdicts(results: Sequence[Result]) -> Iterator[dict[str, Any]]:
    """A model follows a principle if its interaction is reliably positive in every construction."""
    for model, principle in dict.fromkeys((result["model"], result["principle"]) for result in results):
        own = [result for result in results if (result["model"], result["principle"]) == (model, principle)]
        outcomes = {
            outcome: [result["construction"] for result in own if result["interaction"]["sign"] == sign]
            for outcome, sign in (("as predicted", 1), ("not reliable", 0), ("reversed", -1))
        }
        follows = all(result["interaction"]["sign"] > 0 for result in own)
        details = "; ".join(f"{outcome} in {_listed(names)}" for outcome, names in outcomes.items() if names)
        explanation = f"{model} {'follows' if follows else 'is not shown to follow'} Principle {principle}: {details}."
        yield {"model": model, "principle": principle, "follows": follows, "explanation": explanation}


def interaction_figure(results: Sequence[Result]) -> Picture:
    entries = [
        {"model": r["model"], "group": {}, "test": f"{r['principle']}, {r['construction']}", **r["interaction"]}
        for r in results
    ]
    caption = "Each interaction with its 95% interval. The binding principles predict that all are positive."
    return error_bars(entries, "test", "estimate", "Interaction (bits)", "binding", caption)


def _blocks(results: Sequence[Result], names: StrPath | None) -> Iterator[Block]:
    yield Paragraph(
        "The binding principles say when two words can refer to the same person. By Principle A, a reflexive such as "
        "“herself” refers to the subject of its own clause. By Principle B, a pronoun such as “her” does "
        "not. By Principle C, a name does not refer to a pronoun that stands above it in the sentence's tree."
    )
    yield Paragraph(
        "A match advantage is how much less surprising the reflexive, pronoun or name is when it has the gender of an "
        "earlier word. The interaction is that advantage where the principle lets the two refer to one person (licit), "
        f"less the advantage where it does not (illicit). The items are model-written. Names: {source_name(names)}."
    )
    yield Heading("Verdicts")
    yield Paragraph(
        "Each principle is tested in several kinds of sentence, called constructions. A model follows it if the "
        "interaction is reliably positive in all of them."
    )
    yield from (Paragraph(each["explanation"]) for each in verdicts(results))
    yield interaction_figure(results)
    opening = "model", "principle", "construction"
    rows: list[list[str | Entry]] = [
        [
            r["model"], r["principle"], r["construction"], str(r["items"]), Entry.of(r["licit_advantage"]),
            Entry.of(r["illicit_advantage"]), Entry.of(r["interaction"]), p_value(r["interaction"]["p"]),
            f"{r['interaction']['detectable']:.3f}",
        ]
        for r in results
    ]  # fmt: skip
    caption = (
        "The match advantages and their interaction, in bits, with 95% intervals from resampling items, and for "
        f"Principle C names too. {HOW_TO_READ}"
    )
    header = *opening, "items", "advantage, licit", "advantage, illicit", "interaction", "p", "detectable"
    yield Grid("interactions", caption, header, rows, text_columns=3)

    yield Heading("Conditions")
    captions = {
        "AB": "The final word's mean surprisal in bits, by which of the two nouns have its gender.",
        "C": "A name's mean surprisal in bits, by structure and by whether it has the pronoun's gender.",
    }
    for principles, caption in captions.items():
        own = [result for result in results if result["principle"] in principles]
        conditions = [name.replace("c_", "Principle C, ").replace("_", ", ") for name in own[0]["conditions"]]
        rows = [
            [r["model"], r["principle"], r["construction"], *(f"{mean:.3f}" for mean in r["conditions"].values())]
            for r in own
        ]
        yield Grid(f"conditions-{principles.lower()}", caption, (*opening, *conditions), rows, text_columns=3)


def probe_binding(
    models: Paths,
    out: StrPath,
    *,
    names: Source | None = None,
    corrected: bool = False,
    as_seeds: str | None = None,
    start_token: str | None = None,
    dtype: str = "float32",
    beam: int = DEFAULT_BEAM,
    vocabulary: StrPath | None = None,
    device: str = "cpu",
    threads: int | None = None,
    report: Callable[[str, int, int], None] = lambda *_: None,
) -> Results:
    """Test the models on all three principles, write the report into ``out``, and return what its results.json holds.

    ``names`` and ``as_seeds`` are as for ``probe``.
    """
    names = materials.names_file(names)
    sources, design = contrasting.named_models(models), read_design(ITEMS, ("principle", "construction"), "gender")
    contrasts = parse_contrasts([f"{name}={text}" for name, text in CONTRASTS.items()], design.conditions)
    used = {"anaphors": described(None, ITEMS), "items": described(None, materials.ITEMS)}
    used["names"] = described(names, materials.NAMES)
    doubts, items, genders = require_sound(None, names), materials.read_items(), materials.read_names(names)
    groups, anaphors, named, conventions = contrasting.seed_groups(sources, as_seeds), {}, {}, {}

    def score(title: str) -> None:
        def progress(done: int, total: int) -> None:
            report(f"scoring {title}", done, total)

        model = load_model(sources[title], device, vocabulary, start_token, dtype, beam)
        conventions[title] = model.conventions(corrected)
        named[title] = score_materials(title, model, items, genders, corrected, progress)
        anaphors[title] = contrasting.score_design(model, design, corrected, progress)

    with study_folder(Path(out)), using_threads(threads):
        for title in sources:
            score(title)
        report("analysing", 0, 0)
        design, warnings = contrasting.comparable(design, anaphors)
        scores = {name: np.stack([anaphors[each].surprisal for each in titles]) for name, titles in groups.items()}
        seeds = {name: [named[each] for each in titles] for name, titles in groups.items()}
        principle_c = compare(seeds, items, genders, corrected)
        results = [*_anaphor_results(analyse_design(design, scores, contrasts)), *_name_results(principle_c)]
        results.sort(key=lambda result: list(groups).index(result["model"]))
        warnings += [*cautions(principle_c), *doubts]
        record = {
            "version": FORMAT_VERSION, "results": results, "verdicts": list(verdicts(results)), "materials": used,
            "joint_regressions": principle_c["joint_regressions"], "conventions": conventions, "warnings": warnings,
            "environment": library_versions("transformers", "statsmodels"),
        }  # fmt: skip
        blocks: list[Block] = [Paragraph(line, warning=True) for line in warnings]
        blocks += [*_blocks(results, names), contrasting.conventions_paragraph(conventions)]
        tables = {"anaphors": contrasting.score_table(design, anaphors, groups)}
        tables["names"] = name_table(named.values(), items, genders)
        return write_report(Path(out), Report("The binding principles", record, blocks, tables))
