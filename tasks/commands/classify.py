"""Commands for classifying sentences by a user's own labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter

from treeprobe.tasks import labels
from treeprobe.tasks.commands.help import (
    COLUMNS,
    INPUT,
    MODEL,
    OUTPUT,
    PARSER,
    TRAINING,
    App,
    option,
    switch,
)
from treeprobe.tasks.commands.options import Backend, Device, EncoderFile, Json, ManyValues, Overwrite
from treeprobe.tasks.commands.study import classify_study
from treeprobe.tasks.commands.terminal import progress_bar, show
from treeprobe.tasks.commands.training import RunOut, Training, with_training_options
from treeprobe.tasks.commands.treebanks import Models
from treeprobe.tasks.reporting.tables import percent, table

app = App(
    help="""Train and test classifiers of sentences with your own labels.

    Examples:
        treeprobe classify train --train train.csv --valid dev.csv --encoder bilstm --out run
        treeprobe classify evaluate run test.csv
    """
)

_MOST_COLUMNS = 20
"""A terminal has no room for a column for each of more classes."""

RunFolder = Annotated[Path, Argument(help="Use the model in this folder, which `treeprobe classify train` wrote.")]
TextColumn = Annotated[
    str | None,
    option(
        COLUMNS,
        "NAME",
        "Read each sentence, as text or a bracketed tree, from this column.",
        default="tree, text or sentence",
    ),
]
LabelColumn = Annotated[
    str | None, option(COLUMNS, "NAME", "Read the labels from this column, or CoNLL-U comment.", default="label")
]
IdColumn = Annotated[
    str | None, option(COLUMNS, "NAME", "Read each sentence's id from this column.", default="id, if there is one")
]
FocusColumn = Annotated[
    str | None,
    option(
        COLUMNS,
        "NAME",
        "If a label is about one word, read that word's position (from 1) from this column.",
        default="focus, if there is one",
    ),
]


@app.command(cls=ManyValues)
@with_training_options
def train(
    training: Training,
    files: Annotated[
        list[Path],
        option(
            INPUT,
            "FILE",
            "Learn from the labelled sentences in this file: a CSV, TSV or JSON Lines table, CoNLL-U, or labelled "
            "trees as in the Stanford Sentiment Treebank.",
            "--train",
        ),
    ],
    out: RunOut,
    valid: Annotated[
        list[Path] | None,
        option(
            INPUT, "FILE", "Check the model on the sentences in this file, to stop early and keep the best weights."
        ),
    ] = None,
    node_labels: Annotated[
        bool | None,
        switch(
            TRAINING,
            "--node-labels/--no-node-labels",
            "Learn from the label of every phrase of a labelled tree, and not only from the sentence's. This is off "
            "unless a preset turns it on.",
        ),
    ] = None,
    preset: Annotated[
        str | None,
        option(MODEL, "NAME", "Start from a recipe. The only one is sst, for the Stanford Sentiment Treebank."),
    ] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    id_column: IdColumn = None,
    focus_column: FocusColumn = None,
    tokenised: Annotated[
        bool, switch(INPUT, "--tokenised", "Split text into words at white space only, since it is already tokenised.")
    ] = False,
    models: Models = None,
    language: Annotated[
        str | None, option(PARSER, "CODE", "Parse text in the language with this code, such as en or de.", default="en")
    ] = None,
) -> None:
    """Train a classifier on sentences with your own labels.

    The simplest input is a CSV file with the columns text and label. Text is parsed if the encoder needs a tree;
    --encoder bilstm needs none.

    A preset changes the defaults shown below, and an option that you give overrides the preset. Repeat an interrupted
    command to resume it.

    Examples:
        treeprobe classify train --train train.csv --valid dev.csv --encoder bilstm --out run
        treeprobe classify train --train sst/train.ptb --valid sst/dev.ptb --preset sst --out sentiment
    """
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
    files: Annotated[
        list[Path],
        Argument(
            help="Score the labelled sentences in these files, as one set. They may have any format that training "
            "accepts."
        ),
    ],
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
    """Measure a trained classifier's accuracy, macro-F1 and confusion matrix.

    Macro-F1 is the mean of the classes' F1 scores. Columns that you named for training replace the defaults shown
    below.

    Examples:
        treeprobe classify evaluate run test.csv
    """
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
        list[Path] | None,
        Argument(
            help="Classify the sentences in these files: text with a sentence on each line, or any format that "
            "training accepts, with or without labels."
        ),
    ] = None,
    text: Annotated[list[str] | None, option(INPUT, "SENTENCE", "Classify this sentence.")] = None,
    out: Annotated[
        Path | None, option(OUTPUT, "FILE.csv", "Write the predictions to this CSV file instead of printing them.")
    ] = None,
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
    """Give each sentence's most probable class.

    With --out or --json, you also get the probability of every class. Give either FILES or --text. Columns that you
    named for training replace the defaults shown below.

    Examples:
        treeprobe classify predict run new.txt --out predictions.csv
        treeprobe classify predict run --text "A fine film."
    """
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
