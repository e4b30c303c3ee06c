"""From models, items and names to a verdict for each model and construction."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import Paths, StrPath, as_paths, digest
from treeprobe.models.devices import using_threads
from treeprobe.tasks.coreference import materials
from treeprobe.tasks.coreference.analysis import BOUND, Comparison, Result, analyse, contrasts, measure
from treeprobe.tasks.coreference.checking import require_sound
from treeprobe.tasks.coreference.materials import Item, Names, read_items, read_names
from treeprobe.tasks.coreference.probe_report import probe_blocks
from treeprobe.tasks.coreference.scores import COLUMNS, Scored, score_materials, score_rows
from treeprobe.tasks.language.loading import check_model, load_model
from treeprobe.tasks.probing.inference import Flags
from treeprobe.tasks.running.folders import Report, study_folder, write_report
from treeprobe.tasks.running.storage import csv_text, library_versions

FORMAT_VERSION = 1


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
        return {"results": [], "names_left_out": [], "unknown_words": {}}
    shared, male = shared_names([each for group in groups.values() for each in group], names)
    results: list[Result] = []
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
    return {
        "results": results,
        "names_left_out": [name for name, kept in zip(names, shared) if not kept],
        "unknown_words": {
            title: sorted({word for each in group for word in each.unknown_words}) for title, group in groups.items()
        },
    }


def _described(path: StrPath | None, shipped: Path) -> dict[str, str | bool]:
    return {"file": Path(path or shipped).name, "sha256": digest(path or shipped), "shipped": path is None}


def probe(
    models: Paths,
    out: StrPath,
    *,
    items: StrPath | None = None,
    names: StrPath | None = None,
    corrected: bool = False,
    as_seeds: str | None = None,
    bound: float = BOUND,
    simulations: int = 0,
    vocabulary: StrPath | None = None,
    device: str = "cpu",
    threads: int | None = None,
    report: Callable[[str, int, int], None] = lambda *_: None,
) -> dict[str, Any]:
    """Score and analyse the models, write the report into the folder ``out``, and return what its results.json holds.

    ``as_seeds`` names the one model of which these are training seeds.
    """
    sources = {str(model): model for model in as_paths(models)}
    if not sources or len(sources) < len(as_paths(models)):
        raise InputError("name each model once, and at least one")
    if not 0 < bound < 1:
        raise InputError(f"the bound is a share of the mismatch effect; give one between 0 and 1, not {bound}")
    for model in sources.values():
        check_model(model)
    described = {"items": _described(items, materials.ITEMS), "names": _described(names, materials.NAMES)}
    warnings, listed, genders = require_sound(items, names), read_items(items), read_names(names)

    def score(title: str) -> Scored:
        model = load_model(sources[title], device, vocabulary)
        return score_materials(title, model, listed, genders, corrected, lambda *at: report(f"scoring {title}", *at))

    with study_folder(Path(out)), using_threads(threads):
        scored = [score(title) for title in sources]
        report("analysing", 0, 0)
        groups = {as_seeds: scored} if as_seeds else {each.model: [each] for each in scored}
        found = compare(groups, listed, genders, corrected, bound, simulations)
        record: dict[str, object] = {"version": FORMAT_VERSION, **found, "materials": described, "warnings": warnings}
        record["environment"] = library_versions("transformers", "statsmodels")
        tables = {"scores": csv_text(COLUMNS, (row for each in scored for row in score_rows(each, listed, genders)))}
        blocks = probe_blocks(found, items, names, warnings)
        return write_report(Path(out), Report("Principle C", record, blocks, tables))
