"""What the report of any study of classifiers says, and in what order. A task adds its own parts."""

from collections.abc import Iterator
from itertools import product
from typing import Any, ClassVar, Generic, TypeVar

from treeprobe.models.encoders.registry import describe_encoder, find_encoder, split_name
from treeprobe.tasks.classification.study import plots, searches, sweeps, tables
from treeprobe.tasks.classification.study.comparisons import between_encoders, between_training_sets, comparison_grid
from treeprobe.tasks.classification.study.jobs import Answered, Made
from treeprobe.tasks.classification.study.results import Results, TestSet
from treeprobe.tasks.reporting.pages import Block, Grid, Heading, Paragraph
from treeprobe.tasks.reporting.tables import percent
from treeprobe.tasks.running.folders import Report, csv_tables
from treeprobe.tasks.running.studies import Problems

R = TypeVar("R", bound=Results)


class Composer(Generic[R]):
    """A ``suffix`` ends the names of one training set's tables and figures."""

    introduction: ClassVar[str]
    method: ClassVar[tuple[str, ...]]
    """Paragraphs that follow those on the models and on intervals."""
    data_caption: ClassVar[str] = "The training and test data."
    table_names: ClassVar[tuple[str, ...]] = ("accuracy", "comparisons", "runs", "candidates")
    """The lists of ``rows`` that become CSV files."""

    def __init__(self, results: R):
        self.results, self.study = results, results.study
        self.sets = {measure: between_training_sets(results, measure) for measure in results.measures}
        stages = list(product(self.study.sizes[:2], results.measures))
        self.compared = {
            training: {stage: between_encoders(results, training, *stage) for stage in stages}
            for training in self.study.training
            if results.tests
        }

    def terms(self) -> Iterator[str]:
        """Sentences that end the introduction by defining what only some studies have."""
        yield from ()

    def opening(self, training: str, suffix: str) -> Iterator[Block]:
        yield from ()

    def accuracy_plots(self, training: str, suffix: str) -> Iterator[Block]:
        yield from ()

    def details(self, training: str, suffix: str) -> Iterator[Block]:
        """What follows the paired tests."""
        yield from ()

    def closing(self, training: str, suffix: str) -> Iterator[Block]:
        yield from ()

    def method_paragraphs(self) -> Iterator[str]:
        """``method``, to which a task may add what holds of some studies only."""
        yield from self.method

    def _on_intervals(self) -> str:
        paired = any(self.sets.values()) or any(table for found in self.compared.values() for table in found.values())
        text = (
            "A 95% interval allows for which documents happened to be in the test. That margin comes from leaving out "
            "each document in turn (a jackknife)."
        )
        if len(self.study.seeds) == 1:
            return text + " Two models are compared on the same items (a paired test)." * paired
        text += (
            " Each model is trained several times, from different random seeds, and its score is the mean. The "
            "interval therefore has a second margin, over seeds. Both are t margins, and their squares are added."
        )
        return text + " Two models are compared on the same items and with the same seeds (a paired test)." * paired

    def _model_grid(self) -> Grid:
        rows = []
        for name, model in self.study.models().items():
            encoders = dict.fromkeys(candidate.settings.encoder for candidate in self.study.candidates(model))
            rows += [[name, split_name(each)[1], describe_encoder(find_encoder(each))] for each in encoders]
        caption = "The encoder of each model, which is the network that reads the sentence."
        return Grid("models", caption, ("Model", "Encoder", "What the encoder is"), rows, text_columns=3)

    def set_entries(self, made: list[Made]) -> dict[str, str]:
        """What the table of data says of any set, by column."""
        return {"Items": f"{sum(part['items'] for part in made):,}"}

    def class_entries(self, facts: TestSet) -> dict[str, str]:
        """What it says of a test's classes."""
        return {}

    def _test_entries(self, test: str) -> dict[str, str]:
        results = self.results
        facts, finished = results.tests[test], results.outcome.finished
        scored: Iterator[Answered | None] = (
            finished[step].result for key, step in results.plan.answers.items() if key[2] == test and step in finished
        )
        shares = (result["unknown_word_share"] for result in scored if result and "unknown_word_share" in result)
        seen = max(results.overlaps[name, test] for name in self.study.training)
        return {
            "Documents": f"{facts.document_count():,}" + " (sentences)" * facts.undivided,
            **self.class_entries(facts),
            "Words without a vector (%)": percent(max(shares, default=None)),
            "Also in training": f"{seen:,}",
        }

    def _data_grid(self) -> Grid:
        results, entries = self.results, []
        for (role, name), steps in results.plan.sets.items():
            if results.files(role, name):
                made = self.set_entries([results.outcome.finished[step].result for step in steps])
                tested = self._test_entries(name) if role == "test" else {}
                entries.append({"Set": name, "Role": role, **made, **tested})
        header = list(max(entries, key=len, default=["Set", "Role"]))
        rows = [[entry.get(column, "") for column in header] for entry in entries]
        caption = self.data_caption
        if results.tests:
            caption += " The last two columns count a test's words that have no vector and its items that were seen in"
            caption += " training, each for the model that has most."
        return Grid("data", caption, header, rows, text_columns=2)

    def table_name(self, size: int, measure: str) -> str:
        return f"{measure.split('_')[0]}-{'after' if size else 'before'}"

    def _training_blocks(self, training: str, suffix: str) -> Iterator[Block]:
        results, compared = self.results, self.compared[training]
        yield from self.opening(training, suffix)

        yield Heading("Accuracy")
        yield from sweeps.reported_plots(results, training, suffix)
        yield from self.accuracy_plots(training, suffix)
        names = {stage: self.table_name(*stage) + suffix for stage in compared}
        yield from (tables.accuracy_grid(results, training, *stage, name) for stage, name in names.items())

        if any(compared.values()):
            yield Heading("Paired tests")
            yield from (comparison_grid(results, compared[stage], name) for stage, name in names.items())
        yield from self.details(training, suffix)

        if grids := list(searches.candidate_grids(results, training, suffix)):
            yield Heading("The choice of settings")
            yield from sweeps.layer_search_plots(results, training, suffix)
            yield from grids

        yield Heading("Learning curves")
        yield plots.learning_plot(results, training, f"learning{suffix}")
        yield tables.training_grid(results, training, f"training{suffix}")
        yield from self.closing(training, suffix)

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(" ".join([self.introduction, *self.terms()]))
        if any(self.sets.values()):
            yield Heading("The training sets compared")
            for measure, found in self.sets.items():
                yield comparison_grid(self.results, found, f"{measure.split('_')[0]}-sets")
        for number, training in enumerate(self.compared, 1):
            if len(self.compared) == 1:
                yield from self._training_blocks(training, "")
                continue
            yield Heading(f"Trained on {training}")
            for block in self._training_blocks(training, f"-{number}"):
                yield Heading(block.text, block.level + 1) if isinstance(block, Heading) else block
        yield from (Heading("Data and method"), self._data_grid(), self._model_grid())
        yield from map(Paragraph, (self._on_intervals(), *self.method_paragraphs()))
        yield Paragraph(f"Seeds: {', '.join(map(str, self.study.seeds))}. {self.results.outcome.environment()}")

    def rows(self) -> dict[str, list[Any]]:
        """The lists of results.json."""
        results = self.results
        compared = [*self.sets.values(), *(table for found in self.compared.values() for table in found.values())]
        return {
            "accuracy": list(tables.accuracy_rows(results)),
            "comparisons": [each.row(results.group_key) for table in compared for each in table],
            "runs": list(tables.seed_rows(results)),
            "candidates": list(searches.candidate_rows(results)),
        }

    def report(self, problems: Problems) -> Report:
        warnings = [*problems["warnings"], *self.results.caveats()]
        record = {"version": 1, "title": self.study.title, **problems, "warnings": warnings, **self.rows()}
        return Report(self.study.title, record, list(self._blocks()), csv_tables(record, *self.table_names))
