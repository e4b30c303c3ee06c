"""Commands that compare a language model's scores between conditions."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from treeprobe.graphs.errors import InputError
from treeprobe.tasks import language, probing
from treeprobe.tasks.commands.help import ANALYSIS, INPUT, OUTPUT, option
from treeprobe.tasks.commands.lm import MODEL_KINDS, Corrected, Model, Vocabulary
from treeprobe.tasks.commands.options import Beam, Device, Dtype, Json, Overwrite, StartToken, Threads
from treeprobe.tasks.commands.study import Folder, show_report
from treeprobe.tasks.commands.terminal import note_bounds, progress_bar, show
from treeprobe.tasks.reporting.tables import interval, p_value, percent, table

_MODELS = option(INPUT, "MODEL", f"Test this language model: {MODEL_KINDS}.", "--model")
LanguageModels = Annotated[list[str], _MODELS]
AsSeeds = Annotated[
    str | None,
    option(
        ANALYSIS,
        "NAME",
        "Treat the models as one model trained with different seeds, and report them together under this name.",
    ),
]
Simulate = Annotated[
    int,
    option(
        ANALYSIS,
        "N",
        "Simulate this many experiments, to estimate the tests' false-positive rate and power.",
        min=0,
        max=100_000,
    ),
]


def contrast(
    contrasts: Annotated[
        list[str],
        option(
            ANALYSIS,
            "NAME=EXPRESSION",
            "Name a contrast, and define it with the names of your conditions. For a 2 x 2 design, try "
            '"interaction=(a - b) - (c - d)".',
            "--contrast",
        ),
    ],
    out: Folder,
    models: Annotated[list[str] | None, _MODELS] = None,
    items: Annotated[
        Path | None,
        option(
            INPUT,
            "CSV",
            "Read the design from this table, which has the columns item, condition, before (the start of the "
            "sentence) and target (the words to score). In a factorial design, the condition names a level of every "
            "factor, as in plural_is.",
        ),
    ] = None,
    scores: Annotated[
        Path | None,
        option(
            INPUT,
            "CSV",
            "Analyse existing scores instead of running a model. The table needs the columns item and condition, "
            "and a column of scores.",
        ),
    ] = None,
    column: Annotated[str, option(INPUT, "NAME", "With --scores, read the scores from this column.")] = "surprisal",
    by: Annotated[
        list[str] | None,
        option(ANALYSIS, "COLUMN", "Analyse each value of this column separately, such as each construction."),
    ] = None,
    average_over: Annotated[
        list[str] | None,
        option(
            ANALYSIS,
            "COLUMN",
            "Average an item's rows that differ only in this column, such as a counterbalanced gender.",
        ),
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
    """Test whether surprisal differs between the conditions of your own design.

    Each item of a design has a sentence in every condition. A contrast is a difference between conditions in the
    surprisal (-log2 probability) of the sentence's target. The report gives each contrast's mean over items, with a 95%
    interval and a p-value. Give --model and --items, or else --scores.

    Examples:
        treeprobe lm contrast --model distilbert/distilgpt2 --items artifacts/probing/gaps.csv \
            --contrast "gap=that_gap - what_gap" --out gaps
        treeprobe lm contrast --scores gaps/tables/scores.csv --contrast "object=what_object - that_object" \
            --out objects
    """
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
    files: Annotated[
        list[Path],
        Argument(
            help="Read the pairs from these files: tables with the columns good and bad, or files of the BLiMP, "
            "CLAMS or Zorro benchmarks."
        ),
    ],
    out: Annotated[
        Path | None, option(OUTPUT, "CSV", "Write each pair's two log-probabilities to this CSV file.")
    ] = None,
    file_format: Annotated[
        str | None,
        option(
            INPUT,
            "NAME",
            "Read the files in this format: blimp, clams, zorro or table.",
            "--format",
            default="detected for each file",
        ),
    ] = None,
    sample: Annotated[
        int | None,
        option(
            INPUT, "N", "Score only a fixed random sample of this many pairs from each paradigm (set of pairs).", min=1
        ),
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
    """Measure how often a model prefers the grammatical sentence of a minimal pair.

    A minimal pair is a good sentence and a bad one that differ little. The model is right if it gives the good one the
    higher probability; a tie counts as wrong.

    Examples:
        treeprobe lm pairs --model distilbert/distilgpt2 blimp/*.jsonl --sample 30 --out pairs.csv
    """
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
