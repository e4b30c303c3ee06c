"""What a study's report says, and in what order."""

from collections.abc import Iterator, Sequence
from typing import Any

from treeprobe.tasks.agreement.study import claims, plots, tables
from treeprobe.tasks.agreement.study.mistakes import confident_errors
from treeprobe.tasks.agreement.study.results import MEASURES, Results
from treeprobe.tasks.studies.pages import Block, Heading, Paragraph
from treeprobe.tasks.studies.provenance import environment, troubles

_METHOD = (
    "A present-tense verb is masked, and a model says whether it was singular or plural (Lepori, Linzen and McCoy "
    "2020). An attractor is a noun of the other number between the subject and the verb. Balanced accuracy is the mean "
    "of the accuracies on singular and on plural verbs, so that always giving one answer scores 50.",
    "Figures are means over seeds. Intervals and tests add the variance over documents, by a jackknife, to that "
    "over seeds, with Satterthwaite's degrees of freedom (Clark's min F'). Comparisons are paired by item and by seed. "
    "tables/accuracy.csv also has the groups that are too small to show here.",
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
        if facts.one_document:
            yield f"{test} is one document, so its intervals treat its sentences as independent."
    for (training, test), count in results.overlaps.items():
        if count > results.tests[test].count("all") / 100:
            yield f"{count:,} items of {test} have the words of a training or validation item of {training}."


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
            rows = tables.comparison_rows(results, training, size, measure)
            record["comparisons"] += rows
            yield tables.comparison_grid(rows, f"paired-{name}")

    if curve := plots.augmentation_plot(results, training, f"augmentation{suffix}"):
        yield from (Heading("How much augmentation"), curve)
        if gap := claims.gap_grid(results, training, f"gap{suffix}"):
            yield gap

    yield Heading("Learning curves")
    yield plots.learning_plot(results, training, f"learning{suffix}")
    yield tables.training_grid(results, training, f"training{suffix}")
    yield from confident_errors(results, training, suffix)


def compose(results: Results, warnings: Sequence[str]) -> tuple[list[Block], dict[str, Any]]:
    """The report's blocks, and its figures for results.json."""
    study = results.study
    record: dict[str, Any] = {"version": 1, "title": study.title, **troubles(results.outcome, warnings)}
    record["warnings"] += caveats(results)
    record |= {"claims": [], "accuracy": list(tables.accuracy_rows(results)), "comparisons": []}
    record["runs"] = list(tables.seed_rows(results))
    blocks: list[Block] = [Paragraph(text, warning=True) for text in (*record["failures"], *record["warnings"])]
    for number, training in enumerate(study.training if results.tests else (), 1):
        several = len(study.training) > 1
        blocks += [Heading(f"Trained on {training}")] * several
        for block in _training_blocks(results, training, f"-{number}" * several, record):
            blocks.append(Heading(block.text, block.level + several) if isinstance(block, Heading) else block)
    blocks += [Heading("Data and method"), tables.data_grid(results), *map(Paragraph, _METHOD)]
    blocks.append(Paragraph(f"Seeds: {', '.join(map(str, study.seeds))}. {environment(results.outcome)}"))
    return blocks, record
