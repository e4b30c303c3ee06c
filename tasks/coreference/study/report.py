"""A study's results as a report."""

from collections.abc import Iterator
from typing import Any

from treeprobe.tasks.coreference.probe_report import effect_cell, result_blocks
from treeprobe.tasks.coreference.study.config import Study
from treeprobe.tasks.coreference.wording import change_verdict, p_value
from treeprobe.tasks.reporting.pages import Block, Cell, Grid, Heading, Paragraph


def _scale(study: Study, record: dict[str, Any]) -> str:
    found, more = record["candidates"], study.continuation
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


def _corpus_blocks(audits: list[dict[str, Any]]) -> Iterator[Block]:
    def row(audit: dict[str, Any]) -> list[str | Cell]:
        counts = [f"{count:,}" for cells in audit["cells"].values() for count in cells.values()]
        return [audit["text"], *counts, effect_cell(audit["interaction"]) if audit["interaction"] else "-"]

    yield Heading("The corpus")
    yield Grid(
        "corpus",
        "Pairs of a pronoun and a later name, and the interaction that a model of their frequencies would "
        "show (half the difference of two log odds ratios), with a 95% interval over sentences. After a rewrite, a "
        "licit pair can still mismatch where a nearer pronoun has the other gender or another commands the name.",
        ("text", "licit, match", "licit, mismatch", "commanded, match", "commanded, mismatch", "interaction"),
        list(map(row, audits)),
    )
    keys = "licit_changed", "licit_changed_matching", "commanded", "commanded_changed", "other_words_changed"
    if rows := [(audit["text"], *(f"{audit[key]:,}" for key in keys)) for audit in audits if keys[0] in audit]:
        yield Grid(
            "second-audit",
            "The second audit, which compares each rewritten text, read back, with the original. On the original's "
            "trees, every changed name must match and no commanded one may have changed. Parsed anew, a changed name "
            "counts as commanded where the new name led the parser to another tree.",
            ("text", "licit names changed", "matching", "commanded names", "changed", "other words changed"),
            rows,
        )


def _difference_blocks(differences: list[dict[str, Any]]) -> Iterator[Block]:
    def row(change: dict[str, Any]) -> list[str | Cell]:
        found, advantages = change["interaction"], map(effect_cell, change["match_advantage"].values())
        return [
            change["construction"],
            *advantages,
            effect_cell(found),
            p_value(found["p"]),
            f"{found['detectable']:.3f}",
        ]

    yield Heading("What rewriting changed")
    yield from (Paragraph(change_verdict(change)) for change in differences)
    yield Grid(
        "differences",
        "Edited less control, paired by seed, item and name, with 95% intervals over all three. Detectable: the true "
        "change in the interaction that would be found four times in five.",
        ("construction", "advantage, licit", "advantage, Principle C", "interaction", "p", "detectable"),
        list(map(row, differences)),
    )


def study_blocks(study: Study, record: dict[str, Any]) -> Iterator[Block]:
    yield from (Paragraph(text, warning=True) for text in (*record["failures"], *record["warnings"]))
    if record["candidates"]:
        yield Paragraph(_scale(study, record))
    if record["differences"]:
        yield from _difference_blocks(record["differences"])
    if record["corpus"]:
        yield from _corpus_blocks(record["corpus"])
    yield from result_blocks(record)
    yield Heading("Training")
    rows = [
        (
            r["arm"],
            str(r["seed"]),
            f"{r['tokens_seen']:,}",
            f"{r['perplexity']:.1f}" if r["perplexity"] else "-",
            f"{r['cpu_seconds'] / 60:.1f}",
        )
        for r in record["runs"]
    ]
    caption = "Each model that the study trained. Perplexity is on held-out text, which is never edited."
    yield Grid("training", caption, ("arm", "seed", "tokens seen", "perplexity", "CPU minutes"), rows)
    items = study.items.name if study.items else "the shipped, model-written ones"
    yield Paragraph(f"Items: {items}. {record['environment']}")
