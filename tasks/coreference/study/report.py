"""A study's results as a report."""

from collections.abc import Iterator

from treeprobe.models.language.scoring import beam_note
from treeprobe.tasks.coreference.changes import change_grid
from treeprobe.tasks.coreference.probe_report import DEFINITIONS, PRINCIPLE_C, result_blocks, source_name
from treeprobe.tasks.coreference.study.config import Study
from treeprobe.tasks.coreference.study.corpus_jobs import EDIT_COUNTS, Size
from treeprobe.tasks.coreference.study.plan import EDITED, SHAM
from treeprobe.tasks.coreference.study.results import Results, Text
from treeprobe.tasks.coreference.wording import change_verdicts
from treeprobe.tasks.reporting.pages import Block, Entry, Grid, Heading, Paragraph


def _scale(study: Study, record: Results, found: Size) -> str:
    more = study.continuation
    parts = [
        f"The training text has {found['sentences']:,} candidate sentences ({found['tokens']:,} tokens), in which "
        f"{' or '.join(study.rewrite.pronouns)} comes before a listed name."
    ]
    if too_deep := found.get("too_deep"):
        parts.append(f"The study skipped {too_deep:,} of the corpus's trees as too deep or too long for the stack.")
    first = {counts["arm"]: counts for counts in reversed(record["rewrites"])}
    if counts := first.get(EDITED):
        parts += [f"{counts['unparsed']:,} were too long or got no parse."] * bool(counts["unparsed"])
        parts.append(
            f"A rewrite replaces {counts['edits']:,} names, "
            f"{counts['changed_gender']:,} of them by one of the other gender, and leaves "
            f"{counts['left_alone']['commanded']:,} that a pronoun commands ({study.rewrite.command}) and "
            f"{counts['left_alone']['no person']:,} that seem to be no person."
        )
    if counts := first.get(SHAM):
        parts.append(
            f"A sham rewrite replaces {counts['edits']:,} names in the same way, {counts['changed_gender']:,} of them "
            "by one of the other gender, but chooses them at random, whether or not a pronoun commands them."
        )
    if more is None:
        parts.append("Each model is trained from scratch.")
    elif record["background"]:
        times = "once" if more.repeats == 1 else f"{more.repeats} times over"
        limit = f", stopping after {more.training.max_tokens:,} tokens" if more.training.max_tokens else ""
        parts.append(
            f"The models are not trained from scratch. Each continues from its architecture's base, on the candidates "
            f"{times} and {record['background']['tokens']:,} tokens of other sentences{limit}; the arms differ only in "
            "the replaced names. Seeds vary the names drawn, the order and the dropout, and not the base."
        )
    parts.append(
        "Replacements are drawn evenly, so the edited arm also sees rare names more often than the control does, and "
        "only where they are licit."
    )
    return " ".join(parts)


def _corpus_blocks(audits: list[Text]) -> Iterator[Block]:
    def row(audit: Text) -> list[str | Entry]:
        counts = [f"{count:,}" for cells in audit["cells"].values() for count in cells.values()]
        return [audit["text"], *counts, Entry.of(audit["interaction"]) if audit["interaction"] else "-"]

    yield Heading("The corpus")
    yield Grid(
        "corpus",
        "Pairs of a pronoun and a later name, and the interaction that a model of their frequencies would "
        "show (half the difference of two log odds ratios), with a 95% interval over sentences. After a rewrite, a "
        "licit pair can still mismatch where a nearer pronoun has the other gender or another commands the name.",
        ("text", "licit, match", "licit, mismatch", "commanded, match", "commanded, mismatch", "interaction"),
        list(map(row, audits)),
    )
    if again := [audit for audit in audits if "commanded" in audit]:
        notes = {
            SHAM: " A sham rewrite changes both kinds.",
            "anew": " Parsed anew, a changed name counts as commanded where it led the parser to another tree.",
        }
        yield Grid(
            "second-audit",
            "The second audit, which compares each rewritten text, read back, with the original. On the original's "
            "trees, every changed name must match and no commanded one may have changed."
            + "".join(note for word, note in notes.items() if any(word in audit["text"] for audit in again)),
            ("text", "licit names changed", "matching", "commanded names", "changed", "other words changed"),
            [(audit["text"], *(f"{audit.get(key):,}" for key in EDIT_COUNTS)) for audit in again],
        )


def study_blocks(study: Study, record: Results, environment: str) -> Iterator[Block]:
    yield from map(Paragraph, (PRINCIPLE_C, DEFINITIONS))
    yield Paragraph(
        "This study asks whether a model learns Principle C from a text that shows it more strongly. A rewrite gives a "
        "name the gender of an earlier pronoun wherever that pronoun does not command it. Each way of training is an "
        "arm: the edited arm sees the rewritten text, and the control arm the original."
    )
    if record["candidates"]:
        yield Paragraph(_scale(study, record, record["candidates"]))
    if record["differences"]:
        yield Heading("What rewriting changed")
        yield from map(Paragraph, change_verdicts(record["differences"]))
        yield change_grid(record["differences"])
    if record["corpus"]:
        yield from _corpus_blocks(record["corpus"])
    yield from result_blocks(record, define=False)
    yield Heading("Training")
    rows = []
    for run in record["runs"]:
        perplexity, minutes = f"{run['perplexity']:.1f}" if run["perplexity"] else "-", run["cpu_seconds"] / 60
        which = run["architecture"].upper(), run["arm"], str(run["seed"])
        rows.append((*which, f"{run['tokens_seen']:,}", perplexity, f"{minutes:.1f}"))
    caption = "Each model that the study trained. Perplexity is on held-out text, which is never edited."
    caption += " An RNNG's is that of the words and their trees together." * bool(record["beam"])
    header = "architecture", "arm", "seed", "tokens seen", "perplexity", "CPU minutes"
    yield Grid("training", caption, header, rows, text_columns=2)
    if record["beam"]:
        yield Paragraph(beam_note(record["beam"]))
    yield Paragraph(f"Items: {source_name(study.items)}. {environment}")
