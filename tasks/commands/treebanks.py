"""Commands for fetching or making a treebank, and for looking at one."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from treeprobe.tasks import fetching
from treeprobe.tasks.commands.help import (
    INPUT,
    METHOD,
    OUTPUT,
    PARSER,
    option,
    switch,
)
from treeprobe.tasks.commands.options import Conllu, Device, Jobs, Json, Mirror, Overwrite, Scheduler, Trees
from treeprobe.tasks.commands.terminal import note, progress_bar, show
from treeprobe.tasks.reporting.tables import table

Models = Annotated[
    Path | None,
    option(
        PARSER,
        "DIR",
        "Parse with the stanza models in this folder.",
        default="stanza's released models, downloaded on first use",
    ),
]
Neutral = Annotated[
    bool,
    switch(
        PARSER,
        "--neutral/--no-neutral",
        "Hide the number of present-tense verbs from the parser, so that a parse cannot give away whether the "
        "verb is plural.",
    ),
]


def inspect(conllu: Conllu = None, trees: Trees = None, as_json: Json = False) -> None:
    """Check a treebank for errors, and count its documents, sentences and words.

    A treebank is a set of parsed sentences. Give --conllu, --trees or both; with both, their words must match.

    Examples:
        treeprobe inspect --conllu data/gum/dev.conllu.xz --trees data/gum/dev.ptb.xz
    """
    from treeprobe.graphs.treebanks.treebank import describe_treebank

    found = describe_treebank(conllu, trees)
    lengths = sorted(found["lengths"])
    rows = [(name, f"{found[name]:,}") for name in ("documents", "sentences", "words")]
    rows += [("median length", f"{lengths[len(lengths) // 2]:,}"), ("longest sentence", f"{lengths[-1]:,}")]
    if found["skipped"]:
        rows.append(("trees of markup, skipped", f"{found['skipped']:,}"))
    show(found, as_json, *table(("", ""), rows)[2:], f"graphs: {', '.join(found['graphs'])}")


def draw(
    conllu: Conllu = None,
    trees: Trees = None,
    sentence: Annotated[int, option(INPUT, "N", "Draw the sentence at this position (from 1).", min=1)] = 1,
    graph: Annotated[
        str | None,
        option(
            METHOD,
            "KIND",
            "Draw this kind of tree: constituency (phrases), dependency (links between words), or head (phrases "
            "with their head words, which needs both parses).",
            default="constituency with --trees, and otherwise dependency",
        ),
    ] = None,
    branching: Annotated[
        str,
        option(
            METHOD,
            "SIDE",
            "Split a phrase with more than two children into pairs that branch to the right or to the left.",
        ),
    ] = "right",
    out: Annotated[
        Path | None, option(OUTPUT, "FILE.svg", "Write the drawing to this SVG file instead of printing it.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw one sentence of a treebank as the tree that an encoder reads.

    Give --conllu, --trees or both.

    Examples:
        treeprobe draw --conllu data/gum/dev.conllu.xz --sentence 5
        treeprobe draw --conllu data/gum/dev.conllu.xz --trees data/gum/dev.ptb.xz --graph head --out tree.svg
    """
    from treeprobe.graphs.drawing import draw_svg, draw_text, save_svg
    from treeprobe.graphs.treebanks.treebank import find_tree

    kind = graph or ("constituency" if trees else "dependency")
    words, tree = find_tree(conllu, trees, sentence, kind, branching)
    if out is not None:
        save_svg(draw_svg(tree, words), out, overwrite)
    result = {"graph": kind, "forms": words, **vars(tree), "out": out and str(out)}
    show(result, as_json, *([f"wrote {out}"] if out else draw_text(tree, words).split("\n")))


def parse(
    text: Annotated[Path, Argument(help="Parse this file of raw text, or the words of this CoNLL-U file.")],
    out: Annotated[
        str,
        option(OUTPUT, "STEM", "Write the dependency parses to STEM.conllu and the constituency parses to STEM.ptb."),
    ],
    models: Models = None,
    language: Annotated[
        str, option(PARSER, "CODE", "Parse text in the language with this code, such as en or de.")
    ] = "en",
    layout: Annotated[
        str,
        option(
            INPUT,
            "NAME",
            "Say how the text is laid out: paragraphs (one on each line), wrapped (blank lines separate the "
            "paragraphs), auto (decide between those two), sentences (one on each line), or words (a sentence on "
            "each line, with spaces between its words).",
        ),
    ] = "paragraphs",
    select: Annotated[
        str,
        option(
            INPUT,
            "NAME",
            "Choose the sentences to parse: all, or agreement for only those that could give an agreement item.",
        ),
    ] = "all",
    neutral: Neutral = False,
    max_words: Annotated[
        int | None,
        option(PARSER, "N", "Skip sentences of more than this many words, which can be at most 500.", default="500"),
    ] = None,
    device: Device = "cpu",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Parse raw text into a treebank, with the stanza parser.

    Each sentence gets a dependency parse and, if stanza has a model for the language, a constituency parse of the same
    words. Repeat an interrupted command to resume it.

    Examples:
        treeprobe parse articles.txt --out articles
        treeprobe parse articles.txt --select agreement --neutral --jobs 4 --out verbs
    """
    from treeprobe.graphs.text.parser import MAX_PARSED_WORDS
    from treeprobe.tasks import parsing

    with progress_bar() as update:
        summary = parsing.parse(
            text, out, models=models, language=language, layout=layout, select=select, neutral=neutral,
            max_words=MAX_PARSED_WORDS if max_words is None else max_words, device=device, jobs=jobs,
            scheduler=scheduler, overwrite=overwrite, report=update,
        )  # fmt: skip
    *treebank, skips = summary.files
    lines = [f"skipped {count:,}: {reason}" for reason, count in summary.reasons.items()]
    lines += [f"{skips} lists what was skipped"] if summary.skipped else []
    show(vars(summary), as_json, f"wrote {summary.sentences:,} sentences to {' and '.join(treebank)}", *lines)


def fetch(
    name: Annotated[
        str,
        Argument(
            help="Download this collection: gum, craft or ewt (English treebanks), french (a French treebank), "
            "wikipedia or litbank (English text), glove (word vectors), or lepori (the agreement data of "
            "Lepori et al. 2020)."
        ),
    ],
    to: Annotated[
        Path | None,
        option(OUTPUT, "DIR", "Put the files in DIR/NAME.", default="your cache folder, or $TREEPROBE_CACHE"),
    ] = None,
    mirror: Mirror = None,
    no_verify: Annotated[
        bool, switch(INPUT, "--no-verify", "Keep a complete download even if its checksum is not the expected one.")
    ] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Download a public treebank, a text corpus or word vectors.

    The other commands' examples assume that you used --to data. Repeat an interrupted command to resume it.

    Examples:
        treeprobe fetch gum --to data
    """
    from treeprobe.tasks.fetching.collection import caveats

    with progress_bar() as update:
        record = fetching.fetch(
            name, to, mirror=mirror, verify=not no_verify, overwrite=overwrite, report=update, announce=note
        )
    verified = sum(download["verified"] for download in record["downloads"])
    lines = [f"{record['folder']} holds {', '.join(record['files'])}"]
    lines += [f"{verified} of {len(record['downloads'])} downloads match their pinned checksum", *caveats(record)]
    show(record, as_json, *lines)
