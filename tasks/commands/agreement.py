"""Commands for the agreement task."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option, Typer

from treeprobe.graphs.syntax.verbs import DEFAULT_TENSES
from treeprobe.tasks import agreement
from treeprobe.tasks.commands.options import (
    Backend,
    Conllu,
    Device,
    EncoderFile,
    EncoderOptions,
    Jobs,
    Json,
    ManyValues,
    Overwrite,
    Precision,
    Scheduler,
    Threads,
    Trees,
)
from treeprobe.tasks.commands.terminal import progress_bar, show
from treeprobe.tasks.commands.treebanks import Models, Neutral
from treeprobe.tasks.reporting.tables import percent, table

if TYPE_CHECKING:
    from treeprobe.tasks.agreement.extraction import Written
    from treeprobe.tasks.classification.trainer import Progress

app = Typer(no_args_is_help=True, help="Subject-verb agreement: make items, train and evaluate.")

ItemsOut = Annotated[Path, Option(metavar="ITEMS", help="The JSON Lines file to write.")]
RunFolder = Annotated[Path, Argument(help="A folder that `agreement train` wrote.")]
ItemFiles = Annotated[list[Path], Argument(help="Item files, which are pooled.")]

_TENSE_HELP = (
    "Use verbs of this tense: present, past, future, imperfect, pluperfect, unmarked (verbs that the treebank gives "
    "no tense) or all. May repeat. The default is present and unmarked."
)


def _show_written(written: "Written", out: Path, as_json: bool) -> None:
    skips = [f"skipped {count:,}: {reason}" for reason, count in written.skipped.items()]
    show(vars(written), as_json, f"wrote {written.items:,} items to {out}", *skips)


@app.command(cls=ManyValues)
def extract(
    out: ItemsOut,
    conllu: Conllu = None,
    trees: Trees = None,
    tense: Annotated[list[str] | None, Option(metavar="NAME", help=_TENSE_HELP)] = None,
    to_ud: Annotated[bool, Option("--to-ud", help="Give Stanford-style dependencies the shape of UD's.")] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Make an item of each verb that agrees in number with a common noun before it, its subject."""
    tenses = tense or DEFAULT_TENSES
    written = agreement.extract(out, conllu=conllu, trees=trees, tenses=tenses, to_ud=to_ud, overwrite=overwrite)
    _show_written(written, out, as_json)


