"""Commands for the Principle C task."""

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit

from treeprobe.tasks import coreference, language
from treeprobe.tasks.commands.contrasts import AsSeeds, LanguageModels, Simulate
from treeprobe.tasks.commands.help import (
    ANALYSIS,
    HARDWARE,
    INPUT,
    METHOD,
    OUTPUT,
    PARSER,
    TRAINING,
    App,
    option,
    switch,
)
from treeprobe.tasks.commands.lm import MODEL_KINDS, Corrected, Tokenised, Vocabulary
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
from treeprobe.tasks.coreference.wording import cautions, change_verdicts, verdict
from treeprobe.tasks.reporting.tables import interval, p_value, table

if TYPE_CHECKING:
    from treeprobe.tasks.reporting.results import Results

app = App(
    help="""Test whether language models know what pronouns and names may refer to.

    Most of these commands are about Principle C, by which "he" cannot be John in "He waited while John ate".

    Examples:
        treeprobe coreference probe --model distilbert/distilgpt2 --out probe
    """
)

Items = Annotated[
    Path | None,
    option(
        INPUT,
        "CSV",
        "Read the sentence contexts from this table, which has the columns item, construction, structure "
        "(principle-c or licit), pronoun_gender (f or m) and context.",
        default="the built-in items",
    ),
]
Names = Annotated[
    Path | None,
    option(
        INPUT,
        "CSV",
        "Read the first names from this table, which has the columns name and gender (f or m).",
        default="the built-in names",
    ),
]
Command = Annotated[
    str,
    option(
        METHOD,
        "strict|extended",
        "Choose the definition of c-command. Under strict, a pronoun commands all that is below the first "
        'branching node above it. Under extended, the object of "to" also commands its verb phrase, as in "It '
        'seemed to her that...".',
        "--command",
    ),
]

_PROBING, _MATERIALS, _CORPORA = "Probe models", "Prepare items and names", "Study the training text"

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


