"""Commands that compare a language model's scores between conditions."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from treeprobe.graphs.errors import InputError
from treeprobe.tasks import language, probing
from treeprobe.tasks.commands.lm import MODEL_HELP, Corrected, Model, Vocabulary
from treeprobe.tasks.commands.options import Beam, Device, Dtype, Json, Overwrite, StartToken, Threads
from treeprobe.tasks.commands.study import Folder, show_report
from treeprobe.tasks.commands.terminal import note_bounds, progress_bar, show
from treeprobe.tasks.reporting.tables import interval, p_value, percent, table

_MODELS = Option("--model", metavar="MODEL", help=f"{MODEL_HELP} May repeat.")
LanguageModels = Annotated[list[str], _MODELS]
AsSeeds = Annotated[
    str | None, Option(metavar="NAME", help="Pool the models, as training seeds of one with this name.")
]
Simulate = Annotated[
    int, Option(min=0, max=100_000, metavar="N", help="Measure false alarms and power on N simulated experiments.")
]


def contrast(
    contrasts: Annotated[
        list[str],
        Option("--contrast", metavar="NAME=EXPRESSION", help='Such as "interaction=(a - b) - (c - d)". May repeat.'),
    ],
    out: Folder,
    models: Annotated[list[str] | None, _MODELS] = None,
    items: Annotated[
        Path | None, Option(metavar="CSV", help="A table with the columns item, condition, before and target.")
    ] = None,
    scores: Annotated[
        Path | None,
        Option(metavar="CSV", help="Analyse this table of scores, in place of --model and --items."),
    ] = None,
    column: Annotated[str, Option(metavar="NAME", help="The column of --scores that holds the scores.")] = "surprisal",
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Analyse each value of this column apart. May repeat.")
    ] = None,
    average_over: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Average an item's rows that differ only in this column. May repeat."),
    ] = None,
    as_seeds: AsSeeds = None,
    simulate: Simulate = 0,
    corrected: Corrected = False,
    start_token: StartToken = None,
    dtype: Dtype = "float32",
    beam: Beam = 100,
    vocabulary: Vocabulary = None,
    device: Device = "cpu",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Test differences in a target's surprisal between the conditions of your own design, and write a report."""
    by, average_over = by or [], average_over or []
    if scores and not (models or items or as_seeds or corrected or start_token or dtype != "float32"):
        found = probing.report_scores(
            scores, contrasts, out, column=column, by=by, average_over=average_over, simulations=simulate
        )
    elif models and items and not scores and column == "surprisal":
        with progress_bar() as update:
            found = probing.run_contrasts(
                models, items, contrasts, out, by=by, average_over=average_over, as_seeds=as_seeds,
                simulations=simulate, corrected=corrected, start_token=start_token, dtype=dtype, beam=beam,
                vocabulary=vocabulary, device=device, threads=threads, report=update,
            )  # fmt: skip
        note_bounds(*found["conventions"].values())
    else:
        raise InputError("give --model and --items with any options for scoring, or else --scores with any --column")
    rows = [
        (
            r["model"], *r["group"].values(), r["contrast"], r["items"], f"{r['estimate']:+.3f}", f"{r['se']:.3f}",
            interval(r), p_value(r["p"]),
        )
        for r in found["results"]
    ]  # fmt: skip
    opening = "model", *found["results"][0]["group"], "contrast"
    header = *opening, "items", "estimate" if scores else "bits", "SE", "95%", "p"
    show_report(found, as_json, [*table(header, rows, text_columns=len(opening)), ""])


def pairs(
    model: Model,
    files: Annotated[list[Path], Argument(help="Files of BLiMP, CLAMS or Zorro, or tables with columns good and bad.")],
    out: Annotated[Path | None, Option(metavar="CSV", help="Write each pair's scores to this file.")] = None,
    file_format: Annotated[
        str | None, Option("--format", metavar="NAME", help="blimp, clams, zorro or table. [default: judge each file]")
    ] = None,
    sample: Annotated[
        int | None, Option(min=1, metavar="N", help="Score a fixed random sample of N pairs of each paradigm.")
    ] = None,
    start_token: StartToken = None,
    dtype: Dtype = "float32",
    beam: Beam = 100,
    vocabulary: Vocabulary = None,
    device: Device = "cpu",
    threads: Threads = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Give the share of minimal pairs in which the good sentence is the more probable."""
    from treeprobe.graphs.io.files import check_output
    from treeprobe.models.devices import using_threads

    if out:
        check_output(out, overwrite)
    read = probing.read_pairs(files, file_format, sample)
    opened = language.load_model(model, device, vocabulary, start_token, dtype, beam)
    with using_threads(threads), progress_bar() as update:
        found = probing.score_pairs(opened, read, lambda *at: update("scoring sentences", *at), out, overwrite)
    note_bounds(found["conventions"])
    rows = [
        (
            name, f"{s['pairs']:,}", percent(s["accuracy"]), f"{percent(s['low'])} to {percent(s['high'])}", s["ties"],
            f"{s['known_pairs']:,}", percent(s["known_accuracy"]),
        )
        for name, s in (*found["by_paradigm"].items(), ("all", found))
    ]  # fmt: skip
    lines = table(("paradigm", "pairs", "accuracy", "95%", "ties", "all words known", "accuracy"), rows)
    show(found, as_json, *lines, *([f"wrote each pair's scores to {out}"] if out else []))
