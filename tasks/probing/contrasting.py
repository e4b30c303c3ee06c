"""From models and a design, or from a table of scores, to a report of its contrasts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import Paths, StrPath, as_paths, digest
from treeprobe.graphs.io.memory import Source, as_table
from treeprobe.graphs.text.spelling import Texts
from treeprobe.models.devices import using_threads
from treeprobe.models.language.scoring import (
    DEFAULT_BEAM,
    Conventions,
    LanguageModel,
    Reporter,
    UnscorableText,
    bounds_note,
    to_bits,
)
from treeprobe.tasks.language.loading import check_model, load_model
from treeprobe.tasks.probing.contrast_report import contrast_blocks
from treeprobe.tasks.probing.contrasts import Analysis, analyse_design, analyse_table
from treeprobe.tasks.probing.designs import Design, Group, read_design
from treeprobe.tasks.probing.expressions import parse_contrasts
from treeprobe.tasks.probing.inference import Floats
from treeprobe.tasks.probing.simulation import require_one_seed
from treeprobe.tasks.reporting.pages import Block, Paragraph
from treeprobe.tasks.reporting.results import Results
from treeprobe.tasks.running.folders import Report, study_folder, write_report
from treeprobe.tasks.running.storage import csv_text, library_versions

FORMAT_VERSION = 1
_FEW_ITEMS = 10
_ADDED_COLUMNS = ("model", "seed", "surprisal")


@dataclass(frozen=True)
class ScoredDesign:
    surprisal: Floats
    """Of each row's target, in bits; NaN where the model does not know a word of it."""
    unknown_words: list[str]
    """Those of the text before the targets."""


def named_models(models: Paths) -> dict[str, StrPath]:
    """Each model by its title, once it is checked that each could be opened."""
    sources = {str(model): model for model in as_paths(models)}
    if not sources or len(sources) < len(as_paths(models)):
        raise InputError("name each model once, and at least one")
    for model in sources.values():
        check_model(model)
    return sources


def seed_groups(titles: Iterable[str], as_seeds: str | None) -> dict[str, list[str]]:
    """The models that are analysed as one: each alone, or all as training seeds under the name ``as_seeds``."""
    return {as_seeds: list(titles)} if as_seeds else {title: [title] for title in titles}


def score_design(
    model: LanguageModel, design: Design, corrected: bool = False, report: Reporter = lambda *_: None
) -> ScoredDesign:
    texts = [(cells["before"], cells["target"], cells.get("after", "")) for _, cells in design.rows]
    if model.kind == "causal" and model.conventions(corrected)["start_token"] is None:
        for line, _ in (row for row, text in zip(design.rows, texts) if not text[0]):
            cause = "the target opens the text, and without a start token it has no score"
            raise InputError(f"{cause}; leave out --start-token none", design.path, line)
    try:
        regions = model.score_regions(texts, corrected, report, attach=True, only=1)
    except UnscorableText as error:
        raise InputError(str(error), design.path, design.rows[error.index][0]) from None
    surprisal = to_bits(np.array([scores[1] for scores in regions]))
    surprisal[[bool(model.unknown_words(target)) for _, target, _ in texts]] = np.nan
    return ScoredDesign(surprisal, sorted({word for text in texts for word in model.unknown_words(text[0])}))


def comparable(design: Design, scored: Mapping[str, ScoredDesign]) -> tuple[Design, list[str]]:
    """The design with only the items whose targets every model knows, and warnings of all that a model lacks."""
    warnings = [
        f"{title} reads these words before the targets as <unk>: {', '.join(each.unknown_words)}"
        for title, each in scored.items()
        if each.unknown_words
    ]
    groups = []
    for group in design.groups:
        kept = dict(group.items)
        for name, item in group.items.items():
            places = (place for rows in item.values() for place in rows)
            gaps = ((title, at) for at in places for title, each in scored.items() if np.isnan(each.surprisal[at]))
            if gap := next(gaps, None):
                line, cells = design.rows[gap[1]]
                cause = f"{gap[0]} does not know the target {quote(cells['target'])}"
                del kept[name]
                if len(kept) < 2:
                    advice = "use words that it knows"
                    raise InputError(f"{cause}, which leaves fewer than two items; {advice}", design.path, line)
                warnings.append(f"{Path(design.path).name}:{line}: {cause}, so item {quote(name)} is left out")
        groups.append(Group(group.labels, kept))
    return replace(design, groups=groups), warnings