@app.command()
def import_lepori(
    file: Annotated[Path, Argument(help="One of the authors' final_*.pkl.gz files.")],
    vocabulary: Annotated[Path, Option(metavar="FILE", help="Their word2idx.pkl.gz.")],
    out: ItemsOut,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Convert a data set of Lepori et al. (2020). Nothing in the pickles is run."""
    _show_written(agreement.import_lepori(file, vocabulary, out, overwrite), out, as_json)


def _add_importer(kind: str, authors: str, layout: str) -> None:
    @app.command(f"import-{kind}", help=f"Parse a data set of {authors} into items. Repeat the command to resume it.")
    def import_sentences(
        file: Annotated[Path, Argument(help=layout)],
        out: ItemsOut,
        models: Models = None,
        neutral: Neutral = True,
        device: Device = "cpu",
        jobs: Jobs = None,
        scheduler: Scheduler = None,
        overwrite: Overwrite = False,
        as_json: Json = False,
    ) -> None:
        with progress_bar() as update:
            written = agreement.import_sentences(
                kind, file, out, models=models, neutral=neutral, device=device, jobs=jobs, scheduler=scheduler,
                overwrite=overwrite, report=update,
            )  # fmt: skip
        _show_written(written, out, as_json)


_add_importer("linzen", "Linzen et al. (2016)", "A table with orig_sentence, verb_index, verb_pos and counts.")
_add_importer("goldberg", "Goldberg (2019)", "Rows of attractors, sentence, masked sentence, right, wrong.")


@app.command()
def reparse(
    items: ItemFiles,
    out: ItemsOut,
    models: Models = None,
    neutral: Neutral = False,
    device: Device = "cpu",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Give English items the parser's trees in place of their own, keeping their labels. Repeat it to resume."""
    with progress_bar() as update:
        written = agreement.reparse(
            items, out, models=models, neutral=neutral, device=device, jobs=jobs, scheduler=scheduler,
            overwrite=overwrite, report=update,
        )  # fmt: skip
    _show_written(written, out, as_json)


@app.command(cls=ManyValues)
def generate(
    grammar: Annotated[str, Option(metavar="NAME|FILE", help="test, augmentation, clauses, or your own.")],
    count: Annotated[int, Option(min=1, metavar="N", help="How many items.")],
    out: ItemsOut,
    seed: Annotated[int, Option(min=0, metavar="S", help="The random seed.")] = 0,
    exclude: Annotated[list[Path] | None, Option(metavar="ITEMS", help="Avoid these items' sentences.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw balanced, distinct items from a grammar, with gold trees and heads."""
    written = agreement.generate(grammar, count, out, seed=seed, exclude=exclude or (), overwrite=overwrite)
    _show_written(written, out, as_json)


@app.command(cls=ManyValues)
def train(
    items: Annotated[list[Path], Option("--train", metavar="ITEMS", help="Items to learn from; may repeat.")],
    out: Annotated[Path, Option(metavar="RUN", help="The folder to write.")],
    valid: Annotated[list[Path] | None, Option(metavar="ITEMS", help="Items for early stopping; may repeat.")] = None,
    encoder: Annotated[
        str | None,
        Option(metavar="NAME", help="One of `treeprobe encoders`, or FILE.py:CLASS. [default: constituency]"),
    ] = None,
    options: EncoderOptions = None,
    vectors: Annotated[
        Path | None, Option(metavar="FILE", help="GloVe or word2vec text, or embed_matrix. [default: learn them]")
    ] = None,
    tune_vectors: Annotated[bool, Option("--tune-vectors", help="Do not freeze the given vectors.")] = False,
    plain_vectors: Annotated[
        bool, Option("--plain-vectors", help="Use the vectors as they are, with zeros for unknown words.")
    ] = False,
    init: Annotated[
        Path | None, Option(metavar="RUN", help="Fine-tune this run: by default one epoch, a sentence a step.")
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="paper: the published protocol. best: for hard English sentences.")
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="The most epochs; without --valid, exactly N. [default: 30, or 8]")
    ] = None,
    patience: Annotated[int | None, Option(metavar="N", help="Checks without a gain to stop at. [default: 3]")] = None,
    batch_size: Annotated[int | None, Option(metavar="N", help="Sentences a step. [default: 32]")] = None,
    hidden_size: Annotated[int | None, Option(metavar="N", help="Width of the states. [default: 100]")] = None,
    learning_rate: Annotated[float | None, Option(metavar="RATE", help="Adam's. [default: 0.003]")] = None,
    branching: Annotated[str | None, Option(metavar="SIDE", help="Binarise to the right (default) or left.")] = None,
    control: Annotated[
        str | None, Option(metavar="SHAPE", help="Trees in place of the parses: left, right, balanced or random.")
    ] = None,
    corruption: Annotated[float | None, Option(metavar="RATE", help="Make this share of each parse wrong.")] = None,
    flips: Annotated[int | None, Option(metavar="N", help="Add up to N number-flipped variants of an item.")] = None,
    generated: Annotated[int | None, Option(metavar="N", help="Add N items from the clauses grammar.")] = None,
    word_dropout: Annotated[float | None, Option(metavar="RATE", help="Hide this share of words in training.")] = None,
    noun_swaps: Annotated[float | None, Option(metavar="RATE", help="Swap this share of nouns in training.")] = None,
    hide_punctuation: Annotated[
        bool | None, Option("--hide-punctuation/--keep-punctuation", help="Treat punctuation as unknown, or not.")
    ] = None,
    seed: Annotated[int, Option(metavar="S", help="The random seed.")] = 0,
    device: Device = "cpu",
    backend: Backend = None,
    threads: Threads = None,
    precision: Precision = "float32",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train a classifier of the masked verb's number. Repeat the command to resume it."""
    from treeprobe.models.encoders.options import parse_options
    from treeprobe.tasks.classification.settings import PLAIN_VECTORS

    with progress_bar() as update:

        def report(progress: "Progress", total: int) -> None:
            accuracy = progress.history[-1].get("valid_accuracy") if progress.history else None
            text = "training" if accuracy is None else f"training, validation accuracy {percent(accuracy)}%"
            update(text, progress.sentences_seen, total)

        run = agreement.train(
            items, out, valid=valid or (), vectors=vectors, init=init, preset=preset, device=device, backend=backend,
            threads=threads, precision=precision, overwrite=overwrite, report=report, encoder=encoder,
            encoder_options=parse_options(options) if options else None, control=control, corruption=corruption,
            flips=flips, generated=generated, word_dropout=word_dropout, noun_swaps=noun_swaps,
            hide_punctuation=hide_punctuation, tune_vectors=tune_vectors or None,
            epochs=epochs, patience=patience, batch_size=batch_size, hidden_size=hidden_size,
            learning_rate=learning_rate, branching=branching, seed=seed,
            **(PLAIN_VECTORS if plain_vectors else {}),
        )  # fmt: skip
    done = run.record["training"]
    lines = [
        f"{out} holds {run.settings.encoder}, trained on {done['items']:,} items: "
        f"{done['sentences_seen']:,} sentences in {done['seconds']:.1f} s",
        f"{percent(done['unknown_word_share'])}% of the training words have no vector of their own",
    ]
    if done["best_check"] is not None:
        best = done["history"][done["best_check"]]
        lines.append(f"kept epoch {best['epoch']:.3g}, with validation accuracy {percent(best['valid_accuracy'])}%")
    show({"run": str(out), "encoder": run.settings.encoder, **run.record["environment"], **done}, as_json, *lines)


def score_lines(result: Mapping[str, Any]) -> list[str]:
    from treeprobe.tasks.agreement.metrics import ATTRACTOR_GROUPS

    groups = {ATTRACTOR_GROUPS[key]: scores for key, scores in result["by_attractors"].items()}
    rows = [
        (
            name,
            f"{scores['items']:,}",
            *(percent(scores[key]) for key in ("accuracy", "balanced_accuracy", "majority_baseline")),
        )
        for name, scores in {**groups, "all items": result}.items()
    ]
    return table(("attractors", "items", "accuracy %", "balanced %", "majority %"), rows)


@app.command()
def evaluate(
    run: RunFolder,
    items: ItemFiles,
    only_attractors: Annotated[
        bool, Option("--only-attractors", help="Drop items with an agreeing noun between subject and verb.")
    ] = False,
    encoder: EncoderFile = None,
    device: Device = "cpu",
    backend: Backend = None,
    as_json: Json = False,
) -> None:
    """Give a run's accuracy, overall and by the number of attractors."""
    result = agreement.evaluate(
        agreement.load_run(run, device, backend, encoder), items, only_attractors=only_attractors
    )
    lines = score_lines(result)
    if result["items_left_out"]:
        lines.append(f"left out {result['items_left_out']:,} items with an agreeing noun before the verb")
    show(result, as_json, *lines, f"{percent(result['unknown_word_share'])}% of the words have no vector of their own")


@app.command()
def predict(
    run: RunFolder,
    items: Annotated[list[Path] | None, Argument(help="Item files, which are pooled.")] = None,
    text: Annotated[
        list[str] | None, Option(metavar="SENTENCE", help="Instead of items, a sentence with [MASK]; may repeat.")
    ] = None,
    verb: Annotated[
        str | None, Option(metavar="WORD", help="With --text, the base form that the parser sees. [default: be]")
    ] = None,
    models: Models = None,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the predictions as CSV.")] = None,
    states: Annotated[
        Path | None, Option(metavar="FILE.safetensors", help="Write the encoder's vector for each item.")
    ] = None,
    nodes: Annotated[bool, Option("--nodes", help="With --states, add every node's state.")] = False,
    encoder: EncoderFile = None,
    device: Device = "cpu",
    backend: Backend = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Give the probability of plural for each item, beside its gold label, or for a typed sentence."""
    from treeprobe.graphs.io.files import check_output

    if bool(items) == bool(text):
        raise BadParameter("give either ITEMS or --text")
    if items and (verb or models):
        raise BadParameter("--verb and --models need --text")
    if nodes and states is None:
        raise BadParameter("--nodes needs --states FILE")
    if out and states and out.resolve() == states.resolve():
        raise BadParameter("--out and --states need different files")
    for path in filter(None, (out, states)):
        check_output(path, overwrite)
    loaded = agreement.load_run(run, device, backend, encoder)
    if items:
        predictions = agreement.predict(loaded, items)
    else:
        predictions = agreement.predict_text(loaded, text or (), verb=verb or "be", models=models)
    if states is not None:
        predictions.write_states(states, nodes, overwrite)
    rows = predictions.rows()
    if out is not None:
        predictions.write_csv(out, overwrite)
        lines = [f"wrote {len(rows):,} predictions to {out}"]
    elif text:
        lines = [f"{row['prediction']}, P(plural) = {row['plural_probability']:.4f}: {row['id']}" for row in rows]
    else:
        cells = ((row["id"], row["label"], row["prediction"], f"{row['plural_probability']:.4f}") for row in rows)
        lines = [] if as_json else table(("id", "label", "prediction", "P(plural)"), cells, text_columns=3)
    show(rows, as_json, *lines)


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the items, runs and figure go.")] = Path("treeprobe-demo"),
    device: Device = "cpu",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train the four models on generated sentences, and compare them. Needs no download."""
    from treeprobe.tasks.agreement.metrics import ATTRACTOR_GROUPS

    with progress_bar() as update:
        result = agreement.run_demo(out, device=device, overwrite=overwrite, report=update)
    rows = [
        (name, *(percent(scores["by_attractors"][key]["accuracy"]) for key in ATTRACTOR_GROUPS))
        for name, scores in result["encoders"].items()
    ]
    show(
        result,
        as_json,
        "Accuracy (%) by the number of attractors, on unseen generated sentences. Chance is 50.",
        "",
        *table(("encoder", *ATTRACTOR_GROUPS.values()), rows),
        "",
        "One seed; training had at most one attractor a sentence. In this grammar the subject is always the first",
        "noun, which word order reveals. The dependency model sees no order, so it cannot tell subject from object.",
        f"The figure is {result['figure']}",
    )
