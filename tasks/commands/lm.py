"""Commands for language models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from treeprobe.graphs.errors import InputError
from treeprobe.tasks import language
from treeprobe.tasks.commands.help import (
    HARDWARE,
    INPUT,
    MODEL,
    OUTPUT,
    SCORING,
    TRAINING,
    TREES,
    VOCABULARY,
    App,
    option,
    switch,
)
from treeprobe.tasks.commands.options import (
    Beam,
    Device,
    Dtype,
    Json,
    Layout,
    ManyValues,
    Overwrite,
    StartToken,
    Threads,
)
from treeprobe.tasks.commands.terminal import note, note_bounds, progress_bar, show
from treeprobe.tasks.reporting.tables import percent

if TYPE_CHECKING:
    from treeprobe.models.language.scoring import LanguageModel

app = App(
    help="""Train language models, and measure what they expect.

    The scoring commands take a model that you trained here, or one from Hugging Face, which needs pip install ".[lm]".

    Examples:
        treeprobe lm score --model distilbert/distilgpt2 --context "The keys to the cabinet" --word are
    """
)

TRAIN, SCORE, TEST = "Train a model", "Score text", "Test a hypothesis"

MODEL_KINDS = (
    "a Hugging Face NAME[@REVISION] or folder, a folder that `treeprobe lm train` wrote, "
    "or an LSTM checkpoint of Gulordava et al. (2018)"
)
Model = Annotated[str, option(INPUT, "MODEL", f"Use this language model: {MODEL_KINDS}.", "--model")]
Vocabulary = Annotated[
    Path | None,
    option(
        SCORING,
        "FILE",
        "For a checkpoint of Gulordava et al., read its words from this file.",
        default="the vocab.txt beside it",
    ),
]
Corrected = Annotated[
    bool,
    switch(
        SCORING,
        "--corrected",
        "For a model that splits words into pieces, such as GPT-2, also count the probability that the word "
        "ends there (Pimentel and Meister 2024).",
    ),
]
Tokenised = Annotated[
    bool,
    switch(
        INPUT,
        "--tokenised",
        "Read the text as already tokenised, with a sentence on each line and spaces between its words.",
    ),
]


def require_correctable(opened: "LanguageModel", name: str, corrected: bool) -> None:
    if corrected and not opened.corrects:
        reason = "is a masked model" if opened.kind == "masked" else "predicts whole words"
        raise InputError(f"{reason}, so there is nothing to correct; leave out --corrected", name)


@app.command(cls=ManyValues, rich_help_panel=TRAIN)
def train(
    out: Annotated[Path, option(OUTPUT, "RUN", "Write the run (the trained model and its settings) to this folder.")],
    text: Annotated[
        list[Path] | None,
        Argument(help="Learn from these files of raw or tokenised text, or from the words of these CoNLL-U files."),
    ] = None,
    trees: Annotated[
        list[Path] | None,
        option(INPUT, "PATH", "Learn from this file of Penn-style bracketed trees, or folder of such files."),
    ] = None,
    architecture: Annotated[
        str | None, option(MODEL, "NAME", "Train this kind of model: lstm or rnng.", default="lstm")
    ] = None,
    control: Annotated[
        str | None,
        option(
            TREES,
            "SHAPE",
            "Train an RNNG on left, right, balanced or random trees instead of the real ones, to test whether "
            "syntax helps.",
        ),
    ] = None,
    stack_size: Annotated[
        int | None,
        option(
            TREES,
            "N",
            "Skip trees that need more than this many entries on an RNNG's stack. An LSTM skips the same trees.",
            default="300",
        ),
    ] = None,
    valid: Annotated[
        list[Path] | None,
        option(
            INPUT,
            "TEXT",
            "Measure perplexity on this file of text, or of trees if you give --trees.",
            default="the part that --hold-out sets aside",
        ),
    ] = None,
    hold_out: Annotated[
        int | None,
        option(
            INPUT,
            "N",
            "Without --valid, set aside one in every N trees, documents or paragraphs to measure perplexity; 0 sets "
            "none aside.",
            default="100",
        ),
    ] = None,
    tokenised: Tokenised = False,
    layout: Layout = "paragraphs",
    preset: Annotated[
        str | None,
        option(
            MODEL,
            "NAME",
            "Start from a recipe: small, or gulordava for the larger LSTM of Gulordava et al. (2018). Other options "
            "override it.",
            default="small",
        ),
    ] = None,
    init: Annotated[
        Path | None, option(MODEL, "RUN", "Continue training from this earlier run's vocabulary and weights.")
    ] = None,
    vocabulary: Annotated[
        Path | None,
        option(
            VOCABULARY,
            "FILE",
            "Take the vocabulary from this file, which has a word on each line.",
            default="the text's most frequent words",
        ),
    ] = None,
    vocabulary_size: Annotated[
        int | None, option(VOCABULARY, "N", "Keep this many words, and read all others as <unk>.", default="30000")
    ] = None,
    names: Annotated[
        str | None,
        option(
            VOCABULARY,
            "CSV|shipped",
            "Keep the names of this table in the vocabulary, however rare they are in the text. Give shipped for "
            "the names that `treeprobe coreference probe` uses.",
        ),
    ] = None,
    embedding_size: Annotated[
        int | None, option(MODEL, "N", "Give each word's vector this many dimensions.", default="128")
    ] = None,
    hidden_size: Annotated[
        int | None, option(MODEL, "N", "Give the hidden states this many dimensions.", default="256")
    ] = None,
    layers: Annotated[int | None, option(MODEL, "N", "Stack this many LSTM layers.", default="1")] = None,
    dropout: Annotated[
        float | None,
        option(TRAINING, "RATE", "Drop this share of the units at random in each training step.", default="0.1"),
    ] = None,
    epochs: Annotated[int | None, option(TRAINING, "N", "Make this many passes over the text.", default="1")] = None,
    max_tokens: Annotated[
        int | None, option(TRAINING, "N", "Stop after this many tokens, even if the epochs are not finished.")
    ] = None,
    batch_size: Annotated[
        int | None,
        option(
            TRAINING,
            "N",
            "Learn from this many word sequences in each step, over all processes together.",
            default="64",
        ),
    ] = None,
    steps: Annotated[
        int | None,
        option(
            TRAINING,
            "N",
            "Make each sequence this many words long. An RNNG's batch has as many words, in whole sentences.",
            default="35",
        ),
    ] = None,
    learning_rate: Annotated[
        float | None,
        option(TRAINING, "RATE", "Set the peak learning rate, which falls later in training.", default="0.005"),
    ] = None,
    seed: Annotated[
        int, option(TRAINING, "S", "Seed the initial weights and every other random choice of training.")
    ] = 0,
    device: Device = "cpu",
    threads: Threads = None,
    precision: Annotated[
        str,
        option(
            HARDWARE,
            "NAME",
            "Train in float32, or less exactly in bf16 (mixed precision; on a GPU or a recent CPU) or tf32 (on a GPU).",
        ),
    ] = "float32",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train a word-level language model: an LSTM, or an RNNG that also builds trees.

    An LSTM learns from TEXT, or from the words of --trees. An RNNG (recurrent neural network grammar) needs --trees.

    The defaults shown below are those of the preset small. Repeat an interrupted command to resume it. To share the
    work between processes or GPUs, start it with `torchrun -m treeprobe.cli`.

    Examples:
        treeprobe lm train data/wikipedia/articles.txt.xz --names shipped --out lstm
        treeprobe lm train --architecture rnng --trees data/gum/train.ptb.xz --epochs 3 --out rnng
    """
    from treeprobe.tasks.coreference.materials import read_names
    from treeprobe.tasks.language.team import is_follower

    keep = [] if names is None else list(read_names(None if names == "shipped" else names))
    with progress_bar() as update:
        run = language.train(
            text or (), out, trees=trees or (), architecture=architecture, control=control, stack_size=stack_size,
            valid=valid or (), vocabulary=vocabulary, keep=keep, init=init, preset=preset, device=device,
            threads=threads, precision=precision, overwrite=overwrite, report=update, hold_out=hold_out,
            tokenised=tokenised, layout=layout, vocabulary_size=vocabulary_size, embedding_size=embedding_size,
            hidden_size=hidden_size, layers=layers, dropout=dropout, epochs=epochs, max_tokens=max_tokens,
            batch_size=batch_size, steps=steps, learning_rate=learning_rate, seed=seed,
        )  # fmt: skip
    done, kind = run.record["training"], run.settings.architecture.upper()
    lines = [
        f"{out} holds an {kind} of {done['words']:,} words and {done['parameters']:,} parameters",
        f"trained on {done['tokens_seen']:,} tokens in {done['seconds']:,.1f} s "
        f"({done['tokens_seen'] / done['seconds']:,.0f} a second), from a text of {done['train_tokens']:,}",
    ]
    if (used := run.record["environment"].get("precision", "float32")) != "float32":
        lines.append(f"trained in {used}, which is less exact than float32")
    if skipped := done.get("skipped"):
        lines.append(f"sentences skipped: {skipped['too_deep']:,} too deep, {skipped['without_tree']:,} without a tree")
    if done["perplexity"] is not None:
        held = f"{done['valid_tokens']:,} held-out tokens, {percent(done['valid_unknown_share'])}% of them <unk>"
        lines.append(f"perplexity {done['perplexity']:,.1f} on {held}")
        if kind == "RNNG":
            lines.append("that is the perplexity of words and trees together, which is not comparable with an LSTM's")
    if not is_follower():
        show({"run": str(out), **run.record["environment"], **done}, as_json, *lines)


