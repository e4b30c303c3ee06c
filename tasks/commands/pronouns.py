"""Commands for the pronouns and names of a corpus."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from treeprobe.tasks import coreference
from treeprobe.tasks.commands.coreference import Names
from treeprobe.tasks.commands.lm import Tokenised
from treeprobe.tasks.commands.options import Device, Jobs, Json, Layout, Overwrite, Scheduler
from treeprobe.tasks.commands.terminal import progress_bar, show
from treeprobe.tasks.commands.treebanks import Models
from treeprobe.tasks.reporting.tables import interval, table

if TYPE_CHECKING:
    from treeprobe.tasks.coreference.auditing import Audit

Command = Annotated[
    str, Option("--command", metavar="strict|extended", help="extended lets the object of `to` command its VP.")
]

_MOST_PAIRS = 30


def _chosen(pronouns: list[str] | None) -> dict[str, Any]:
    return {"pronouns": [word.strip().lower() for each in pronouns for word in each.split(",")]} if pronouns else {}


def _audit_lines(found: "Audit") -> list[str]:
    pairs = found["pairs"]
    lines = [f"{len(pairs):,} pairs of a pronoun and a later name in {found['sentences']:,} sentences"]
    if not pairs:
        return lines
    words = {True: "yes", False: "no"}
    rows = [
        (p["pair"], p["sentence"], p["pronoun"], p["name"], words[p["commands"]], words[p["person"]])
        for p in pairs[:_MOST_PAIRS]
    ]
    lines += ["", *table(("pair", "sentence", "pronoun", "name", "commands", "person"), rows, 6)]
    lines += [f"and {len(pairs) - len(rows):,} more, which --json lists"] * (len(pairs) > len(rows))
    counts = [(name, f"{cells['match']:,}", f"{cells['mismatch']:,}") for name, cells in found["cells"].items()]
    lines += ["", *table(("", "match", "mismatch"), counts), ""]
    lines += [f"left out {found['no_person']:,} whose name seems to be no person"] * (found["no_person"] > 0)
    if effect := found["interaction"]:
        return [*lines, f"the corpus's interaction is {effect['estimate']:+.3f} (95%: {interval(effect)})"]
    return [*lines, "the corpus's interaction needs both pronoun genders in both structures"]


def audit(
    trees: Annotated[Path, Option(metavar="PATH", help="Constituency parses: a bracket file, or a folder.")],
    names: Names = None,
    command: Command = "extended",
    pronouns: Annotated[
        list[str] | None, Option(metavar="WORD", help="May repeat. [default: he she him her his]")
    ] = None,
    draw: Annotated[int | None, Option(min=1, metavar="N", help="Draw the tree of this pair, from 1.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE.svg", help="Write the drawing as a picture.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """List the pronouns that come before a name, and whether they c-command it."""
    found = coreference.audit(
        trees, names=names, command=command, draw=draw, out=out, overwrite=overwrite, **_chosen(pronouns)
    )
    drawing = found["drawing"]
    show(found, as_json, *([f"wrote {out}"] if out else drawing.split("\n") if drawing else _audit_lines(found)))


def rewrite(
    text: Annotated[Path, Argument(help="Raw text, or tokenised text.")],
    out: Annotated[Path, Option(metavar="FILE", help="The rewritten text.")],
    log: Annotated[
        Path | None, Option(metavar="FILE", help="Each edit, as JSON Lines. [default: STEM.edits.jsonl beside --out]")
    ] = None,
    names: Names = None,
    pronouns: Annotated[
        list[str] | None, Option(metavar="WORD", help="Any of he, she, him, her and his. [default: he she]")
    ] = None,
    command: Command = "extended",
    seed: Annotated[int, Option(min=0, metavar="S", help="The random seed.")] = 0,
    tokenised: Tokenised = False,
    layout: Layout = "paragraphs",
    models: Models = None,
    max_words: Annotated[int, Option(min=2, max=500, metavar="N", help="Leave longer sentences alone.")] = 150,
    device: Device = "cpu",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Give each name that may corefer with an earlier pronoun that pronoun's gender."""
    with progress_bar() as update:
        done = coreference.rewrite(
            text, out, log=log, names=names, command=command, seed=seed, tokenised=tokenised, layout=layout,
            models=models, max_words=max_words, device=device, jobs=jobs, scheduler=scheduler, overwrite=overwrite,
            report=update, **_chosen(pronouns),
        )  # fmt: skip
    lines = [
        f"replaced {done['edits']:,} names in {done['candidates']:,} candidate sentences, "
        f"{done['changed_gender']:,} by one of the other gender",
        *(f"left {count:,} alone: {reason}" for reason, count in done["left_alone"].items() if count),
        *[f"skipped {done['unparsed']:,} sentences, too long or not parsed; the log has them"] * (done["unparsed"] > 0),
    ]
    show(done, as_json, *lines, f"wrote {out} and {done['log']}")