@app.command(cls=ManyValues, rich_help_panel=_PROBING)
def probe(
    models: LanguageModels,
    out: Folder,
    items: Items = None,
    names: Names = None,
    corrected: Corrected = False,
    as_seeds: AsSeeds = None,
    bound: Annotated[
        float,
        option(
            ANALYSIS,
            "SHARE",
            "Call an interaction negligible if it is reliably smaller than this share of the model's preference for "
            "a matching name.",
        ),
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
    """Test whether language models follow Principle C.

    "He" can be John in "While he waited, John ate", but not in "He waited while John ate". A model that knows this
    should prefer a name of the pronoun's gender only in the first, licit, structure. The interaction is how much of
    that preference it loses in the second, so a positive one is human-like.

    Examples:
        treeprobe coreference probe --model distilbert/distilgpt2 --out probe
    """
    with progress_bar() as update:
        found = coreference.probe(
            models, out, items=items, names=names, corrected=corrected, as_seeds=as_seeds, bound=bound,
            simulations=simulate, start_token=start_token, dtype=dtype, beam=beam, vocabulary=vocabulary,
            device=device, threads=threads, report=update,
        )  # fmt: skip
    note_bounds(*found["conventions"].values())
    show_report(found, as_json, _result_lines(found))


@app.command(cls=ManyValues, rich_help_panel=_PROBING)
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
    """Test whether language models follow binding Principles A, B and C.

    The principles say what a reflexive such as "herself" (A), a pronoun such as "her" (B) and a name (C) may refer to.
    This uses the built-in items, and gives a verdict on each principle.

    Examples:
        treeprobe coreference binding --model distilbert/distilgpt2 --out binding
    """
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


@app.command(rich_help_panel=_PROBING)
def control(
    out: Folder,
    sentences: Annotated[
        int, option(TRAINING, "N", "Generate this many sentences of each language.", min=1000)
    ] = 60_000,
    seeds: Annotated[
        int, option(TRAINING, "N", "Train this many LSTMs on each language, each with its own seed.", min=1, max=100)
    ] = 3,
    jobs: Annotated[
        int | None, option(HARDWARE, "N", "Train this many LSTMs at once.", default="1", min=1, max=1024)
    ] = None,
    as_json: Json = False,
) -> None:
    """Check that the probe finds Principle C where it is known to hold.

    This generates one language that obeys Principle C and one that does not, trains small LSTMs on each, and probes
    them.

    Examples:
        treeprobe coreference control --out control
    """
    with progress_bar() as update:
        found = coreference.run_control(out, sentences=sentences, seeds=seeds, jobs=jobs, report=update)
    show_report(found, as_json, _result_lines(found))


@app.command(rich_help_panel=_PROBING)
def generalise(
    out: Folder,
    sentences: Annotated[int, option(TRAINING, "N", "Generate this many training sentences.", min=100)] = 15_000,
    seeds: Annotated[
        int, option(TRAINING, "N", "Train each model this many times, each with its own seed.", min=1, max=100)
    ] = 5,
    jobs: Annotated[
        int | None, option(HARDWARE, "N", "Train this many models at once.", default="1", min=1, max=1024)
    ] = None,
    as_json: Json = False,
) -> None:
    """Test whether trees help a model to extend Principle C to new constructions.

    This generates a language in which only some constructions hold evidence for Principle C. It trains a small LSTM,
    a recurrent neural network grammar (RNNG), and the same RNNG on trees without syntax, and probes them on the others.

    Examples:
        treeprobe coreference generalise --out generalisation
    """
    with progress_bar() as update:
        found = coreference.run_generalisation(out, sentences=sentences, seeds=seeds, jobs=jobs, report=update)
    note_bounds(found)
    show_report(found, as_json, _result_lines(found))


@app.command(cls=ManyValues, rich_help_panel=_MATERIALS)
def check(
    items: Items = None,
    names: Names = None,
    models: Annotated[
        list[str] | None,
        option(
            INPUT, "MODEL", f"List the words that this language model does not know. It is {MODEL_KINDS}.", "--model"
        ),
    ] = None,
    vocabulary: Vocabulary = None,
    as_json: Json = False,
) -> None:
    """Check your own items and names before you probe with them.

    This lists missing conditions, words that a model does not know, and unisex or ambiguous names. It exits with an
    error if `treeprobe coreference probe` would refuse them.

    Examples:
        treeprobe coreference check --items items.csv --names names.csv --model distilbert/distilgpt2
    """
    opened = {name: language.load_model(name, vocabulary=vocabulary) for name in models or ()}
    findings = coreference.check_materials(items, names, opened)
    errors = sum(finding.error for finding in findings)
    lines = [f"{'error' if finding.error else 'warning'}: {finding.as_error()}" for finding in findings]
    result = {"errors": errors, "warnings": len(findings) - errors, "findings": list(map(asdict, findings))}
    show(result, as_json, *lines, f"errors: {errors:,}; warnings: {len(findings) - errors:,}")
    if errors:
        raise Exit(1)


@app.command("names", rich_help_panel=_MATERIALS)
def rank(
    text: Annotated[
        list[Path], Argument(help="Count the names in these files of raw text, tokenised text or CoNLL-U.")
    ],
    out: Annotated[
        Path, option(OUTPUT, "CSV", "Write the chosen names, with their genders and counts, to this CSV file.")
    ],
    names: Names = None,
    top: Annotated[int, option(METHOD, "N", "Keep this many names of each gender.", min=1)] = 100,
    keep_doubtful: Annotated[
        bool, switch(METHOD, "--keep-doubtful", "Keep names that are known to be unisex, places or ordinary words.")
    ] = False,
    tokenised: Tokenised = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Choose the female and male names that are most frequent in a corpus.

    The candidates come from --names. Pass the file that this writes to --names of the other commands, to test a model
    on names that it has often seen.

    Examples:
        treeprobe coreference names data/wikipedia/articles.txt.xz --top 50 --out frequent.csv
    """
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
    note_bounds(*[found] * bool(found["beam"]))
    return [*_result_lines(found), *change_verdicts(found["differences"])]


_STUDY = """Test whether training on an edited corpus teaches a model Principle C.

    This rewrites a corpus as `treeprobe coreference rewrite` does, trains models on the edited and the original text,
    probes them, and writes a report. Repeat an interrupted command to resume it.

    Examples:
        treeprobe coreference study artifacts/coreference/wikipedia.toml --out wikipedia
    """
app.command(rich_help_panel=_CORPORA)(study_command(coreference, _study_lines, _STUDY, threads=None, cpu_jobs="1"))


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


@app.command(cls=ManyValues, rich_help_panel=_CORPORA)
def audit(
    trees: Annotated[
        Path, option(INPUT, "PATH", "Search this file of Penn-style bracketed trees, or folder of such files.")
    ],
    names: Names = None,
    command: Command = "extended",
    pronouns: Annotated[
        list[str] | None, option(METHOD, "WORD", "Look for this pronoun: he, she, him, her or his.", default="all five")
    ] = None,
    draw: Annotated[
        int | None,
        option(
            OUTPUT,
            "N",
            "Instead of listing the pairs of a pronoun and a name, draw the tree of pair N (from 1).",
            min=1,
        ),
    ] = None,
    out: Annotated[
        Path | None,
        option(OUTPUT, "FILE.svg", "With --draw, write the drawing to this SVG file instead of printing it."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """List the pronouns that precede a name in a treebank, and whether they c-command it.

    A phrase c-commands its sisters in the tree and all that they contain. By Principle C, a name cannot refer to a
    pronoun that c-commands it. The counts show how much evidence for that a model could find in the corpus.

    Examples:
        treeprobe coreference audit --trees data/gum/train.ptb.xz
        treeprobe coreference audit --trees data/gum/train.ptb.xz --draw 3 --out pair.svg
    """
    found = coreference.audit(
        trees, names=names, command=command, draw=draw, out=out, overwrite=overwrite, **_chosen(pronouns)
    )
    drawing = found["drawing"]
    show(found, as_json, *([f"wrote {out}"] if out else drawing.split("\n") if drawing else _audit_lines(found)))


@app.command(cls=ManyValues, rich_help_panel=_CORPORA)
def rewrite(
    text: Annotated[Path, Argument(help="Edit a copy of this file of raw or tokenised text.")],
    out: Annotated[Path, option(OUTPUT, "FILE", "Write the edited text to this file.")],
    log: Annotated[
        Path | None,
        option(
            OUTPUT,
            "FILE",
            "Record each edit in this JSON Lines file.",
            default="the name of --out, ending in .edits.jsonl",
        ),
    ] = None,
    names: Names = None,
    pronouns: Annotated[
        list[str] | None,
        option(METHOD, "WORD", "Replace names after this pronoun: he, she, him, her or his.", default="he and she"),
    ] = None,
    command: Command = "extended",
    seed: Annotated[int, option(METHOD, "S", "Seed the random choice of new names.", min=0)] = 0,
    tokenised: Tokenised = False,
    layout: Layout = "paragraphs",
    models: Models = None,
    max_words: Annotated[
        int, option(PARSER, "N", "Leave sentences of more than this many words unparsed and unchanged.", min=2, max=500)
    ] = 150,
    device: Device = "cpu",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Edit the names in a corpus to strengthen its evidence for Principle C.

    Where a name may refer to an earlier pronoun in its sentence, it is replaced with a random name of that pronoun's
    gender. The rest of the text stays as it is. Repeat an interrupted command to resume it.

    Examples:
        treeprobe coreference rewrite articles.txt --out edited.txt
    """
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