@app.command(rich_help_panel=SCORE)
def score(
    model: Model,
    context: Annotated[str, option(INPUT, "TEXT", "Let the model read this start of a sentence first.")],
    word: Annotated[
        str,
        option(
            INPUT,
            "WORD",
            "Score this word. A space is put before it, unless it is closing punctuation or a clitic such as n't.",
            "--word",
        ),
    ],
    corrected: Corrected = False,
    start_token: StartToken = None,
    dtype: Dtype = "float32",
    beam: Beam = 100,
    vocabulary: Vocabulary = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Give the natural log-probability of one word after a context.

    Examples:
        treeprobe lm score --model distilbert/distilgpt2 --context "The keys to the cabinet" --word are
    """
    opened = language.load_model(model, device, vocabulary, start_token, dtype, beam)
    require_correctable(opened, model, corrected)
    scores = opened.score_words([context], [word], corrected)
    chosen = scores.raw if scores.corrected is None else scores.corrected
    if unknown := opened.unknown_words(context):
        note(f"warning: the model reads these words of the context as <unk>: {', '.join(unknown)}")
    found = {"log_probability": float(chosen[0, 0]), "corrected": corrected, "pieces": opened.pieces(word)}
    conventions = opened.conventions(corrected)
    note_bounds(conventions)
    show({**found, "unknown_words": unknown, "conventions": conventions}, as_json, f"{chosen[0, 0]:.4f}")


@app.command(rich_help_panel=SCORE)
def parse(
    model: Annotated[
        Path, option(INPUT, "RUN", "Use the RNNG in this folder, which `treeprobe lm train --architecture rnng` wrote.")
    ],
    text: Annotated[str, option(INPUT, "TEXT", "Parse this sentence.", "--text")],
    prefix: Annotated[
        bool,
        switch(INPUT, "--prefix", "Treat the text as only the start of a sentence, and leave its last phrases open."),
    ] = False,
    out: Annotated[
        Path | None, option(OUTPUT, "FILE.svg", "Write the drawing to this SVG file instead of printing it.")
    ] = None,
    beam: Beam = 100,
    device: Device = "cpu",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw the most probable parse that an RNNG finds for a sentence or its start.

    Examples:
        treeprobe lm parse --model rnng --text "The results that we found" --prefix
    """
    from treeprobe.graphs.drawing import draw_svg, draw_text, save_svg
    from treeprobe.models.language.rnng_model import RNNGModel

    if not (model / "run.json").exists():
        language.load_run(model)  # which says why it is no run, before any other kind of model is opened
    opened = language.load_model(model, device, beam=beam)
    if not isinstance(opened, RNNGModel):
        raise InputError("is an LSTM, which has no parses; train a model with --architecture rnng", model)
    found = opened.parse(text, prefix)
    tree, words = found.tree(), found.sentence.words
    if out is not None:
        save_svg(draw_svg(tree, words), out, overwrite)
    if unknown := opened.unknown_words(text):
        note(f"warning: the model reads these words as <unk>: {', '.join(unknown)}")
    result = {"words": words, "brackets": found.brackets(), "log_probability": found.log_probability}
    result |= {"lower_bound": found.lower_bound, "unknown_words": unknown, "conventions": opened.conventions()}
    lines = [f"wrote {out}"] if out else draw_text(tree, words).split("\n")
    lines.append(f"log-probability of the words with this parse: {found.log_probability:.4f}")
    lines.append(f"lower bound on that of the words, with a beam of {beam:,}: {found.lower_bound:.4f}")
    show({**result, "out": out and str(out)}, as_json, *lines)
