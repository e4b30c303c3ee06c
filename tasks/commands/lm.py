"""Commands for language models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from treeprobe.graphs.errors import InputError
from treeprobe.tasks import language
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

app = Typer(no_args_is_help=True, help="Language models: train an LSTM or an RNNG, and score words and minimal pairs.")

MODEL_HELP = "A folder that `lm train` wrote, a Hugging Face NAME[@REVISION] or folder, or a Gulordava checkpoint."
Model = Annotated[str, Option("--model", metavar="MODEL", help=MODEL_HELP)]
Vocabulary = Annotated[
    Path | None, Option(metavar="FILE", help="A Gulordava checkpoint's words. [default: the vocab.txt beside it]")
]
Corrected = Annotated[bool, Option("--corrected", help="Apply the word-boundary correction to a sub-word model.")]
Tokenised = Annotated[bool, Option("--tokenised", help="The text has a sentence a line, and spaces between words.")]


def require_correctable(opened: "LanguageModel", name: str, corrected: bool) -> None:
    if corrected and not opened.corrects:
        reason = "is a masked model" if opened.kind == "masked" else "predicts whole words"
        raise InputError(f"{reason}, so there is nothing to correct; leave out --corrected", name)


@app.command(cls=ManyValues)
def train(
    out: Annotated[Path, Option(metavar="RUN", help="The folder to write.")],
    text: Annotated[
        list[Path] | None, Argument(help="Raw text, tokenised text, or CoNLL-U files whose words are read.")
    ] = None,
    trees: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Bracket files or folders of them. An LSTM reads their words.")
    ] = None,
    architecture: Annotated[
        str | None, Option(metavar="NAME", help="lstm, or rnng, which generates a tree with its words. [default: lstm]")
    ] = None,
    control: Annotated[
        str | None, Option(metavar="SHAPE", help="Give an RNNG left, right, balanced or random trees instead.")
    ] = None,
    stack_size: Annotated[
        int | None, Option(metavar="N", help="Skip trees that need more entries on an RNNG's stack. [default: 300]")
    ] = None,
    valid: Annotated[
        list[Path] | None,
        Option(metavar="TEXT", help="Text for perplexity, or trees if --trees is given. [default: hold some out]"),
    ] = None,
    hold_out: Annotated[
        int | None,
        Option(metavar="N", help="Otherwise hold out one tree, <doc> or paragraph in N. [default: 100]"),
    ] = None,
    tokenised: Tokenised = False,
    layout: Layout = "paragraphs",
    preset: Annotated[str | None, Option(metavar="NAME", help="small (default), or gulordava.")] = None,
    init: Annotated[Path | None, Option(metavar="RUN", help="Continue from this run's words and weights.")] = None,
    vocabulary: Annotated[
        Path | None, Option(metavar="FILE", help="The words, one a line. [default: the most frequent]")
    ] = None,
    vocabulary_size: Annotated[int | None, Option(metavar="N", help="How many words. [default: 30000]")] = None,
    names: Annotated[
        str | None, Option(metavar="CSV|shipped", help="Keep these names in the vocabulary, however rare.")
    ] = None,
    embedding_size: Annotated[int | None, Option(metavar="N", help="Width of a word's vector. [default: 128]")] = None,
    hidden_size: Annotated[int | None, Option(metavar="N", help="Width of the states. [default: 256]")] = None,
    layers: Annotated[int | None, Option(metavar="N", help="LSTM layers. [default: 1]")] = None,
    dropout: Annotated[float | None, Option(metavar="RATE", help="[default: 0.1]")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="Passes over the text. [default: 1]")] = None,
    max_tokens: Annotated[int | None, Option(metavar="N", help="Stop sooner, after this many tokens.")] = None,
    batch_size: Annotated[int | None, Option(metavar="N", help="Rows a step, in all processes. [default: 64]")] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Words in a row. [default: 35]")] = None,
    learning_rate: Annotated[float | None, Option(metavar="RATE", help="Its highest value. [default: 0.005]")] = None,
    seed: Annotated[int, Option(metavar="S", help="The random seed.")] = 0,
    device: Device = "cpu",
    threads: Threads = None,
    precision: Annotated[str, Option(metavar="NAME", help="float32, or on a GPU tf32 or bf16 (mixed).")] = "float32",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train a word-level LSTM or RNNG. Repeat the command to resume it; start it with torchrun to share it."""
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
    if skipped := done.get("skipped"):
        lines.append(f"sentences skipped: {skipped['too_deep']:,} too deep, {skipped['without_tree']:,} without a tree")
    if done["perplexity"] is not None:
        held = f"{done['valid_tokens']:,} held-out tokens, {percent(done['valid_unknown_share'])}% of them <unk>"
        lines.append(f"perplexity {done['perplexity']:,.1f} on {held}")
        if kind == "RNNG":
            lines.append("that is the perplexity of words and trees together, which is not comparable with an LSTM's")
    if not is_follower():
        show({"run": str(out), **run.record["environment"], **done}, as_json, *lines)


@app.command()
def score(
    model: Model,
    context: Annotated[str, Option(metavar="TEXT", help="The start of a sentence.")],
    word: Annotated[
        str, Option("--word", metavar="WORD", help="What follows it. Closing punctuation or a clitic takes no space.")
    ],
    corrected: Corrected = False,
    start_token: StartToken = None,
    dtype: Dtype = "float32",
    beam: Beam = 100,
    vocabulary: Vocabulary = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Give the natural log-probability of a word after a context."""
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


@app.command()
def parse(
    model: Annotated[Path, Option(metavar="RUN", help="A folder that `lm train --architecture rnng` wrote.")],
    text: Annotated[str, Option("--text", metavar="TEXT", help="One sentence, or with --prefix the start of one.")],
    prefix: Annotated[bool, Option("--prefix", help="The sentence goes on, so leave its last phrases open.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE.svg", help="Write a picture instead of an outline.")] = None,
    beam: Beam = 100,
    device: Device = "cpu",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw the most probable parse that an RNNG finds for a sentence or a prefix."""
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
