"""The options and the report that every command that trains a classifier has."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from treeprobe.tasks.commands.options import Backend, Device, EncoderOptions, Json, Overwrite, Precision, Threads
from treeprobe.tasks.commands.terminal import progress_bar, show
from treeprobe.tasks.reporting.tables import percent

if TYPE_CHECKING:
    from treeprobe.tasks.classification.runs import Run
    from treeprobe.tasks.classification.trainer import Progress

RunOut = Annotated[Path, Option(metavar="RUN", help="The folder to write.")]


@dataclass(frozen=True)
class Training:
    """Each field is an option, and unless ``run`` says otherwise, the argument of ``train`` with that name."""

    encoder: Annotated[
        str | None,
        Option(metavar="NAME", help="One of `treeprobe encoders`, or FILE.py:CLASS. [default: constituency]"),
    ] = None
    options: EncoderOptions = None
    vectors: Annotated[
        Path | None, Option(metavar="FILE", help="GloVe or word2vec text, or embed_matrix. [default: learn them]")
    ] = None
    tune_vectors: Annotated[bool, Option("--tune-vectors", help="Do not freeze the given vectors.")] = False
    plain_vectors: Annotated[
        bool, Option("--plain-vectors", help="Use the vectors as they are, with zeros for unknown words.")
    ] = False
    contextual: Annotated[
        str | None, Option(metavar="MODEL", help="Take the word vectors from this frozen Hugging Face model.")
    ] = None
    layer: Annotated[
        int | None, Option(metavar="N", help="That model's layer; 0 is its embeddings. [default: the last]")
    ] = None
    contextual_dtype: Annotated[
        str | None, Option(metavar="NAME", help="That model's number format: float32 (default) or bfloat16.")
    ] = None
    init: Annotated[
        Path | None, Option(metavar="RUN", help="Fine-tune this run: by default one epoch, a sentence a step.")
    ] = None
    epochs: Annotated[
        int | None, Option(metavar="N", help="The most epochs; without --valid, exactly N. [default: 30, or 8]")
    ] = None
    patience: Annotated[
        int | None, Option(metavar="N", help="Stop after this many validation checks without improvement. [default: 3]")
    ] = None
    batch_size: Annotated[int | None, Option(metavar="N", help="Sentences a step. [default: 32]")] = None
    hidden_size: Annotated[int | None, Option(metavar="N", help="Width of the states. [default: 100]")] = None
    learning_rate: Annotated[
        float | None, Option(metavar="RATE", help="Learning rate of the Adam optimiser. [default: 0.003]")
    ] = None
    branching: Annotated[str | None, Option(metavar="SIDE", help="Binarise to the right (default) or left.")] = None
    control: Annotated[
        str | None, Option(metavar="SHAPE", help="Trees in place of the parses: left, right, balanced or random.")
    ] = None
    corruption: Annotated[float | None, Option(metavar="RATE", help="Make this share of each parse wrong.")] = None
    word_dropout: Annotated[float | None, Option(metavar="RATE", help="Hide this share of words in training.")] = None
    hide_punctuation: Annotated[
        bool | None, Option("--hide-punctuation/--keep-punctuation", help="Treat punctuation as unknown, or not.")
    ] = None
    seed: Annotated[int, Option(metavar="S", help="The random seed.")] = 0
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
