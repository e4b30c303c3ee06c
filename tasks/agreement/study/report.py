"""What an agreement study's report adds: the paper's claims, attractors, augmentation and errors."""

from collections.abc import Iterator
from typing import Any

from treeprobe.tasks.agreement.metrics import ATTRACTOR_GROUPS
from treeprobe.tasks.agreement.study import claims
from treeprobe.tasks.agreement.study.mistakes import confident_errors
from treeprobe.tasks.agreement.study.results import Results
from treeprobe.tasks.classification.study import plots
from treeprobe.tasks.classification.study.jobs import Made
from treeprobe.tasks.classification.study.report import Composer
from treeprobe.tasks.classification.study.results import TestSet
from treeprobe.tasks.reporting.pages import Block, Heading, Paragraph
from treeprobe.tasks.reporting.tables import percent
from treeprobe.tasks.running.folders import Report
from treeprobe.tasks.running.studies import Problems


def accuracy_plots(results: Results, training: str, suffix: str) -> Iterator[Block]:
    for number, test in enumerate(results.tests, 1):
        if counts := {(test, group): ATTRACTOR_GROUPS[group] for group in results.counted(test)}:
            name, subject = f"attractors-{number}{suffix}", f"Scores by attractor count on {test}"
            yield plots.groups_plot(results, training, name, subject, counts, "Attractors between subject and verb")
    hard = {column: results.column_name(*column) for column in results.hard_columns()}
    yield plots.groups_plot(results, training, f"tests{suffix}", "Scores on each test", hard)


class _Composer(Composer[Results]):
    introduction = (
        "A present-tense verb is masked, and a model says whether it was singular or plural (Lepori, Linzen and McCoy "
        "2020). An attractor is a noun of the other number between the subject and the verb. Balanced accuracy is the "
        "mean of the accuracies on singular and on plural verbs, so that always giving one answer scores 50."
    )
    method = (
        "The majority baseline always gives the commoner answer. The bag of words is a logistic regression on which "
        "words occur. The nearest noun answers with the number of the last common noun before the verb; where a test "
        "does not mark its nouns, a linear tagger finds them.",
    )
    data_caption = "The sets. Skipped are verbs or draws that gave no item; the job that made a set lists the reasons."

    def __init__(self, results: Results):
        super().__init__(results)
        self.judged = {training: claims.judge_claims(results, training) for training in self.compared}

    def method_paragraphs(self) -> Iterator[str]:
        yield from self.method
        results, columns = self.results, self.results.columns()
        if any(results.published(key, *column) for key, _ in results.log_odds for column in columns):
            yield (
                "Published figures are those of Lepori, Linzen and McCoy (2020), from 81,300 Wikipedia sentences and "
                "GloVe: with other training data they are landmarks, not the same experiment."
            )
        listed = sum(bool(facts.count(group)) for facts in results.tests.values() for group in results.listed_groups)
        if listed > len(columns):
            yield "tables/accuracy.csv also has the groups of items that are not shown here."

    def opening(self, training: str, suffix: str) -> Iterator[Block]:
        if self.judged[training]:
            verdicts, evidence = claims.claim_grids(self.judged[training], suffix)
            yield from (
                Heading("The paper's claims"),
                verdicts,
                Paragraph(claims.rules_for(self.judged[training])),
                evidence,
            )

    def accuracy_plots(self, training: str, suffix: str) -> Iterator[Block]:
        return accuracy_plots(self.results, training, suffix)

    def details(self, training: str, suffix: str) -> Iterator[Block]:
        if curve := plots.augmentation_plot(self.results, training, f"augmentation{suffix}"):
            yield from (Heading("How much augmentation"), curve)
            if gap := claims.gap_grid(self.results, training, f"gap{suffix}"):
                yield gap

    def closing(self, training: str, suffix: str) -> Iterator[Block]:
        return confident_errors(self.results, training, suffix)

    def set_entries(self, made: list[Made]) -> dict[str, str]:
        return {**super().set_entries(made), "Skipped": f"{sum(sum(part['skipped'].values()) for part in made):,}"}

    def class_entries(self, facts: TestSet) -> dict[str, str]:
        return {"Plural (%)": percent(facts.targets.mean())}

    def rows(self) -> dict[str, list[Any]]:
        judged = [claim.row(training) for training, found in self.judged.items() for claim in found]
        return {"claims": judged, **super().rows()}


def compose(results: Results, problems: Problems) -> Report:
    return _Composer(results).report(problems)
