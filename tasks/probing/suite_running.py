"""From models and test suites to a report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from treeprobe.graphs.io.files import Paths, StrPath, digest
from treeprobe.graphs.io.memory import Source
from treeprobe.models.devices import using_threads
from treeprobe.models.language.scoring import DEFAULT_BEAM, LanguageModel
from treeprobe.tasks.language.loading import load_model
from treeprobe.tasks.probing.contrasting import conventions_paragraph, named_models
from treeprobe.tasks.probing.suite_report import accuracy_blocks, region_blocks
from treeprobe.tasks.probing.suite_scores import ScoredSuite, SuiteResult, score_suites, summarise_suites
from treeprobe.tasks.probing.suites import Suite, read_suites
from treeprobe.tasks.reporting.pages import Block, Paragraph
from treeprobe.tasks.reporting.results import Results
from treeprobe.tasks.running.folders import Report, study_folder, write_report
from treeprobe.tasks.running.storage import csv_text, library_versions

FORMAT_VERSION = 1
_REGION_COLUMNS = ("model", "suite", "item", "condition", "region", "region_name", "content", "surprisal")
_ITEM_COLUMNS = ("model", "suite", "item", "prediction", "correct", "unknown_words")


def _item_rows(title: str, scored: ScoredSuite, result: SuiteResult) -> Iterator[tuple[object, ...]]:
    for place, (number, item) in enumerate(scored.suite.items.items()):
        unknown = dict.fromkeys(
            word for condition in item for word in scored.unknown_words.get((number, condition), ())
        )
        for prediction, outcome in enumerate(result["predictions"], 1):
            yield title, scored.suite.name, number, prediction, int(outcome["correct"][place]), " ".join(unknown)


def _tables(
    scored: Mapping[str, Sequence[ScoredSuite]], results: Mapping[str, Sequence[SuiteResult]]
) -> dict[str, str]:
    regions = ((title, *row.values()) for title, suites in scored.items() for each in suites for row in each.regions())
    items = (row for title in scored for each in zip(scored[title], results[title]) for row in _item_rows(title, *each))
    return {"regions": csv_text(_REGION_COLUMNS, regions), "items": csv_text(_ITEM_COLUMNS, items)}


def _opens_a_sentence(suite: Suite) -> bool:
    """Whether a prediction names the region with which one of its sentences starts."""
    named = {(each.condition, each.region) for formula in suite.predictions for each in formula.references}
    firsts = (
        (condition, next(n for n, text in regions.items() if text)) for _, condition, regions in suite.sentences()
    )
    return not named.isdisjoint(firsts)


def _warnings(title: str, model: LanguageModel, scored: Sequence[ScoredSuite], corrected: bool) -> Iterator[str]:
    if items := len({(each.suite.name, number) for each in scored for number, _ in each.unknown_words}):
        yield f"{title} scores a word as <unk> in {items:,} of the items; tables/items.csv names the words"
    if corrected and not model.corrects:
        yield f"{title} is no causal sub-word model, so its scores are not corrected"
    if model.start_token is None and (names := [each.suite.name for each in scored if _opens_a_sentence(each.suite)]):
        yield f"{title} has no start token, so a prediction lacks the score of a first token in {', '.join(names)}"


def run_suites(
    models: Paths,
    suites: Source,
    out: StrPath,
    *,
    corrected: bool = False,
    start_token: str | None = None,
    dtype: str = "float32",
    beam: int = DEFAULT_BEAM,
    plots: bool = True,
    vocabulary: StrPath | None = None,
    device: str = "cpu",
    threads: int | None = None,
    report: Callable[[str, int, int], None] = lambda *_: None,
) -> Results:
    """Test the models on suites or folders of them, write the report into ``out``, and return its results.json."""
    sources, read, conventions, warnings = named_models(models), read_suites(suites), {}, list[str]()
    files = [{"file": Path(suite.path).name, "sha256": digest(suite.path)} for suite in read]

    def score(title: str) -> list[ScoredSuite]:
        model = load_model(sources[title], device, vocabulary, start_token, dtype, beam)
        found = score_suites(model, read, corrected, lambda *at: report(f"scoring {title}", *at))
        conventions[title] = model.conventions(corrected)
        warnings.extend(_warnings(title, model, found, corrected))
        return found

    with study_folder(Path(out)), using_threads(threads):
        scored = {title: score(title) for title in sources}
        report("writing the report", 0, 0)
        results = {title: [each.result() for each in scored[title]] for title in scored}
        summaries = {title: summarise_suites(results[title]) for title in scored}
        record = {
            "version": FORMAT_VERSION,
            "results": [{"model": title, **result} for title in results for result in results[title]],
            "models": [{"model": title, **summary} for title, summary in summaries.items()],
            "suites": files,
            "conventions": conventions,
            "warnings": warnings,
            "environment": library_versions("transformers"),
        }
        blocks: list[Block] = [Paragraph(line, warning=True) for line in warnings]
        blocks += [*accuracy_blocks(results, summaries), conventions_paragraph(conventions)]
        blocks += region_blocks(scored) if plots else ()
        return write_report(Path(out), Report("Test suites", record, blocks, _tables(scored, results)))
