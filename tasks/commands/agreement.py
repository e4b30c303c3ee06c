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
    Jobs,
    Json,
    ManyValues,
    Overwrite,
    Scheduler,
    Trees,
)
from treeprobe.tasks.commands.terminal import progress_bar, show
from treeprobe.tasks.commands.training import RunOut, Training, with_training_options
from treeprobe.tasks.commands.treebanks import Models, Neutral
from treeprobe.tasks.reporting.tables import percent, table

if TYPE_CHECKING:
    from treeprobe.tasks.agreement.extraction import Written

app = Typer(no_args_is_help=True, help="Subject-verb agreement: make items, train and evaluate.")

ItemsOut = Annotated[Path, Option(metavar="ITEMS", help="The JSON Lines file to write.")]
RunFolder = Annotated[Path, Argument(help="A folder that `agreement train` wrote.")]
ItemFiles = Annotated[list[Path], Argument(help="Item files, which are pooled.")]

_PRESET_HELP = (
    "paper: the published protocol. best, best-endings and best-contextual: for hard English sentences, the last with "
    "roberta-base's vectors."
)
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
@with_training_options
def train(
    training: Training,
    items: Annotated[list[Path], Option("--train", metavar="ITEMS", help="Items to learn from; may repeat.")],
    out: RunOut,
    valid: Annotated[list[Path] | None, Option(metavar="ITEMS", help="Items for early stopping; may repeat.")] = None,
    preset: Annotated[str | None, Option(metavar="NAME", help=_PRESET_HELP)] = None,
    flips: Annotated[int | None, Option(metavar="N", help="Add up to N number-flipped variants of an item.")] = None,
    generated: Annotated[int | None, Option(metavar="N", help="Add N items from the clauses grammar.")] = None,
    noun_swaps: Annotated[float | None, Option(metavar="RATE", help="Swap this share of nouns in training.")] = None,
) -> None:
    """Train a classifier of the masked verb's number. Repeat the command to resume it."""
    training.run(
        agreement.train, items, out, valid=valid or (), preset=preset, flips=flips, generated=generated,
        noun_swaps=noun_swaps,
    )  # fmt: skip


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
    with progress_bar():  # of a contextual model's reading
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
    with progress_bar():  # of a contextual model's reading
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
