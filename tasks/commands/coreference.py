"""Commands for the Principle C task."""

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from treeprobe.tasks import coreference, language
from treeprobe.tasks.commands.contrasts import AsSeeds, LanguageModels, Simulate
from treeprobe.tasks.commands.lm import Corrected, Tokenised, Vocabulary
from treeprobe.tasks.commands.options import (
    Beam,
    Device,
    Dtype,
    Jobs,
    Json,
    Layout,
    ManyValues,
    Overwrite,
    Scheduler,
    StartToken,
    Threads,
)
from treeprobe.tasks.commands.study import Folder, show_report, study_command
from treeprobe.tasks.commands.terminal import note, note_bounds, progress_bar, show
from treeprobe.tasks.commands.treebanks import Models
from treeprobe.tasks.coreference.wording import cautions, change_verdict, verdict
from treeprobe.tasks.reporting.tables import interval, p_value, table

if TYPE_CHECKING:
    from treeprobe.tasks.reporting.results import Results

app = Typer(no_args_is_help=True, help="Binding principles: probe language models, and audit and rewrite corpora.")

Items = Annotated[
    Path | None,
    Option(metavar="CSV", help="item, construction, structure, pronoun_gender, context. [default: the shipped items]"),
]
Names = Annotated[Path | None, Option(metavar="CSV", help="name, gender. [default: the shipped names]")]
Command = Annotated[
    str, Option("--command", metavar="strict|extended", help="extended lets the object of `to` command its VP.")
]

_MOST_PAIRS = 30
_EFFECTS = "licit_advantage", "illicit_advantage", "interaction"


def _result_lines(found: Any) -> list[str]:
    for line in cautions(found):
        note(f"warning: {line}")
    rows = [
        (
            r["model"], r["construction"], *(f"{mean:.3f}" for cells in r["cells"].values() for mean in cells.values()),
            f"{r['interaction']['estimate']:+.3f}", interval(r["interaction"]), p_value(r["interaction"]["p"]),
        )
        for r in found["results"]
    ]  # fmt: skip
    header = "model", "construction", "licit: match", "mismatch", "C: match", "mismatch", "interaction", "95%", "p"
    verdicts = [line for r in found["results"] for line in textwrap.wrap(verdict(r), 110, subsequent_indent="  ")]
    return [*table(header, rows, text_columns=2), "", *verdicts, ""] if rows else []


