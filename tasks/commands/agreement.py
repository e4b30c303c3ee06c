"""Commands for the agreement task."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter

from treeprobe.graphs.syntax.verbs import DEFAULT_TENSES
from treeprobe.tasks import agreement
from treeprobe.tasks.commands.help import (
    AUGMENTATION,
    INPUT,
    METHOD,
    MODEL,
    OUTPUT,
    PARSER,
    App,
    option,
    switch,
)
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

app = App(
    help="""Train and test models on subject-verb agreement.

    The task is to say whether a masked verb is singular or plural, as in "The keys to the cabinet [MASK] here". An item
    is one such sentence with its answer and its parses. Make items, train a model on some of them, and evaluate it on
    others.

    Examples:
        treeprobe agreement generate --grammar test --count 400 --out test.jsonl
        treeprobe agreement generate --grammar augmentation --count 2000 --exclude test.jsonl --out train.jsonl
        treeprobe agreement train --train train.jsonl --epochs 3 --out run
        treeprobe agreement evaluate run test.jsonl
    """
)

ItemsOut = Annotated[Path, option(OUTPUT, "ITEMS", "Write the items to this JSON Lines file.")]
RunFolder = Annotated[Path, Argument(help="Use the model in this folder, which `treeprobe agreement train` wrote.")]
ItemFiles = Annotated[list[Path], Argument(help="Read the agreement items in these files, as one set.")]

MAKING, TESTING, EXPLAINING = "Make items", "Train and test", "Look further"


def _show_written(written: "Written", out: Path, as_json: bool) -> None:
    skips = [f"skipped {count:,}: {reason}" for reason, count in written.skipped.items()]
    show(vars(written), as_json, f"wrote {written.items:,} items to {out}", *skips)


@app.command(cls=ManyValues, rich_help_panel=MAKING)
def extract(
    out: ItemsOut,
    conllu: Conllu = None,
    trees: Trees = None,
    tense: Annotated[
        list[str] | None,
        option(
            METHOD,
            "NAME",
            "Use verbs of this tense: present, past, future, imperfect, pluperfect, unmarked (the treebank gives no "
            "tense) or all.",
            default="present and unmarked",
        ),
    ] = None,
    to_ud: Annotated[
        bool,
        switch(
            METHOD,
            "--to-ud",
            "Convert English Stanford-style dependencies to Universal Dependencies, so that the items can be mixed "
            "with those of a UD treebank.",
        ),
    ] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Make agreement items from the sentences of a treebank.

    A verb gives an item if it agrees in number with its subject, and that subject is a common noun before it. Other
    finite verbs are counted by the reason why they were skipped. Give --conllu, --trees or both: an encoder can use
    only the parses that the items have.

    Examples:
        treeprobe agreement extract --conllu data/gum/train.conllu.xz --trees data/gum/train.ptb.xz --out train.jsonl
    """
    tenses = tense or DEFAULT_TENSES
    written = agreement.extract(out, conllu=conllu, trees=trees, tenses=tenses, to_ud=to_ud, overwrite=overwrite)
    _show_written(written, out, as_json)


