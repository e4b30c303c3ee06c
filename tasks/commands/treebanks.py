"""Commands for fetching or making a treebank, and for looking at one."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from treeprobe.tasks import fetching
from treeprobe.tasks.commands.options import Conllu, Device, Jobs, Json, Mirror, Overwrite, Scheduler, Trees
from treeprobe.tasks.commands.terminal import note, progress_bar, show
from treeprobe.tasks.reporting.tables import table

Models = Annotated[
    Path | None, Option(metavar="DIR", help="A stanza model folder. [default: the released models, downloaded once]")
]
Neutral = Annotated[bool, Option("--neutral/--no-neutral", help="Hide present-tense verbs' number from the parsers.")]


def inspect(conllu: Conllu = None, trees: Trees = None, as_json: Json = False) -> None:
    """Check a treebank, and count what it holds."""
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
    sentence: Annotated[int, Option(min=1, metavar="N", help="Which sentence, counting from 1.")] = 1,
    graph: Annotated[
        str | None, Option(metavar="KIND", help="constituency, dependency or head. [default: the first there is]")
    ] = None,
    branching: Annotated[str, Option(metavar="SIDE", help="Binarise to the right or left.")] = "right",
    out: Annotated[Path | None, Option(metavar="FILE.svg", help="Write a picture instead of an outline.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw the graph that an encoder would run over."""
    from treeprobe.graphs.drawing import draw_svg, draw_text, save_svg
    from treeprobe.graphs.treebanks.treebank import find_tree

    kind = graph or ("constituency" if trees else "dependency")
    words, tree = find_tree(conllu, trees, sentence, kind, branching)
    if out is not None:
        save_svg(draw_svg(tree, words), out, overwrite)
    result = {"graph": kind, "forms": words, **vars(tree), "out": out and str(out)}
    show(result, as_json, *([f"wrote {out}"] if out else draw_text(tree, words).split("\n")))


def parse(
    text: Annotated[Path, Argument(help="Raw text, or a CoNLL-U file whose words are parsed again.")],
    out: Annotated[str, Option(metavar="STEM", help="Write STEM.conllu and STEM.ptb.")],
    models: Models = None,
    language: Annotated[str, Option(metavar="CODE", help="The models' language.")] = "en",
    layout: Annotated[
        str,
        Option(
            metavar="NAME",
            help="paragraphs: one a line. wrapped: blank lines separate the paragraphs. auto: either of those, "
            "judged by the file's start. sentences: one a line. words: one sentence a line, already split at spaces.",
        ),
    ] = "paragraphs",
    select: Annotated[
        str, Option(metavar="NAME", help="all, or agreement: only sentences whose tags could give an item.")
    ] = "all",
    neutral: Neutral = False,
    max_words: Annotated[
        int | None, Option(metavar="N", help="Skip longer sentences. [default: 500, which is also the most]")
    ] = None,
    device: Device = "cpu",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Parse text with stanza into aligned dependencies and trees. Repeat the command to resume it."""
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
    name: Annotated[str, Argument(help="lepori, glove, craft, gum, ewt, french, wikipedia or litbank.")],
    to: Annotated[Path | None, Option(metavar="DIR", help="Put the files in DIR/NAME. [default: the cache]")] = None,
    mirror: Mirror = None,
    no_verify: Annotated[bool, Option("--no-verify", help="Keep a whole file whose checksum differs.")] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Download a treebank, word vectors or the agreement paper's data. Repeat the command to resume it."""
    from treeprobe.tasks.fetching.collection import caveats

    with progress_bar() as update:
        record = fetching.fetch(
            name, to, mirror=mirror, verify=not no_verify, overwrite=overwrite, report=update, announce=note
        )
    verified = sum(download["verified"] for download in record["downloads"])
    lines = [f"{record['folder']} holds {', '.join(record['files'])}"]
    lines += [f"{verified} of {len(record['downloads'])} downloads match their pinned checksum", *caveats(record)]
    show(record, as_json, *lines)
