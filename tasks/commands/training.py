"""The options and the report that every command that trains a classifier has."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from treeprobe.tasks.commands.help import (
    MODEL,
    OUTPUT,
    TRAINING,
    TREES,
    VECTORS,
    option,
    switch,
)
from treeprobe.tasks.commands.options import Backend, Device, EncoderOptions, Json, Overwrite, Precision, Threads
from treeprobe.tasks.commands.terminal import progress_bar, show
from treeprobe.tasks.reporting.tables import percent

if TYPE_CHECKING:
    from treeprobe.tasks.classification.runs import Run
    from treeprobe.tasks.classification.trainer import Progress

RunOut = Annotated[Path, option(OUTPUT, "RUN", "Write the run (the trained model and its settings) to this folder.")]


@dataclass(frozen=True)
class Training:
    """Each field is an option, and unless ``run`` says otherwise, the argument of ``train`` with that name."""

    encoder: Annotated[
        str | None,
        option(
            MODEL,
            "NAME",
            "Read sentences with this encoder: a name that `treeprobe encoders` lists, or your own as FILE.py:CLASS.",
            default="constituency",
        ),
    ] = None
    options: EncoderOptions = None
    vectors: Annotated[
        Path | None,
        option(
            VECTORS,
            "FILE",
            "Use the pretrained word vectors in this GloVe, word2vec or fastText file, or in the embed_matrix of "
            "Lepori et al.",
            default="learn vectors during training",
        ),
    ] = None
    tune_vectors: Annotated[
        bool,
        switch(
            VECTORS, "--tune-vectors", "Update the pretrained vectors during training instead of keeping them frozen."
        ),
    ] = False
    plain_vectors: Annotated[
        bool,
        switch(
            VECTORS,
            "--plain-vectors",
            "Use the vectors exactly as given, with zeros for unknown words. Otherwise they are centred and "
            "rescaled, and an unknown word gets the mean vector of words with its ending.",
        ),
    ] = False
    contextual: Annotated[
        str | None,
        option(
            VECTORS,
            "MODEL",
            "Instead of --vectors, take each word's vector in context from this frozen Hugging Face model. This "
            'needs pip install ".[lm]".',
        ),
    ] = None
    layer: Annotated[
        int | None,
        option(
            VECTORS,
            "N",
            "Take the vectors from this layer of the --contextual model, where 0 is its embeddings.",
            default="the last",
        ),
    ] = None
    contextual_dtype: Annotated[
        str | None,
        option(
            VECTORS, "NAME", "Run the --contextual model in this number format: float32 or bfloat16.", default="float32"
        ),
    ] = None
    init: Annotated[
        Path | None,
        option(
            MODEL,
            "RUN",
            "Fine-tune this earlier run, keeping its encoder and vectors. The defaults become one epoch, a batch "
            "size of 1 and a learning rate of 0.001.",
        ),
    ] = None
    epochs: Annotated[
        int | None,
        option(
            TRAINING,
            "N",
            "Make this many passes over the training data. With --valid, training may stop sooner.",
            default="30 with --valid, and 8 without",
        ),
    ] = None
    patience: Annotated[
        int | None,
        option(TRAINING, "N", "Stop after this many validation checks without improvement in the loss.", default="3"),
    ] = None
    batch_size: Annotated[
        int | None, option(TRAINING, "N", "Learn from this many sentences in each step.", default="32")
    ] = None
    hidden_size: Annotated[
        int | None, option(MODEL, "N", "Give the encoder's hidden states this many dimensions.", default="100")
    ] = None
    learning_rate: Annotated[
        float | None, option(TRAINING, "RATE", "Set the learning rate of the Adam optimiser.", default="0.003")
    ] = None
    branching: Annotated[
        str | None,
        option(
            TREES,
            "SIDE",
            "Split a phrase with more than two children into pairs that branch to the right or to the left.",
            default="right",
        ),
    ] = None
    control: Annotated[
        str | None,
        option(
            TREES,
            "SHAPE",
            "Replace the parses with left, right, balanced or random trees, to test whether real syntax helps.",
        ),
    ] = None
    corruption: Annotated[
        float | None,
        option(
            TREES,
            "RATE",
            "Make this share (0 to 1) of each parse's phrases and dependencies wrong, in training and scoring alike.",
            default="0",
        ),
    ] = None
    word_dropout: Annotated[
        float | None,
        option(
            TRAINING, "RATE", "Treat this share (0 to 0.9) of the words as unknown in each training step.", default="0"
        ),
    ] = None
    hide_punctuation: Annotated[
        bool | None,
        switch(
            VECTORS,
            "--hide-punctuation/--keep-punctuation",
            "Treat punctuation as unknown words, in scoring too. It is kept unless a preset hides it.",
        ),
    ] = None
    seed: Annotated[
        int, option(TRAINING, "S", "Seed the initial weights and every other random choice of training.")
    ] = 0
    device: Device = "cpu"
    backend: Backend = None
    threads: Threads = None
    precision: Precision = "float32"
    overwrite: Overwrite = False
    as_json: Json = False

    def run(self, train: "Callable[..., Run]", items: list[Path], out: Path, **own: Any) -> None:
        """Call a task's ``train`` with these options and its own, and show how training went."""
        from treeprobe.models.encoders.options import parse_options
        from treeprobe.tasks.classification.settings import PLAIN_VECTORS

        arguments = {name: value for name, value in vars(self).items() if name not in _NOT_ARGUMENTS}
        arguments["encoder_options"] = parse_options(self.options) if self.options else None
        arguments["tune_vectors"] = self.tune_vectors or None
        if self.plain_vectors:
            arguments |= PLAIN_VECTORS
        with progress_bar() as update:

            def report(progress: "Progress", total: int) -> None:
                accuracy = progress.history[-1].get("valid_accuracy") if progress.history else None
                text = "training" if accuracy is None else f"training, validation accuracy {percent(accuracy)}%"
                update(text, progress.sentences_seen, total)

            run = train(items, out, report=report, **arguments, **own)
        result = {"run": str(out), "encoder": run.settings.encoder, **run.record["environment"]}
        show(result | run.record["training"], self.as_json, *_training_lines(run, out))


_NOT_ARGUMENTS = ("options", "plain_vectors", "as_json")


def _training_lines(run: "Run", out: Path) -> list[str]:
    done = run.record["training"]
    lines = [
        f"{out} holds {run.settings.encoder}, trained on {done['items']:,} items: "
        f"{done['sentences_seen']:,} sentences in {done['seconds']:.1f} s",
        f"{percent(done['unknown_word_share'])}% of the training words have no vector of their own",
    ]
    if done["best_check"] is not None:
        best = done["history"][done["best_check"]]
        lines.append(f"kept epoch {best['epoch']:.3g}, with validation accuracy {percent(best['valid_accuracy'])}%")
    return lines


def with_training_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of ``Training``, which reach it together as its first argument."""

    @wraps(command)
    def spread(**given: Any) -> None:
        command(Training(**{field.name: given.pop(field.name) for field in fields(Training)}), **given)

    _, *own = inspect.signature(command).parameters.values()
    parameters = [*own, *inspect.signature(Training).parameters.values()]
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {each.name: each.annotation for each in parameters}
    return spread
