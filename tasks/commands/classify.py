"""Commands for classifying sentences by a user's own labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option, Typer

from treeprobe.tasks import labels
from treeprobe.tasks.commands.options import Backend, Device, EncoderFile, Json, ManyValues, Overwrite
from treeprobe.tasks.commands.study import classify_study
from treeprobe.tasks.commands.terminal import progress_bar, show
from treeprobe.tasks.commands.training import RunOut, Training, with_training_options
from treeprobe.tasks.commands.treebanks import Models
from treeprobe.tasks.reporting.tables import percent, table

app = Typer(no_args_is_help=True, help="Classify sentences by your own labels: train, evaluate, predict and study.")

_FORMATS = "labelled trees, a CSV, TSV or JSON Lines table, or CoNLL-U"
_MOST_COLUMNS = 20
"""A terminal has no room for a column for each of more classes."""

RunFolder = Annotated[Path, Argument(help="A folder that `classify train` wrote.")]
TextColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column of text or trees. [default: tree, text or sentence]")
]
LabelColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column, or CoNLL-U comment, of labels. [default: label]")
]
IdColumn = Annotated[str | None, Option(metavar="NAME", help="The column of ids. [default: id, if there is one]")]
FocusColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="The column of the focus word's position, from 1. [default: focus, if there is one]"),
]


@app.command(cls=ManyValues)
@with_training_options
def train(
    training: Training,
    files: Annotated[list[Path], Option("--train", metavar="FILE", help=f"To learn from: {_FORMATS}; may repeat.")],
    out: RunOut,
    valid: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Sentences for early stopping; may repeat.")
    ] = None,
    node_labels: Annotated[
        bool | None,
        Option(
            "--node-labels/--no-node-labels", help="Learn from the label of every phrase of a labelled tree, or not."
        ),
    ] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help="sst: the recipe for the Sentiment Treebank.")] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    id_column: IdColumn = None,
    focus_column: FocusColumn = None,
    tokenised: Annotated[bool, Option("--tokenised", help="Split text into words at white space alone.")] = False,
    models: Models = None,
    language: Annotated[str | None, Option(metavar="CODE", help="The parser's language. [default: en]")] = None,
) -> None:
    """Train a classifier of labelled sentences. Repeat the command to resume it."""
    training.run(
        labels.train, files, out, valid=valid or (), node_labels=node_labels, preset=preset,
        text_column=text_column, label_column=label_column, id_column=id_column, focus_column=focus_column,
        tokenised=tokenised or None, models=models, language=language,
    )  # fmt: skip


def _score_lines(result: Mapping[str, Any]) -> list[str]:
    overall = (percent(result[key]) for key in ("accuracy", "macro_f1", "majority_baseline"))
    lines = table(("items", "accuracy %", "macro-F1 %", "majority %"), [(f"{result['items']:,}", *overall)], 0)
    rows = [
        (name, f"{scores['items']:,}", *(percent(scores[key]) for key in ("precision", "recall", "f1")))
        for name, scores in result["by_class"].items()
    ]
    lines += ["", *table(("class", "items", "precision %", "recall %", "F1 %"), rows), ""]
    if len(classes := result["classes"]) > _MOST_COLUMNS:
        return lines if result["confusion"] is None else [*lines, "pass --json for the confusion matrix"]
    counts = ((name, *(f"{count:,}" for count in row)) for name, row in zip(classes, result["confusion"]))
    return [*lines, *table(("label \\ prediction", *classes), counts), ""]


@app.command()
def evaluate(
    run: RunFolder,
    files: Annotated[list[Path], Argument(help=f"Files, which are pooled: {_FORMATS}.")],
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    id_column: IdColumn = None,
    focus_column: FocusColumn = None,
    models: Models = None,
    encoder: EncoderFile = None,
    device: Device = "cpu",
    backend: Backend = None,
    as_json: Json = False,
) -> None:
    """Give a run's accuracy, macro-F1 and confusion matrix. The columns default to those of training."""
    with progress_bar():  # of a contextual model's reading
        result = labels.evaluate(
            labels.load(run, device, backend, encoder), files, models=models, text_column=text_column,
            label_column=label_column, id_column=id_column, focus_column=focus_column,
        )  # fmt: skip
    unknown = f"{percent(result['unknown_word_share'])}% of the words have no vector of their own"
    show(result, as_json, *_score_lines(result), unknown)


@app.command()
def predict(
    run: RunFolder,
    files: Annotated[
        list[Path] | None, Argument(help="Files as for training, whose labels may be missing, or a sentence a line.")
    ] = None,
    text: Annotated[
        list[str] | None, Option(metavar="SENTENCE", help="Instead of files, a sentence; may repeat.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the predictions as CSV.")] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    id_column: IdColumn = None,
    focus_column: FocusColumn = None,
    models: Models = None,
    encoder: EncoderFile = None,
    device: Device = "cpu",
    backend: Backend = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Give each sentence's likeliest class and every class's probability. The columns default to those of training."""
    from treeprobe.graphs.io.files import check_output

    if bool(files) == bool(text):
        raise BadParameter("give either FILES or --text")
    if out is not None:
        check_output(out, overwrite)
    loaded = labels.load(run, device, backend, encoder)
    with progress_bar():  # of a contextual model's reading
        if files:
            predictions = labels.predict(
                loaded, files, models=models, text_column=text_column, label_column=label_column, id_column=id_column,
                focus_column=focus_column,
            )  # fmt: skip
        else:
            predictions = labels.predict_text(loaded, text or (), models=models)
    rows = predictions.rows()
    if out is not None:
        predictions.write_csv(out, overwrite)
        lines = [f"wrote {len(rows):,} predictions to {out}"]
    else:
        cells = (
            (row["id"], row["label"] or "-", row["prediction"], f"{row['probabilities'][row['prediction']]:.4f}")
            for row in rows
        )
        lines = [] if as_json else table(("id", "label", "prediction", "probability"), cells, text_columns=3)
    show(rows, as_json, *lines)


app.command()(classify_study)
