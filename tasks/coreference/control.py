"""The positive control: the probe must find Principle C in models of a language that has it, and not otherwise."""

from itertools import islice
from pathlib import Path

from treeprobe.graphs.io.files import StrPath, write_text
from treeprobe.tasks.coreference.generated import (
    COREFERENCE,
    TRUE_INTERACTION,
    generate_sentences,
    generated_items,
    generated_names,
)
from treeprobe.tasks.coreference.jobs import ITEMS, MODEL, NAMES, read_scores, score_step, train_step, write_materials
from treeprobe.tasks.coreference.probe_report import result_blocks
from treeprobe.tasks.coreference.probing import FORMAT_VERSION, compare
from treeprobe.tasks.reporting.pages import Paragraph
from treeprobe.tasks.reporting.results import Results
from treeprobe.tasks.running.folders import Report
from treeprobe.tasks.running.steps import Job, Outcome, Step
from treeprobe.tasks.running.studies import Problems, Progress, Work
from treeprobe.tasks.running.workers import open_workers

LANGUAGES = {"with Principle C": True, "without": False}

_ITEMS = 24
_SETTINGS = {
    "tokenised": True, "embedding_size": 24, "hidden_size": 48, "dropout": 0.0, "batch_size": 32, "steps": 24,
    "epochs": 3, "learning_rate": 0.02,
}  # fmt: skip


def _generate(job: Job, constrained: bool, sentences: int) -> None:
    items = generated_items(_ITEMS)
    text = "".join(f"{line}\n" for line in islice(generate_sentences(constrained, items), sentences))
    write_text(job.folder / "text.txt", text, overwrite=True)
    write_materials(job, items, generated_names())


def run_control(
    out: StrPath,
    *,
    sentences: int = 60_000,
    seeds: int = 3,
    jobs: int | None = None,
    report: Progress = lambda *_: None,
) -> Results:
    """Generate both languages, train ``seeds`` LSTMs on each, and probe them on contexts that they never saw."""
    steps = {name: dict[int, Step]() for name in LANGUAGES}
    for name, constrained in LANGUAGES.items():
        corpus = Step("language", f"generating {name}", _generate, {"constrained": constrained, "sentences": sentences})
        for seed in range(seeds):
            title, names = f"{name}, seed {seed}", corpus / NAMES
            model = train_step(title, [corpus / "text.txt"], names, seed=seed, **_SETTINGS)
            steps[name][seed] = score_step(title, model / MODEL, corpus / ITEMS, names)

    def conclude(outcome: Outcome, problems: Problems) -> Report:
        groups = {name: list(scored.values()) for name in steps if (scored := read_scores(steps[name], outcome))}
        found = compare(groups, generated_items(_ITEMS), generated_names())
        truth = TRUE_INTERACTION
        record = {"version": FORMAT_VERSION, **problems, "sentences": sentences, "true_interaction": truth, **found}
        method = (
            f"Each language has the same {sentences:,} sentences, in which a name refers back to a pronoun with "
            f"probability {COREFERENCE}. With Principle C it never does where a pronoun c-commands it, and the true "
            f"interaction is {truth:.3f}; without, the true interaction is 0. No training sentence starts with a "
            f"context of the items. LSTMs for each language: {seeds}. {outcome.environment()}"
        )
        return Report("Principle C in a generated language", record, [Paragraph(method), *result_blocks(found)])

    work = Work([step for group in steps.values() for step in group.values()], conclude)
    return work.run(Path(out), open_workers(jobs, threads=1), report)
