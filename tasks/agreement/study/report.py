"""What a study's report says, and in what order."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from treeprobe.tasks.agreement.metrics import ATTRACTOR_GROUPS
from treeprobe.tasks.agreement.study import claims
from treeprobe.tasks.agreement.study.jobs import Made
from treeprobe.tasks.agreement.study.mistakes import confident_errors
from treeprobe.tasks.agreement.study.results import Results
from treeprobe.tasks.classification.study import plots, searches, tables
from treeprobe.tasks.classification.study.comparisons import (
    Comparison,
    between_encoders,
    between_training_sets,
    comparison_grid,
)
from treeprobe.tasks.classification.study.jobs import Answered
from treeprobe.tasks.reporting.figures import wrapped
from treeprobe.tasks.reporting.pages import Block, Grid, Heading, Paragraph
from treeprobe.tasks.reporting.tables import percent
from treeprobe.tasks.running.folders import Report, csv_tables
from treeprobe.tasks.running.studies import Problems

_TASK = (
    "A present-tense verb is masked, and a model says whether it was singular or plural (Lepori, Linzen and McCoy "
    "2020). An attractor is a noun of the other number between the subject and the verb. Balanced accuracy is the mean "
    "of the accuracies on singular and on plural verbs, so that always giving one answer scores 50."
)
_METHOD = (
    "Figures are means over seeds. An interval joins two t margins, one over documents (by a jackknife) and one over "
    "seeds, by adding their squares. Comparisons are paired by item and by seed. tables/accuracy.csv also has the "
    "groups that are too small to show here.",
    "The bag of words is a logistic regression on which words occur. The nearest noun answers with the number of the "
    "last common noun before the verb; where a test does not mark its nouns, a linear tagger finds them. Published "
    "figures are the paper's, from 81,300 Wikipedia sentences and GloVe: with other training data they are landmarks, "
    "not the same experiment.",
)


@dataclass(frozen=True)
class _Findings:
    """What was found with one training set."""

    training: str
    judged: list[claims.Claim]
    compared: dict[tuple[int, str], list[Comparison]]
    """By augmentation size and measure."""

    @classmethod
    def of(cls, results: Results, training: str) -> "_Findings":
        stages = product(results.study.sizes[:2], results.measures)
        compared = {stage: between_encoders(results, training, *stage) for stage in stages}
        return cls(training, claims.judge_claims(results, training), compared)


def _test_entries(results: Results, test: str) -> list[str]:
    facts, finished = results.tests[test], results.outcome.finished
    scored: Iterator[Answered | None] = (
        finished[step].result for key, step in results.plan.answers.items() if key[2] == test and step in finished
    )
    unknown = max((result["unknown_word_share"] for result in scored if result), default=None)
    repeats = max(results.overlaps[training, test] for training in results.study.training)
    units = f"{facts.document_count():,}" + " (sentences)" * facts.undivided
    return [units, percent(facts.targets.mean()), percent(unknown), f"{repeats:,}"]


def _data_grid(results: Results) -> Grid:
    rows, finished = [], results.outcome.finished
    for (role, name), steps in results.plan.sets.items():
        if results.files(role, name):
            made: list[Made] = [finished[step].result for step in steps]
            row = [name, role, f"{sum(part['items'] for part in made):,}"]
            row.append(f"{sum(sum(part['skipped'].values()) for part in made):,}")
            rows.append(row + (_test_entries(results, name) if role == "test" else [""] * 4))
    header = ["Set", "Role", "Items", "Skipped", "Documents", "Plural (%)"]
    header += ["Most words without a vector (%)", "Most items seen in training"]
    caption = "The sets. Skipped are verbs or draws that gave no item; the job that made a set lists the reasons."
    return Grid("data", caption, header, rows, text_columns=2)


def _training_blocks(results: Results, found: _Findings, suffix: str) -> Iterator[Block]:
    training = found.training
    if found.judged:
        verdicts, evidence = claims.claim_grids(found.judged, suffix)
        yield from (Heading("The paper's claims"), verdicts, Paragraph(claims.RULES), evidence)

    yield Heading("Accuracy")
    for number, test in enumerate(results.tests, 1):
        if counts := {(test, group): ATTRACTOR_GROUPS[group] for group in results.counted(test)}:
            name, subject = f"attractors-{number}{suffix}", f"By attractor count on {test}"
            yield plots.groups_plot(results, training, name, subject, counts, "Attractors between subject and verb")
    hard = {column: wrapped(results.column_name(*column), 14) for column in results.hard_columns()}
    yield plots.groups_plot(results, training, f"tests{suffix}", "On each test, or its items with attractors", hard)
    names = {(size, m): f"{m.split('_')[0]}-{'after' if size else 'before'}{suffix}" for size, m in found.compared}
    yield from (tables.accuracy_grid(results, training, *stage, name) for stage, name in names.items())

    if any(found.compared.values()):
        yield Heading("Paired tests")
        yield from (comparison_grid(results, found.compared[stage], name) for stage, name in names.items())

    if curve := plots.augmentation_plot(results, training, f"augmentation{suffix}"):
        yield from (Heading("How much augmentation"), curve)
        if gap := claims.gap_grid(results, training, f"gap{suffix}"):
            yield gap

    if grids := list(searches.candidate_grids(results, training, suffix)):
        yield Heading("The choice of settings")
        yield from grids

    yield Heading("Learning curves")
    yield plots.learning_plot(results, training, f"learning{suffix}")
    yield tables.training_grid(results, training, f"training{suffix}")
    yield from confident_errors(results, training, suffix)


def _blocks(results: Results, sets: dict[str, list[Comparison]], findings: list[_Findings]) -> Iterator[Block]:
    yield Paragraph(_TASK)
    if any(sets.values()):
        yield Heading("The training sets compared")
        yield from (comparison_grid(results, sets[measure], f"{measure.split('_')[0]}-sets") for measure in sets)
    for number, found in enumerate(findings, 1):
        if len(findings) == 1:
            yield from _training_blocks(results, found, "")
            continue
        yield Heading(f"Trained on {found.training}")
        for block in _training_blocks(results, found, f"-{number}"):
            yield Heading(block.text, block.level + 1) if isinstance(block, Heading) else block
    yield from (Heading("Data and method"), _data_grid(results))
    yield from map(Paragraph, _METHOD)
    yield Paragraph(f"Seeds: {', '.join(map(str, results.study.seeds))}. {results.outcome.environment()}")


def compose(results: Results, problems: Problems) -> Report:
    study = results.study
    sets = {measure: between_training_sets(results, measure) for measure in results.measures}
    findings = [_Findings.of(results, training) for training in study.training if results.tests]
    compared = [*sets.values(), *(table for found in findings for table in found.compared.values())]
    record = {
        "version": 1,
        "title": study.title,
        "failures": problems["failures"],
        "warnings": [*problems["warnings"], *results.caveats()],
        "claims": [claim.row(found.training) for found in findings for claim in found.judged],
        "accuracy": list(tables.accuracy_rows(results)),
        "comparisons": [each.row(results.group_key) for table in compared for each in table],
        "runs": list(tables.seed_rows(results)),
        "candidates": list(searches.candidate_rows(results)),
    }
    blocks = list(_blocks(results, sets, findings))
    return Report(study.title, record, blocks, csv_tables(record, "accuracy", "comparisons", "runs", "candidates"))
