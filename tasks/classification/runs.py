"""A run: a trained classifier and its record, in a folder that needs no other file."""

import os
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic

import numpy as np

from treeprobe.graphs.corpus import CorpusBuilder
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath, digest
from treeprobe.graphs.sentence import Constituency, Dependencies, Sentence
from treeprobe.models.backends.choice import choose_backend
from treeprobe.models.devices import find_device
from treeprobe.models.encoders import ENCODERS, Encoder
from treeprobe.models.encoders.options import once_ignored
from treeprobe.models.encoders.registry import Choice, find_stored_encoder, source_of
from treeprobe.models.words.embedding import MASK, UNKNOWN
from treeprobe.tasks.classification.model import WORD_INPUT, Classifier
from treeprobe.tasks.classification.settings import S
from treeprobe.tasks.classification.task import Task
from treeprobe.tasks.classification.word_inputs import stored_word_input
from treeprobe.tasks.running.runs import CHECKPOINT, RECORD, WEIGHTS, Recipe, Record, RunStore
from treeprobe.tasks.running.storage import read_json, write_json, write_tensors

VOCABULARY, VECTORS = "vocabulary.json", "vectors.safetensors"
FILES = (RECORD, VOCABULARY, VECTORS, WEIGHTS, CHECKPOINT)
_TRAINING = ("items", "learned_vectors", "unknown_word_share", "seconds", "sentences_seen", "history", "best_check")


@dataclass(frozen=True)
class Run(Generic[S]):
    """A trained classifier, with its folder, its settings and the record of its training."""

    folder: Path
    model: Classifier
    settings: S
    record: Record
    task: Task | None = field(default=None, repr=False)
    """The task as training left it, which knows the classes."""

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, encoder={self.settings.encoder!r}, hidden_size={self.settings.hidden_size})"


def run_store(task: Task, folder: StrPath) -> RunStore:
    return RunStore(Path(folder), f"treeprobe {task.name} run", f"{task.name} train", task.settings, _TRAINING)


def mark_options(recipe: Recipe, base: Run | None) -> None:
    """Note in a new run's recipe which options act. Those that were ignored in the run that it starts from stay so."""
    settings = recipe["settings"]
    applied = once_ignored(settings["encoder"], settings["encoder_options"])
    if applied and (base is None or "applied_options" in base.record["recipe"]):
        recipe["applied_options"] = sorted(applied)


def in_effect(settings: S, recipe: Recipe) -> S:
    """The settings that a run's model is built from: without the options that it recorded to no effect."""
    ignored = set(once_ignored(settings.encoder, settings.encoder_options)) - set(recipe.get("applied_options", ()))
    return replace(settings, encoder_options={k: v for k, v in settings.encoder_options.items() if k not in ignored})


def _fingerprint(model: Classifier) -> list[float]:
    """Its answers on a fixed sentence, which show if code that is not ours has since come to compute something else."""
    sentence = Sentence(
        ("the", "results", "of", "this", "study", "are", "new"),
        Dependencies((1, 6, 4, 4, 1, 6, -1)),
        Constituency((7, 7, 9, 8, 8, 11, 11, 10, 9, 10, 12, 12, -1), ("",) * 6),
    )
    builder = CorpusBuilder(model.encoder.graphs, labelled=model.encoder.labelled)
    mask = MASK if model.embedding.can_mask else UNKNOWN
    for focus in range(len(sentence.words)):
        builder.add(replace(sentence, words=(*sentence.words[:focus], mask, *sentence.words[focus + 1 :])), focus)
    return list(np.nan_to_num(model.log_odds(model.batcher(builder.build()))).tolist())


def answers_as_trained(model: Classifier, record: Record) -> bool:
    return "fingerprint" not in record or np.allclose(_fingerprint(model), record["fingerprint"], rtol=0.02, atol=0.02)


def save_run(
    task: Task, store: RunStore, model: Classifier, record: Record, same_vectors_as: Path | None = None
) -> None:
    folder = store.folder
    store.remove((RECORD, VECTORS))
    names = {**model.embedding.names(), "labels": model.labels, **task.names()}
    write_json(folder / VOCABULARY, names, overwrite=True, indent=0)
    vectors = model.embedding.state_dict(prefix=WORD_INPUT)
    weights = {name: tensor for name, tensor in model.state_dict().items() if name not in vectors}
    if same_vectors_as is not None:
        with suppress(OSError):  # a hard link takes no space, and is still a file of this run's own
            os.link(same_vectors_as / VECTORS, folder / VECTORS)
    if not (folder / VECTORS).exists():
        write_tensors(folder / VECTORS, vectors)
    write_tensors(folder / WEIGHTS, weights, overwrite=True)
    if type(model.encoder) not in ENCODERS.values():
        record["fingerprint"] = _fingerprint(model)
    store.write_record(record, (VOCABULARY, VECTORS, WEIGHTS))


def _encoder(folder: Path, recipe: Recipe, named: Choice | None) -> type[Encoder]:
    try:
        encoder = find_stored_encoder(str(recipe["settings"]["encoder"]), named)
    except InputError as error:
        raise InputError(str(error), folder) from error
    if named and (file := source_of(named)) and recipe["digests"].get("encoder") != [digest(file)]:
        warnings.warn(f"{file} is not the file that {folder} was trained with, so results may differ", stacklevel=3)
    return encoder


def load_run(
    task: Task[S], folder: StrPath, device: str = "cpu", backend: str | None = None, encoder: Choice | None = None
) -> Run[S]:
    """Open a run for scoring or fine-tuning, on any device and back end. Nothing in it is executed.

    If its encoder is a user's own, ``encoder`` names it again: as ``file.py:Class``, or as the class.
    """
    target = find_device(device)
    choose_backend(backend, target)
    store = run_store(task, folder)
    folder, record = store.folder, store.read_record()
    kind, names = _encoder(folder, record["recipe"], encoder), read_json(folder / VOCABULARY)
    with store.loading(record, VECTORS, WEIGHTS) as weights:
        task, settings = task.restored(names), task.settings(**record["recipe"]["settings"])
        vectors = {name.removeprefix(WORD_INPUT): weights[name] for name in weights if name.startswith(WORD_INPUT)}
        embedding = stored_word_input(names, vectors)
        acting = in_effect(settings, record["recipe"])
        model = Classifier(acting, embedding, names["labels"], backend, encoder=kind, head=task.head)
        model.load_state_dict(weights)
    model.to(target).eval()
    if not answers_as_trained(model, record):
        cause = "its encoder has changed, or keeps state outside its parameters and buffers"
        warnings.warn(f"{folder} no longer answers as it did when it was trained: {cause}", stacklevel=2)
    return Run(folder, model, settings, record, task)