@app.command(cls=ManyValues)
def probe(
    models: LanguageModels,
    out: Folder,
    items: Items = None,
    names: Names = None,
    corrected: Corrected = False,
    as_seeds: AsSeeds = None,
    bound: Annotated[
        float, Option(metavar="SHARE", help="An interaction under this share of the mismatch effect is negligible.")
    ] = 0.2,
    simulate: Simulate = 0,
    start_token: StartToken = None,
    dtype: Dtype = "float32",
    beam: Beam = 100,
    vocabulary: Vocabulary = None,
    device: Device = "cpu",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Ask whether models expect a name of a pronoun's gender only where the two may corefer."""
    with progress_bar() as update:
        found = coreference.probe(
            models, out, items=items, names=names, corrected=corrected, as_seeds=as_seeds, bound=bound,
            simulations=simulate, start_token=start_token, dtype=dtype, beam=beam, vocabulary=vocabulary,
            device=device, threads=threads, report=update,
        )  # fmt: skip
    note_bounds(*found["conventions"].values())
    show_report(found, as_json, _result_lines(found))


@app.command(cls=ManyValues)
def binding(
    models: LanguageModels,
    out: Folder,
    names: Names = None,
    corrected: Corrected = False,
    as_seeds: AsSeeds = None,
    start_token: StartToken = None,
    dtype: Dtype = "float32",
    beam: Beam = 100,
    vocabulary: Vocabulary = None,
    device: Device = "cpu",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Ask whether models follow Principles A (reflexives), B (pronouns) and C (names), on the shipped items."""
    with progress_bar() as update:
        found = coreference.probe_binding(
            models, out, names=names, corrected=corrected, as_seeds=as_seeds, start_token=start_token, dtype=dtype,
            beam=beam, vocabulary=vocabulary, device=device, threads=threads, report=update,
        )  # fmt: skip
    note_bounds(*found["conventions"].values())
    rows = [
        (
            r["model"], r["principle"], r["construction"], *(f"{r[key]['estimate']:+.3f}" for key in _EFFECTS),
            interval(r["interaction"]), p_value(r["interaction"]["p"]),
        )
        for r in found["results"]
    ]  # fmt: skip
    header = "model", "principle", "construction", "advantage: licit", "illicit", "interaction (bits)", "95%", "p"
    verdicts = [each["explanation"] for each in found["verdicts"]]
    show_report(found, as_json, [*table(header, rows, text_columns=3), "", *verdicts, ""])


@app.command()
def control(
    out: Folder,
    sentences: Annotated[int, Option(min=1000, metavar="N", help="Sentences of each language.")] = 60_000,
    seeds: Annotated[int, Option(min=1, max=100, metavar="N", help="LSTMs to train on each.")] = 3,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Test the probe: train LSTMs on a generated language with and without Principle C, and probe them."""
    with progress_bar() as update:
        found = coreference.run_control(out, sentences=sentences, seeds=seeds, jobs=jobs, report=update)
    show_report(found, as_json, _result_lines(found))


@app.command(cls=ManyValues)
def check(
    items: Items = None,
    names: Names = None,
    models: Annotated[
        list[str] | None, Option("--model", metavar="MODEL", help="Find the words that it lacks; may repeat.")
    ] = None,
    vocabulary: Vocabulary = None,
    as_json: Json = False,
) -> None:
    """Find missing cells, unknown words, and unisex or ambiguous names. Fails if a probe would refuse them."""
    opened = {name: language.load_model(name, vocabulary=vocabulary) for name in models or ()}
    findings = coreference.check_materials(items, names, opened)
    errors = sum(finding.error for finding in findings)
    lines = [f"{'error' if finding.error else 'warning'}: {finding.as_error()}" for finding in findings]
    result = {"errors": errors, "warnings": len(findings) - errors, "findings": list(map(asdict, findings))}
    show(result, as_json, *lines, f"errors: {errors:,}; warnings: {len(findings) - errors:,}")
    if errors:
        raise Exit(1)


@app.command("names")
def rank(
    text: Annotated[list[Path], Argument(help="The corpus: raw text, tokenised text or CoNLL-U.")],
    out: Annotated[Path, Option(metavar="CSV", help="The names file to write.")],
    names: Names = None,
    top: Annotated[int, Option(min=1, metavar="N", help="How many names of each gender.")] = 100,
    keep_doubtful: Annotated[
        bool, Option("--keep-doubtful", help="Keep names known to be unisex, places or ordinary words.")
    ] = False,
    tokenised: Tokenised = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Choose the names that are most frequent in a corpus, as the paper did."""
    from treeprobe.graphs.io.files import check_output, write_text
    from treeprobe.tasks.coreference.materials import doubtful_names, read_register
    from treeprobe.tasks.running.storage import csv_text

    check_output(out, overwrite)
    listed, shared = read_register(names)
    rows = coreference.rank_names(text, listed, top, tokenised, keep_doubtful)
    write_text(out, csv_text(("name", "gender", "corpus_count"), rows), overwrite)
    male = sum(row[1] == "m" for row in rows)
    doubtful = len(shared) + (0 if keep_doubtful else len(listed.keys() & doubtful_names()))
    result = {"female": len(rows) - male, "male": male, "skipped_as_doubtful": doubtful}
    lines = [f"wrote {len(rows) - male:,} female and {male:,} male names to {out}"]
    show(result, as_json, *lines, *[f"skipped {doubtful:,}: unisex, or also a place or a word"] * (doubtful > 0))


def _study_lines(found: Any) -> list[str]:
    return [*_result_lines(found), *map(change_verdict, found["differences"])]


_STUDY = "Rewrite a corpus, train edited and control models, probe them, and write a report."
app.command()(study_command(coreference, _study_lines, _STUDY, threads=None))


def _chosen(pronouns: list[str] | None) -> dict[str, Any]:
    return {"pronouns": [word.strip().lower() for each in pronouns for word in each.split(",")]} if pronouns else {}


def _audit_lines(found: "Results") -> list[str]:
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


@app.command(cls=ManyValues)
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


@app.command(cls=ManyValues)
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
