"""The work of the steps that every study of classifiers has."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np
import torch
from numpy.typing import NDArray

from treeprobe.graphs.io.files import write_bytes, write_text
from treeprobe.models.devices import using_threads
from treeprobe.models.words.contextual import sentences_of
from treeprobe.models.words.contextual_cache import ContextualCache
from treeprobe.models.words.vectors import write_vectors
from treeprobe.models.words.word2vec import train_vectors
from treeprobe.tasks.classification import runs, training
from treeprobe.tasks.classification.evaluation import Predictions
from treeprobe.tasks.classification.examples import UnlabelledError
from treeprobe.tasks.classification.model import WORD_INPUT
from treeprobe.tasks.classification.study.config import Study
from treeprobe.tasks.classification.task import Task
from treeprobe.tasks.running.runs import CHECKPOINT, RECORD
from treeprobe.tasks.running.steps import Job

ITEMS, VECTORS, RUN, ANSWERS = "items.jsonl", "vectors.txt", "run", "log-odds.npy"
REVISION = "revision.txt"

Predict = Callable[[runs.Run, list[Path]], Predictions]
EncoderFile = Sequence[Path | str]
"""A user's encoder as its file and class, or nothing for a built-in one."""


class Made(TypedDict):
    items: int
    skipped: dict[str, int]


class Trained(TypedDict):
    """What reports read of a training job's result, which is its run's ``training`` record with the parameters."""

    parameters: int
    items: int
    sentences_seen: int
    seconds: float
    history: list[dict[str, float]]
    best_check: int | None


class Answered(TypedDict):
    unknown_word_share: float
    classes: list[str]
    """In the order of the answers' columns. Agreement's older jobs lack them."""


def _own_encoder(encoder_file: EncoderFile) -> str | None:
    return ":".join(map(str, encoder_file)) or None


def make_vectors(job: Job, text: list[Path]) -> None:
    write_vectors(train_vectors(text), job.folder / VECTORS, overwrite=True)


def cache_layers(
    study: type[Study[Any, Any]],
    job: Job,
    model: str | Path,
    layers: list[int | None],
    items: list[Path],
    **recipe: Any,
) -> None:
    """One pass of a transformer serves every layer. The job keeps only its revision, on which later jobs depend."""
    training = recipe.pop("training")
    settings = study.task.choose_settings(**recipe, contextual=str(model))
    cache = ContextualCache(model, settings.contextual_dtype, job.device)
    with using_threads(job.threads):
        cache.fill(sentences_of(study.corpus(items, settings, training)), layers)
    write_text(job.folder / REVISION, cache.revision, overwrite=True)


def train(task: Task, job: Job, choices: dict[str, Any], **sources: Any) -> Trained:
    out, own = job.folder / RUN, _own_encoder(sources.pop("encoder_file", ()))
    sources.pop("applied_options", None)  # it is only part of the key
    sources.pop("cached", None)
    vectors = next(iter(sources.pop("vectors", ())), None)  # the others are the files that the first is read with
    if (out / RECORD).exists():  # perhaps from another device, which ``train`` would count as another recipe
        (out / CHECKPOINT).unlink(missing_ok=True)
        run = runs.load_run(task, out, encoder=own)
    else:
        sources |= {"encoder": own, "vectors": vectors, **choices}
        run = training.train(task, out=out, device=job.device, threads=job.threads, overwrite=True, **sources)
    weights = (weight for name, weight in run.model.named_parameters() if not name.startswith(WORD_INPUT))
    return cast(Trained, {**run.record["training"], "parameters": sum(weight.numel() for weight in weights)})


def save_answers(job: Job, log_odds: NDArray[np.float64]) -> None:
    with write_bytes(job.folder / ANSWERS, overwrite=True) as stream:
        np.save(stream, log_odds, allow_pickle=False)


def _predictions(
    task: Task,
    predict: Predict,
    job: Job,
    run: Path,
    items: list[Path],
    encoder_file: EncoderFile = (),
    cached: Any = None,
) -> Predictions:
    with using_threads(job.threads):
        found = predict(runs.load_run(task, run, job.device, encoder=_own_encoder(encoder_file)), items)
    save_answers(job, found.log_odds)
    return found


def _classes(run: runs.Run, task: Task) -> list[str]:
    return list((run.task or task).classes)


def answer(task: Task, predict: Predict, job: Job, **arguments: Any) -> Answered | None:
    try:
        found = _predictions(task, predict, job, **arguments)
    except UnlabelledError:
        warnings.warn("encoders that read labels have no score on a test whose trees have none", stacklevel=1)
        return None
    return {"unknown_word_share": found.summary()["unknown_word_share"], "classes": _classes(found.run, task)}


def validate(task: Task, predict: Predict, job: Job, **arguments: Any) -> dict[str, Any]:
    """A candidate's scores on all the validation items, even if its training checked a balanced sample of them."""
    found = _predictions(task, predict, job, **arguments)
    head, targets = found.run.model.readout, found.dataset.targets
    loss = head.loss(torch.from_numpy(found.log_odds).view(len(targets), -1), head.targets(targets).cpu())
    scores = task.metrics(targets, head.predicted(found.log_odds))
    return {**scores, "loss": float(loss), "classes": _classes(found.run, task)}
