"""From models, items and names to a verdict for each model and construction."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import Paths, StrPath, digest
from treeprobe.graphs.io.memory import Source
from treeprobe.models.devices import using_threads
from treeprobe.models.language.scoring import DEFAULT_BEAM
from treeprobe.tasks.coreference import materials
from treeprobe.tasks.coreference.analysis import (
    BOUND,
    Comparison,
    JointRegression,
    Result,
    analyse,
    contrasts,
    measure,
    regress,
)
from treeprobe.tasks.coreference.checking import require_sound
from treeprobe.tasks.coreference.materials import Item, Names, read_items, read_names
from treeprobe.tasks.coreference.probe_report import probe_blocks
from treeprobe.tasks.coreference.scores import Scored, name_table, score_materials
from treeprobe.tasks.language.loading import load_model
from treeprobe.tasks.probing.contrasting import conventions_paragraph, named_models, seed_groups
from treeprobe.tasks.probing.inference import Flags
from treeprobe.tasks.reporting.results import Results
from treeprobe.tasks.running.folders import Report, study_folder, write_report
from treeprobe.tasks.running.storage import library_versions

FORMAT_VERSION = 1
_ADDED_CONSTRUCTION = "distance-matched"
"""It is shipped, but is no experiment of the paper's, so the regression over both experiments leaves it out."""


def shared_names(scored: Sequence[Scored], names: Names) -> tuple[Flags, Flags]:
    """Which names all the models know, and which of those are male."""
    shared = np.all([each.pieces > 0 for each in scored], 0)
    male = np.array([gender == "m" for gender in names.values()])[shared]
    if male.all() or not male.any():
        raise InputError("the models share no name of one of the genders; probe them apart, or pass other --names")
    return shared, male


def by_construction(items: Sequence[Item]) -> dict[str, Flags]:
    constructions = [item.construction for item in items]
    return {name: np.array([each == name for each in constructions]) for name in constructions}


def compare(
    groups: Mapping[str, Sequence[Scored]],
    items: Sequence[Item],
    names: Names,
    corrected: bool = False,
    bound: float = BOUND,
    simulations: int = 0,
) -> Comparison:
    """Analyse each group's seeds, on each construction, with the names that every model knows."""
    if not groups:
        return {"results": [], "joint_regressions": [], "names_left_out": [], "unknown_words": {}}
    shared, male = shared_names([each for group in groups.values() for each in group], names)
    results: list[Result] = []
    joint: list[JointRegression] = []
    experiments = [name for name in by_construction(items) if name != _ADDED_CONSTRUCTION]
    for title, group in groups.items():
        scorings = {"raw": np.stack([each.raw for each in group])[..., shared]}
        if len(tables := [each.corrected for each in group if each.corrected is not None]) == len(group):
            scorings["corrected"] = np.stack(tables)[..., shared]
        main = "corrected" if corrected and "corrected" in scorings else "raw"
        whole = np.all([each.pieces[shared] == 1 for each in group], 0)
        for construction, chosen in by_construction(items).items():
            values = {scoring: contrasts(scores[:, chosen], male) for scoring, scores in scorings.items()}
            others = {scoring: measure(values[scoring], male) for scoring in scorings}
            if not whole.all() and len(set(male[whole])) == 2:
                others["one_piece_names"] = measure(values["raw"][..., whole], male[whole])
            found = analyse(scorings[main][:, chosen], male, bound, simulations)
            results.append({"model": title, "construction": construction, "scoring": main, **found, "scorings": others})
        if len(experiments) > 1:
            rows = scorings[main].mean(0)[[item.construction in experiments for item in items]]
            joint.append({"model": title, "constructions": experiments, "terms": regress(rows, male)})
    return {
        "results": results,
        "joint_regressions": joint,
        "names_left_out": [name for name, kept in zip(names, shared) if not kept],
        "unknown_words": {
            title: sorted({word for each in group for word in each.unknown_words}) for title, group in groups.items()
        },
    }


def described(path: StrPath | None, shipped: Path) -> dict[str, str | bool]:
    return {"file": Path(path or shipped).name, "sha256": digest(path or shipped), "shipped": path is None}


def probe(
    models: Paths,
    out: StrPath,
    *,
    items: Source | None = None,
    names: Source | None = None,
    corrected: bool = False,
    as_seeds: str | None = None,
    bound: float = BOUND,
    simulations: int = 0,
    start_token: str | None = None,
    dtype: str = "float32",
    beam: int = DEFAULT_BEAM,
    vocabulary: StrPath | None = None,
    device: str = "cpu",
    threads: int | None = None,
    report: Callable[[str, int, int], None] = lambda *_: None,
) -> Results:
    """Score and analyse the models, write the report into the folder ``out``, and return what its results.json holds.

    ``as_seeds`` names the one model of which these are training seeds.
    """
    sources, items, names = named_models(models), materials.items_file(items), materials.names_file(names)
    if not 0 < bound < 1:
        raise InputError(f"the bound is a share of the mismatch effect; give one between 0 and 1, not {bound}")
    used = {"items": described(items, materials.ITEMS), "names": described(names, materials.NAMES)}
    warnings, listed, genders = require_sound(items, names), read_items(items), read_names(names)

    conventions = {}

    def score(title: str) -> Scored:
        model = load_model(sources[title], device, vocabulary, start_token, dtype, beam)
        conventions[title] = model.conventions(corrected)
        return score_materials(title, model, listed, genders, corrected, lambda *at: report(f"scoring {title}", *at))

    with study_folder(Path(out)), using_threads(threads):
        scored = {title: score(title) for title in sources}
        report("analysing", 0, 0)
        groups = {name: [scored[each] for each in titles] for name, titles in seed_groups(sources, as_seeds).items()}
        found = compare(groups, listed, genders, corrected, bound, simulations)
        record: dict[str, object] = {"version": FORMAT_VERSION, **found, "materials": used, "warnings": warnings}
        record |= {"conventions": conventions, "environment": library_versions("transformers", "statsmodels")}
        tables = {"scores": name_table(scored.values(), listed, genders)}
        blocks = [*probe_blocks(found, items, names, warnings), conventions_paragraph(conventions)]
        return write_report(Path(out), Report("Principle C", record, blocks, tables))
