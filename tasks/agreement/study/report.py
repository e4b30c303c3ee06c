"""What a study's report says, and in what order."""

from collections.abc import Iterator
from typing import Any

from treeprobe.tasks.agreement.study import claims, comparisons, plots, tables
from treeprobe.tasks.agreement.study.mistakes import confident_errors
from treeprobe.tasks.agreement.study.results import MEASURES, Results
from treeprobe.tasks.reporting.pages import Block, Heading, Paragraph
from treeprobe.tasks.running.folders import Report, csv_tables
from treeprobe.tasks.running.studies import Problems

_TASK = (
    "A present-tense verb is masked, and a model says whether it was singular or plural (Lepori, Linzen and McCoy "
    "2020). An attractor is a noun of the other number between the subject and the verb. Balanced accuracy is the mean "
    "of the accuracies on singular and on plural verbs, so that always giving one answer scores 50."
)
_FEW_DOCUMENTS = 10
_METHOD = (
    "Figures are means over seeds. An interval joins two t margins, one over documents (by a jackknife) and one over "
    "seeds, by adding their squares. Comparisons are paired by item and by seed. tables/accuracy.csv also has the "
    "groups that are too small to show here.",
    "The bag of words is a logistic regression on which words occur. The nearest noun answers with the number of the "
    "last common noun before the verb; where a test does not mark its nouns, a linear tagger finds them. Published "
    "figures are the paper's, from 81,300 Wikipedia sentences and GloVe: with other training data they are landmarks, "
    "not the same experiment.",
)


def caveats(results: Results) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    if len(results.study.seeds) == 1:
        yield "There is one seed, so the intervals and tests leave out the chance in training."
    for test, facts in results.tests.items():
        if facts.undivided:
            yield f"A source of {test} marks no documents, so the intervals treat its sentences as independent."
        if facts.document_count() < _FEW_DOCUMENTS:
            yield f"{test} has only {facts.document_count()} documents, which makes its intervals wide."
        if (repeats := len(facts.keys) - len(set(facts.keys))) > len(facts.keys) / 50:
            yield f"{repeats:,} items of {test} repeat another of its items, which makes its intervals too narrow."
    for (training, test), count in results.overlaps.items():
        if count > results.tests[test].count("all") / 100:
            yield f"{count:,} items of {test} have the words of a training or validation item of {training}."


def _compared(results: Results, pairs: comparisons.Pairs, measure: str, name: str, record: dict[str, Any]) -> Block:
    rows = comparisons.comparison_rows(results, pairs, measure)
    record["comparisons"] += rows
    return comparisons.comparison_grid(rows, f"paired-{name}")


def _training_blocks(results: Results, training: str, suffix: str, record: dict[str, Any]) -> Iterator[Block]:
    study = results.study
    if judged := claims.judge_claims(results, training):
        yield Heading("The paper's claims")
        verdicts, evidence = claims.claim_grids(judged, suffix)
        yield from (verdicts, Paragraph(claims.RULES), evidence)
        for claim in judged:
            by_measure = {f"by_{measure}": claim.verdict(measure).text for measure in MEASURES}
            record["claims"].append({"training": training, "claim": claim.text, **by_measure})

    yield Heading("Accuracy")
    yield from plots.accuracy_plots(results, training, suffix)
    stages = [
        (size, measure, f"{measure.split('_')[0]}-{'after' if size else 'before'}{suffix}")
        for size in study.sizes[:2]
        for measure in MEASURES
    ]
    yield from (tables.accuracy_grid(results, training, *stage) for stage in stages)

    if len(study.encoders) > 1:
        yield Heading("Paired tests")
        for size, measure, name in stages:
            yield _compared(results, comparisons.between_encoders(results, training, size), measure, name, record)

    if curve := plots.augmentation_plot(results, training, f"augmentation{suffix}"):
        yield from (Heading("How much augmentation"), curve)
        if gap := claims.gap_grid(results, training, f"gap{suffix}"):
            yield gap

    yield Heading("Learning curves")
    yield plots.learning_plot(results, training, f"learning{suffix}")
    yield tables.training_grid(results, training, f"training{suffix}")
    yield from confident_errors(results, training, suffix)


def compose(results: Results, problems: Problems) -> Report:
    """The report's blocks, and its figures for results.json."""
    study = results.study
    record: dict[str, Any] = {"version": 1, "title": study.title, **problems}
    record["warnings"] += caveats(results)
    record |= {"claims": [], "accuracy": list(tables.accuracy_rows(results)), "comparisons": []}
    record["runs"] = list(tables.seed_rows(results))
    blocks: list[Block] = [Paragraph(_TASK)]
    if results.tests and (pairs := comparisons.between_training_sets(results)):
        blocks.append(Heading("The training sets compared"))
        blocks += [_compared(results, pairs, measure, f"{measure.split('_')[0]}-sets", record) for measure in MEASURES]
    for number, training in enumerate(study.training if results.tests else (), 1):
        several = len(study.training) > 1
        blocks += [Heading(f"Trained on {training}")] * several
        for block in _training_blocks(results, training, f"-{number}" * several, record):
            blocks.append(Heading(block.text, block.level + several) if isinstance(block, Heading) else block)
    blocks += [Heading("Data and method"), tables.data_grid(results), *map(Paragraph, _METHOD)]
    blocks.append(Paragraph(f"Seeds: {', '.join(map(str, study.seeds))}. {results.outcome.environment()}"))
    return Report(study.title, record, blocks, csv_tables(record, "accuracy", "comparisons", "runs"))