@app.command(rich_help_panel=MAKING)
def import_lepori(
    file: Annotated[Path, Argument(help="Convert this file, one of the authors' final_*.pkl.gz.")],
    vocabulary: Annotated[Path, option(INPUT, "FILE", "Look the words up in this file, the authors' word2idx.pkl.gz.")],
    out: ItemsOut,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Convert a data set of Lepori et al. (2020) into items.

    `treeprobe fetch lepori` downloads the files. They are pickles, but no code in them is run.

    Examples:
        treeprobe agreement import-lepori data/lepori/final_val.pkl.gz --vocabulary data/lepori/word2idx.pkl.gz \
            --out valid.jsonl
    """
    _show_written(agreement.import_lepori(file, vocabulary, out, overwrite), out, as_json)


def _add_importer(kind: str, authors: str, layout: str, example: str) -> None:
    text = f"""Parse a data set of {authors} into items.

    The labels and the counts of attractors are the file's own. Repeat an interrupted command to resume it.

    Examples:
        treeprobe agreement import-{kind} {example} --jobs 4 --out {kind}.jsonl
    """

    @app.command(f"import-{kind}", help=text, rich_help_panel=MAKING)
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


_add_importer(
    "linzen",
    "Linzen et al. (2016)",
    "Read this table, which has the columns orig_sentence, verb_index, verb_pos, n_intervening and n_diff_intervening.",
    "agr_50_mostcommon_10K.tsv",
)
_add_importer(
    "goldberg",
    "Goldberg (2019)",
    "Read this table without a header, whose rows give the number of attractors, the sentence, the masked sentence, "
    "the right verb and the wrong verb.",
    "lgd_dataset.tsv",
)


@app.command(rich_help_panel=MAKING)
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
    """Copy English items, with an automatic parser's trees in place of their own.

    The items keep their words and labels, so you can measure how much an encoder owes to correct trees. Repeat an
    interrupted command to resume it.

    Examples:
        treeprobe agreement reparse test.jsonl --neutral --out test-parsed.jsonl
    """
    with progress_bar() as update:
        written = agreement.reparse(
            items, out, models=models, neutral=neutral, device=device, jobs=jobs, scheduler=scheduler,
            overwrite=overwrite, report=update,
        )  # fmt: skip
    _show_written(written, out, as_json)


@app.command(cls=ManyValues, rich_help_panel=MAKING)
def generate(
    grammar: Annotated[
        str,
        option(
            INPUT,
            "NAME|FILE",
            "Use your own grammar file, or a built-in grammar: test or augmentation (both from Lepori et al. 2020), "
            "or clauses, which has relative clauses and lists.",
        ),
    ],
    count: Annotated[int, option(METHOD, "N", "Generate this many items.", min=1)],
    out: ItemsOut,
    seed: Annotated[int, option(METHOD, "S", "Seed the random choice of sentences.", min=0)] = 0,
    exclude: Annotated[
        list[Path] | None, option(INPUT, "ITEMS", "Generate no sentence that is in this item file.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Generate items from a grammar, with correct parses.

    The items are distinct, and half of them are plural. Generate the test set first, and exclude it from the training
    set.

    Examples:
        treeprobe agreement generate --grammar test --count 400 --seed 1 --out test.jsonl
        treeprobe agreement generate --grammar augmentation --count 2000 --seed 2 --exclude test.jsonl \
            --out train.jsonl
    """
    written = agreement.generate(grammar, count, out, seed=seed, exclude=exclude or (), overwrite=overwrite)
    _show_written(written, out, as_json)


@app.command(cls=ManyValues, rich_help_panel=TESTING)
@with_training_options
def train(
    training: Training,
    items: Annotated[list[Path], option(INPUT, "ITEMS", "Learn from the items in this file.", "--train")],
    out: RunOut,
    valid: Annotated[
        list[Path] | None,
        option(INPUT, "ITEMS", "Check the model on the items in this file, to stop early and keep the best weights."),
    ] = None,
    preset: Annotated[
        str | None,
        option(
            MODEL,
            "NAME",
            "Start from a recipe. The preset paper is the protocol of Lepori et al. (2020). For hard English "
            "sentences, use best, which needs both parses; best-endings adds a layer and weight on word "
            "endings, and best-contextual uses roberta-base's vectors.",
        ),
    ] = None,
    flips: Annotated[
        int | None,
        option(
            AUGMENTATION,
            "N",
            "Add up to this many variants of each English item, with its nouns changed between singular and plural.",
            default="0",
        ),
    ] = None,
    generated: Annotated[
        int | None,
        option(AUGMENTATION, "N", "Add this many items generated from the built-in clauses grammar.", default="0"),
    ] = None,
    noun_swaps: Annotated[
        float | None,
        option(
            AUGMENTATION,
            "RATE",
            "In each step, replace this share (0 to 1) of the common nouns with random nouns of the same number.",
            default="0",
        ),
    ] = None,
) -> None:
    """Train a model to predict whether a masked verb is singular or plural.

    A preset changes the defaults shown below, and an option that you give overrides the preset. Repeat an interrupted
    command to resume it.

    Examples:
        treeprobe agreement train --train train.jsonl --encoder constituency --epochs 3 --out run
        treeprobe agreement train --train train.jsonl --valid valid.jsonl --preset best --vectors vectors.txt \
            --out best
    """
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


@app.command(rich_help_panel=TESTING)
def evaluate(
    run: RunFolder,
    items: ItemFiles,
    only_attractors: Annotated[
        bool,
        switch(
            INPUT,
            "--only-attractors",
            "Leave out items that have a noun of the subject's own number between subject and verb.",
        ),
    ] = False,
    encoder: EncoderFile = None,
    device: Device = "cpu",
    backend: Backend = None,
    as_json: Json = False,
) -> None:
    """Measure a trained model's accuracy, overall and by the number of attractors.

    An attractor is a noun of the other number between subject and verb, such as "cabinet" in "The keys to the cabinet
    are here". Beside each accuracy stand the balanced accuracy (the mean over singular and plural items) and the score
    of always giving the commoner answer.

    Examples:
        treeprobe agreement evaluate run test.jsonl
    """
    with progress_bar():  # of a contextual model's reading
        result = agreement.evaluate(
            agreement.load_run(run, device, backend, encoder), items, only_attractors=only_attractors
        )
    lines = score_lines(result)
    if result["items_left_out"]:
        lines.append(f"left out {result['items_left_out']:,} items with an agreeing noun before the verb")
    show(result, as_json, *lines, f"{percent(result['unknown_word_share'])}% of the words have no vector of their own")


@app.command(rich_help_panel=TESTING)
def predict(
    run: RunFolder,
    items: Annotated[list[Path] | None, Argument(help="Give an answer for each item in these files.")] = None,
    text: Annotated[
        list[str] | None,
        option(
            INPUT,
            "SENTENCE",
            "Give the verb's number in this English sentence, which has [MASK] in its place. It is parsed if the "
            "encoder needs a tree.",
        ),
    ] = None,
    verb: Annotated[
        str | None,
        option(
            PARSER,
            "WORD",
            "With --text, show the parser this verb, in its base form, in place of [MASK]. The encoder never sees it.",
            default="be",
        ),
    ] = None,
    models: Models = None,
    out: Annotated[
        Path | None, option(OUTPUT, "FILE.csv", "Write the predictions to this CSV file instead of printing them.")
    ] = None,
    states: Annotated[
        Path | None, option(OUTPUT, "FILE.safetensors", "Write the encoder's vector for each item to this file.")
    ] = None,
    nodes: Annotated[
        bool, switch(OUTPUT, "--nodes", "With --states, also write the vector of every node of each tree.")
    ] = False,
    encoder: EncoderFile = None,
    device: Device = "cpu",
    backend: Backend = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Give a trained model's answer for each item, or for a sentence that you type.

    Each answer comes with the probability that the verb is plural. Give either ITEMS or --text.

    Examples:
        treeprobe agreement predict run test.jsonl --out predictions.csv
        treeprobe agreement predict run --text "The keys to the cabinet [MASK] on the table"
    """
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
    out: Annotated[
        Path, option(OUTPUT, "DIR", "Write the items, the trained models and the figure to this folder.")
    ] = Path("treeprobe-demo"),
    device: Device = "cpu",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run a small subject-verb agreement experiment, with nothing to download.

    This trains a bidirectional LSTM and three Tree-LSTMs to tell whether a masked verb is singular or plural, on
    generated sentences. It prints and plots their accuracy by the number of attractors: nouns of the other number
    between subject and verb.

    Examples:
        treeprobe demo
    """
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