def score_table(design: Design, scored: Mapping[str, ScoredDesign], groups: Mapping[str, Sequence[str]]) -> str:
    """CSV with a row for each model and each row of an analysed item, which keeps all of the design's columns."""
    items = [item for group in design.groups for item in group.items.values()]
    kept = sorted(at for item in items for places in item.values() for at in places)

    def rows() -> Iterator[tuple[object, ...]]:
        for model, titles in groups.items():
            for title in titles:
                seed, scores = title if len(titles) > 1 else "", scored[title].surprisal.round(6).tolist()
                yield from ((model, seed, *design.rows[at][1].values(), scores[at]) for at in kept)

    own = [f"item_{name}" if name in _ADDED_COLUMNS else name for name in design.rows[0][1]]
    return csv_text(["model", "seed", *own, "surprisal"], rows())


def conventions_paragraph(conventions: Mapping[str, Conventions]) -> Paragraph:
    """How each model was scored."""

    def described(used: Conventions) -> str:
        start = f"the start token {used['start_token']}" if used["start_token"] else "no start token"
        correction = "the word-boundary correction" if used["corrected"] else "no word-boundary correction"
        revision = f", at revision {used['revision']}" if used["revision"] else ""
        return f"{start} and {correction}, in {used['dtype']}{revision}. {bounds_note(used)}".rstrip()

    return Paragraph(" ".join(f"{title} was scored with {described(used)}" for title, used in conventions.items()))


def _few_items(found: Analysis) -> list[str]:
    fewest = min(result["items"] for result in found["results"])
    warning = f"with only {fewest} items the bootstrap's interval is too narrow, so rely on the t test"
    return [warning] if fewest < _FEW_ITEMS else []


def run_contrasts(
    models: Paths,
    items: Source,
    contrasts: str | Sequence[str],
    out: StrPath,
    *,
    by: Texts = (),
    average_over: Texts = (),
    as_seeds: str | None = None,
    simulations: int = 0,
    corrected: bool = False,
    start_token: str | None = None,
    dtype: str = "float32",
    beam: int = DEFAULT_BEAM,
    vocabulary: StrPath | None = None,
    device: str = "cpu",
    threads: int | None = None,
    report: Callable[[str, int, int], None] = lambda *_: None,
) -> Results:
    """Score the items, test the contrasts, write the report into ``out``, and return what its results.json holds.

    A contrast is NAME=EXPRESSION. ``as_seeds`` names the one model of which these are training seeds.
    """
    items = as_table(items, "items")
    sources, source = named_models(models), {"file": Path(items).name, "sha256": digest(items)}
    design, groups = read_design(items, by, average_over), seed_groups(sources, as_seeds)
    parsed, conventions = parse_contrasts(contrasts, design.conditions, items), {}
    if simulations:
        require_one_seed(max(map(len, groups.values())))

    def score(title: str) -> ScoredDesign:
        model = load_model(sources[title], device, vocabulary, start_token, dtype, beam)
        conventions[title] = model.conventions(corrected)
        return score_design(model, design, corrected, lambda *at: report(f"scoring {title}", *at))

    with study_folder(Path(out)), using_threads(threads):
        scored = {title: score(title) for title in sources}
        design, warnings = comparable(design, scored)
        scores = {name: np.stack([scored[title].surprisal for title in titles]) for name, titles in groups.items()}
        found = analyse_design(design, scores, parsed, simulations)
        warnings += _few_items(found)
        record = {"version": FORMAT_VERSION, **found, "items": source, "conventions": conventions, "warnings": warnings}
        record["environment"] = library_versions("transformers", "statsmodels")
        blocks: list[Block] = [Paragraph(line, warning=True) for line in warnings]
        blocks += [*contrast_blocks(found), conventions_paragraph(conventions)]
        tables = {"scores": score_table(design, scored, groups)}
        return write_report(Path(out), Report(f"Contrasts in {source['file']}", record, blocks, tables))


def report_scores(
    scores: Source,
    contrasts: str | Sequence[str],
    out: StrPath,
    *,
    column: str = "surprisal",
    by: Texts = (),
    average_over: Texts = (),
    simulations: int = 0,
) -> Results:
    """As ``analyse_scores``, and write the report into the folder ``out``."""
    scores = as_table(scores, "scores")
    source = {"file": Path(scores).name, "sha256": digest(scores), "column": column}
    found = analyse_table(scores, contrasts, column, by, average_over, simulations)
    record = {"version": FORMAT_VERSION, **found, "scores": source, "warnings": _few_items(found)}
    with study_folder(Path(out)):
        blocks = [*(Paragraph(line, warning=True) for line in _few_items(found)), *contrast_blocks(found, column)]
        return write_report(Path(out), Report(f"Contrasts in {source['file']}", record, blocks))
