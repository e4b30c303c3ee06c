"""A study's results as a report."""

from collections.abc import Iterator

from treeprobe.tasks.coreference.analysis import Change
from treeprobe.tasks.coreference.probe_report import EFFECTS, result_blocks, source_name
from treeprobe.tasks.coreference.study.config import Study
from treeprobe.tasks.coreference.study.corpus_jobs import EDIT_COUNTS, Size
from treeprobe.tasks.coreference.study.results import Results, Text
from treeprobe.tasks.coreference.wording import change_verdict
from treeprobe.tasks.reporting.pages import Block, Entry, Grid, Heading, Paragraph
from treeprobe.tasks.reporting.tables import p_value


def _scale(study: Study, record: Results, found: Size) -> str:
    more = study.continuation
    parts = [
        f"The training text has {found['sentences']:,} candidate sentences ({found['tokens']:,} tokens), in which "
        f"{' or '.join(study.rewrite.pronouns)} comes before a listed name."
    ]
    for counts in record["rewrites"][:1]:
        parts.append(
            f"{counts['unparsed']:,} were too long or got no parse. A rewrite replaces {counts['edits']:,} names, "
            f"{counts['changed_gender']:,} of them by one of the other gender, and leaves "
            f"{counts['left_alone']['commanded']:,} that a pronoun commands ({study.rewrite.command}) and "
            f"{counts['left_alone']['no person']:,} that seem to be no person."
        )
    if more is None:
        parts.append("Each model is trained from scratch: edited on the rewritten text, control on the original.")
    elif record["background"]:
        parts.append(
            f"The models are not trained from scratch. Each continues from one base, on the candidates {more.repeats} "
            f"times over and {record['background']['tokens']:,} tokens of other sentences; the arms differ only in the "
            "replaced names. Seeds vary the names drawn, the order and the dropout, and not the base."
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
        yield Grid(
            "second-audit",
            "The second audit, which compares each rewritten text, read back, with the original. On the original's "
            "trees, every changed name must match and no commanded one may have changed. Parsed anew, a changed name "
            "counts as commanded where the new name led the parser to another tree.",
            ("text", "licit names changed", "matching", "commanded names", "changed", "other words changed"),
            [(audit["text"], *(f"{audit.get(key):,}" for key in EDIT_COUNTS)) for audit in again],
        )


def _difference_blocks(differences: list[Change]) -> Iterator[Block]:
    def row(change: Change) -> list[str | Entry]:
        found = change["interaction"]
        effects = map(Entry.of, (*change["match_advantage"].values(), found))
        return [change["construction"], *effects, p_value(found["p"]), f"{found['detectable']:.3f}"]

    yield Heading("What rewriting changed")
    yield from (Paragraph(change_verdict(change)) for change in differences)
    yield Grid(
        "differences",
        "Edited less control, paired by seed, item and name, with 95% intervals over all three. Detectable: the true "
        "change in the interaction that would be detected with 80% power.",
        ("construction", *EFFECTS, "p", "detectable"),
        list(map(row, differences)),
    )


def study_blocks(study: Study, record: Results, environment: str) -> Iterator[Block]:
    if record["candidates"]:
        yield Paragraph(_scale(study, record, record["candidates"]))
    if record["differences"]:
        yield from _difference_blocks(record["differences"])
    if record["corpus"]:
        yield from _corpus_blocks(record["corpus"])
    yield from result_blocks(record)
    yield Heading("Training")
    rows = []
    for run in record["runs"]:
        perplexity, minutes = f"{run['perplexity']:.1f}" if run["perplexity"] else "-", run["cpu_seconds"] / 60
        rows.append((run["arm"], str(run["seed"]), f"{run['tokens_seen']:,}", perplexity, f"{minutes:.1f}"))
    caption = "Each model that the study trained. Perplexity is on held-out text, which is never edited."
    yield Grid("training", caption, ("arm", "seed", "tokens seen", "perplexity", "CPU minutes"), rows)
    yield Paragraph(f"Items: {source_name(study.items)}. {environment}")
