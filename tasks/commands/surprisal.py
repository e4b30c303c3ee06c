"""Commands that give a language model's surprisal: word by word, and on test suites."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import check_output
from treeprobe.tasks import language, probing
from treeprobe.tasks.commands.lm import MODEL_HELP, Corrected, Model, Vocabulary, require_correctable
from treeprobe.tasks.commands.options import Beam, Device, Dtype, Json, Overwrite, StartToken, Threads
from treeprobe.tasks.commands.study import show_report
from treeprobe.tasks.commands.terminal import note, note_bounds, progress_bar, show
from treeprobe.tasks.reporting.tables import table


def surprisal(
    model: Model,
    file: Annotated[Path, Argument(help="Text with a sentence a line, or with --column a CSV.")],
    column: Annotated[str | None, Option(metavar="NAME", help="The CSV's column that holds the sentences.")] = None,
    out: Annotated[Path | None, Option(metavar="CSV", help="Write the table here, and do not print it.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw one sentence as .png, .svg or .pdf.")] = None,
    sentence: Annotated[int | None, Option(min=1, metavar="N", help="The sentence to draw. [default: 1]")] = None,
    window: Annotated[
        bool, Option("--window", help="Read a text that is beyond the model's context in overlapping windows.")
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
    """Give each word's surprisal in bits. Words are split at white space."""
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
    models: Annotated[list[str], Option("--model", metavar="MODEL", help=f"{MODEL_HELP} Repeat --model for more.")],
    suites: Annotated[list[Path], Argument(help="Test suites in SyntaxGym's JSON format, or folders of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the report.")],
    plots: Annotated[bool, Option(help="Draw each suite region by region.")] = True,
    corrected: Corrected = False,
    start_token: StartToken = None,
    dtype: Dtype = "float32",
    beam: Beam = 100,
    vocabulary: Vocabulary = None,
    device: Device = "cpu",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Give the share of a test suite's items of which its predictions about surprisal hold."""
    _refuse_models(suites)
    with progress_bar() as update:
        found = probing.run_suites(
            models, suites, out, corrected=corrected, start_token=start_token, dtype=dtype, beam=beam, plots=plots,
            vocabulary=vocabulary, device=device, threads=threads, report=update,
        )  # fmt: skip
    note_bounds(*found["conventions"].values())
    show_report(found, as_json, _accuracy_lines(found))
