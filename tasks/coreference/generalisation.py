"""Structural generalisation: does Principle C, learnt in some constructions, extend to the others?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from treeprobe.graphs.io.files import StrPath, write_text
from treeprobe.graphs.treebanks.writers import bracket_text
from treeprobe.models.language.scoring import DEFAULT_BEAM, beam_note
from treeprobe.tasks.coreference.analysis import Change, Comparison, Result
from treeprobe.tasks.coreference.changes import change_grid, changes
from treeprobe.tasks.coreference.generated import TRUE_INTERACTION
from treeprobe.tasks.coreference.jobs import ITEMS, MODEL, NAMES, read_scores, score_step, train_step, write_materials
from treeprobe.tasks.coreference.materials import Item
from treeprobe.tasks.coreference.nested import GROUPS, nested_items, nested_names, nested_trees
from treeprobe.tasks.coreference.probe_report import result_blocks
from treeprobe.tasks.coreference.probing import FORMAT_VERSION, compare
from treeprobe.tasks.reporting.pages import Block, Entry, Grid, Heading, Paragraph
from treeprobe.tasks.reporting.results import Results
from treeprobe.tasks.running.folders import Report
from treeprobe.tasks.running.steps import Job, Outcome, Step
from treeprobe.tasks.running.studies import Problems, Progress, Work
from treeprobe.tasks.running.workers import open_workers

MODELS: dict[str, dict[str, Any]] = {
    "RNNG": {"architecture": "rnng"},
    "right-branching": {"architecture": "rnng", "control": "right"},
    "random trees": {"architecture": "rnng", "control": "random"},
    "LSTM": {"architecture": "lstm"},
}
_SETTINGS: dict[str, Any] = {
    "embedding_size": 24, "hidden_size": 48, "dropout": 0.0, "batch_size": 32, "steps": 24, "epochs": 7,
    "learning_rate": 0.02,
}  # fmt: skip
"""Chosen so that a pilot LSTM and RNNG, which were scored on the trained constructions alone, learnt those."""
_ITEMS, _TREES = 8, "trees.ptb"
_GROUP = {construction: group for group, constructions in GROUPS.items() for construction in constructions}


def _generate(job: Job, sentences: int) -> int:
    """Returns the number of words."""
    items = nested_items(_ITEMS)
    drawn = list(islice(nested_trees(items), sentences))
    write_text(job.folder / _TREES, "".join(map(bracket_text, drawn)), overwrite=True)
    write_materials(job, items, nested_names())
    return sum(len(sentence.words) for sentence in drawn)


def _design_blocks(sentences: int, seeds: int, items: Sequence[Item]) -> Iterator[Block]:
    yield Paragraph(
        f"Every model learns from the same {sentences:,} sentences of a generated language that obeys Principle C, "
        f"with a true interaction of {TRUE_INTERACTION:.3f}. A name follows a pronoun only in the trained "
        "constructions, and only where word order alone tells whether the pronoun c-commands it. The other three "
        "groups of items show which rule a model has drawn from that. The RNNG learns from the true trees, and its "
        f"controls from right-branching and random ones. Seeds for each model: {seeds}."
    )
    examples = {item.construction: item.contexts[::2] for item in reversed(items)}
    caption = f"One of each construction's {_ITEMS} items. No training sentence starts with a context of any item."
    rows = [(group, construction, *examples[construction]) for construction, group in _GROUP.items()]
    yield Grid("items", caption, ("group", "construction", "licit", "Principle C"), rows, text_columns=4)


def _comparison_blocks(leads: Sequence[Change], apart: Sequence[Result]) -> Iterator[Block]:
    if leads:
        yield Heading("What the true trees add")
        yield change_grid(leads)
    if apart:
        yield Heading("Each construction")
        entries = {(each["construction"], each["model"]): Entry.of(each["interaction"]) for each in apart}
        models = list(dict.fromkeys(each["model"] for each in apart))
        rows: list[list[str | Entry]] = [[name, *(entries[name, model] for model in models)] for name in _GROUP]
        yield Grid("constructions", "The interaction, with its 95% interval.", ("construction", *models), rows)


def _conclude(
    corpus: Step, steps: Mapping[str, Mapping[int, Step]], seeds: int, outcome: Outcome, problems: Problems
) -> Report:
    items, names, sentences = nested_items(_ITEMS), nested_names(), corpus.arguments["sentences"]
    grouped = [replace(item, construction=_GROUP[item.construction]) for item in items]
    scored = {model: read_scores(own, outcome) for model, own in steps.items()}
    groups = {model: list(own.values()) for model, own in scored.items() if own}
    found: Comparison = {**compare(groups, grouped, names), "joint_regressions": []}
    apart = compare(groups, items, names)["results"]
    leads = list(changes(scored, [("RNNG", other) for other in MODELS if other != "RNNG"], grouped, names))
    record = {
        "version": FORMAT_VERSION, **problems, "sentences": sentences, "beam": DEFAULT_BEAM,
        "words": done.result if (done := outcome.finished.get(corpus)) else None,
        "true_interaction": TRUE_INTERACTION, **found, "differences": leads,
        "constructions": [{"model": r["model"], "construction": r["construction"], **r["interaction"]} for r in apart],
    }  # fmt: skip
    blocks = [*_design_blocks(sentences, seeds, items), *result_blocks(found), *_comparison_blocks(leads, apart)]
    blocks += [Paragraph(beam_note(DEFAULT_BEAM)), Paragraph(outcome.environment())]
    return Report("Generalising Principle C to new constructions", record, blocks)


def run_generalisation(
    out: StrPath,
    *,
    sentences: int = 15_000,
    seeds: int = 5,
    jobs: int | None = None,
    report: Progress = lambda *_: None,
) -> Results:
    """Train an RNNG, its control trees and an LSTM on a generated language, and probe held-out constructions.

    The report goes into the folder ``out``. Repeating the call resumes it.
    """
    corpus = Step("nested language", "generating the language", _generate, {"sentences": sentences})
    steps = {model: dict[int, Step]() for model in MODELS}
    for seed in range(seeds):
        for model, options in MODELS.items():
            title, names = f"{model}, seed {seed}", corpus / NAMES
            trained = train_step(title, [], names, trees=[corpus / _TREES], seed=seed, **options, **_SETTINGS)
            steps[model][seed] = score_step(title, trained / MODEL, corpus / ITEMS, names)
    scoring = [own[seed] for seed in range(seeds) for own in steps.values()]
    work = Work(scoring, lambda outcome, problems: _conclude(corpus, steps, seeds, outcome, problems))
    return work.run(Path(out), open_workers(jobs, threads=1), report)
