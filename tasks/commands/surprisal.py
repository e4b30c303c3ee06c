"""Commands that give a language model's surprisal: word by word, and on test suites."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from treeprobe.graphs.errors import InputError
from treeprobe.tasks import language, probing
from treeprobe.tasks.commands.help import (
    INPUT,
    OUTPUT,
    SCORING,
    option,
    switch,
)
from treeprobe.tasks.commands.lm import MODEL_KINDS, Corrected, Model, Vocabulary, require_correctable
from treeprobe.tasks.commands.options import Beam, Device, Dtype, Json, Overwrite, StartToken, Threads
from treeprobe.tasks.commands.study import show_report
from treeprobe.tasks.commands.terminal import note, note_bounds, progress_bar, show
from treeprobe.tasks.reporting.tables import table


def surprisal(
    model: Model,
    file: Annotated[
        Path, Argument(help="Score this text file, which has a sentence on each line, or with --column this CSV file.")
    ],
    column: Annotated[
        str | None, option(INPUT, "NAME", "Read FILE as a table, with the sentences in this column.")
    ] = None,
    out: Annotated[
        Path | None, option(OUTPUT, "CSV", "Write the surprisals to this CSV file instead of printing them.")
    ] = None,
    plot: Annotated[
        Path | None, option(OUTPUT, "FILE", "Plot one sentence's surprisals in this .png, .svg or .pdf file.")
    ] = None,
    sentence: Annotated[
        int | None, option(OUTPUT, "N", "With --plot, draw the sentence at this position (from 1).", default="1", min=1)
    ] = None,
    window: Annotated[
        bool,
        switch(
            SCORING,
            "--window",
            "Read a line that is too long for the model in overlapping windows instead of refusing it.",
        ),
    ] = False,
    corrected: Corrected = False,
    start_token: StartToken = None,
    dtype: Dtype = "float32",
    beam: Beam = 100,
    vocabulary: Vocabulary = None,
    device: Device = "cpu",
    threads: Threads = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Give the surprisal of every word of a text.

    A word's surprisal is -log2 of its probability in context, in bits: the less the model expects the word, the higher
    it is. Each sentence is read by itself. Words are split at white space, so punctuation stays with its word.

    Examples:
        treeprobe lm surprisal --model distilbert/distilgpt2 sentences.txt --plot first.png
        treeprobe lm surprisal --model distilbert/distilgpt2 stimuli.csv --column text --out words.csv
    """
    from treeprobe.graphs.io.files import check_output
    from treeprobe.models.devices import using_threads
    from treeprobe.tasks.probing.surprisal import check_plot

    text, drawn = probing.read_text(file, column), sentence or 1
    if sentence and not plot:
        raise InputError("--sentence chooses the sentence to draw; name a file for it with --plot")
    if len({path.resolve() for path in (file, out, plot) if path}) < 1 + bool(out) + bool(plot):
        raise InputError("the text, --out and --plot must be different files; choose another name")
    if out:
        check_output(out, overwrite)
    if plot:
        check_plot(plot, drawn, len("".join(text.sentences[drawn - 1 : drawn]).split()), overwrite)
    opened = language.load_model(model, device, vocabulary, start_token, dtype, beam)
    require_correctable(opened, model, corrected)
    with using_threads(threads), progress_bar() as update:
        words = probing.word_surprisals(opened, text, corrected, window, lambda *at: update("scoring", *at))
    if unknown := sum(word.surprisal is None for word in words):
        note(f"warning: the model does not know {unknown:,} of the {len(words):,} words, which have no surprisal")

    conventions = {**opened.conventions(corrected), "window": window}
    note_bounds(conventions)
    if out:
        probing.write_surprisals(words, out, text, {"model": model, **conventions}, overwrite)
    if plot:
        title = f"{model}, from lower bounds with a beam of {beam:,}" if opened.kind == "rnng" else model
        probing.plot_surprisals(words, plot, drawn, title, overwrite)
        note(f"drew sentence {drawn} in {plot}")
    if as_json:
        show({"model": model, "conventions": conventions, "words": [asdict(word) for word in words]}, as_json)
    elif out:
        show(None, as_json, f"wrote the surprisals of {len(words):,} words to {out}")
    else:
        rows = ((w.sentence, w.word, "-" if w.surprisal is None else f"{w.surprisal:.3f}", w.note) for w in words)
        show(None, as_json, *table(("sentence", "word", "surprisal", "note"), rows, text_columns=2))


def _accuracy_lines(found: dict[str, Any]) -> list[str]:
    from treeprobe.tasks.probing.suite_report import accuracy_blocks
    from treeprobe.tasks.reporting.pages import Grid

    summaries = {each["model"]: each for each in found["models"]}
    results = {model: [each for each in found["results"] if each["model"] == model] for model in summaries}
    lines = ["accuracy in percent, with its 95% interval"]
    for grid in reversed([block for block in accuracy_blocks(results, summaries) if isinstance(block, Grid)]):
        rows = (
            [f"{each.text} ({each.remark})" if each.remark else each.text for each in row] for row in grid.entries()
        )
        lines += [*table(grid.header, rows, grid.text_columns), ""]
    return lines


def _refuse_models(suites: list[Path]) -> None:
    """After ``--model a b``, the second model is among the suites."""
    for path in suites if len(suites) > 1 else ():
        if path.suffix in (".pt", ".pth") or any(path.glob("*.safetensors")):
            raise InputError("is a model, and not a test suite; repeat --model before each model", path)
        if not path.exists():
            raise InputError("no such test suite; check the path, or if it is a model, repeat --model before it", path)


def suite(
    models: Annotated[
        list[str],
        option(INPUT, "MODEL", f"Test this language model: {MODEL_KINDS}. Write --model before each one.", "--model"),
    ],
    suites: Annotated[
        list[Path],
        Argument(help="Run these test suites, which are files in SyntaxGym's JSON format or folders of them."),
    ],
    out: Annotated[Path, option(OUTPUT, "DIR", "Write the report, with its tables and figures, to this folder.")],
    plots: Annotated[
        bool, switch(OUTPUT, "--plots/--no-plots", "Plot each suite's mean surprisal along the sentence.")
    ] = True,
    corrected: Corrected = False,
    start_token: StartToken = None,
    dtype: Dtype = "float32",
    beam: Beam = 100,
    vocabulary: Vocabulary = None,
    device: Device = "cpu",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Measure a model's accuracy on SyntaxGym test suites.

    A suite has items, each a sentence in several conditions, and predicts in which condition a part of the sentence is
    more surprising. The accuracy is the share of items for which the prediction holds.

    Examples:
        treeprobe lm suite --model distilbert/distilgpt2 artifacts/probing/garden-path.json --out garden-path
        treeprobe lm suite --model lstm --model rnng syntaxgym/ --out comparison
    """
    _refuse_models(suites)
    with progress_bar() as update:
        found = probing.run_suites(
            models, suites, out, corrected=corrected, start_token=start_token, dtype=dtype, beam=beam, plots=plots,
            vocabulary=vocabulary, device=device, threads=threads, report=update,
        )  # fmt: skip
    note_bounds(*found["conventions"].values())
    show_report(found, as_json, _accuracy_lines(found))
