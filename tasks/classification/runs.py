"""A run: a trained classifier and its record, in a folder that needs no other file."""

import os
import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Generic

import numpy as np
import torch

from treeprobe.graphs.corpus import CorpusBuilder
from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, digest
from treeprobe.graphs.sentence import Constituency, Dependencies, Sentence
from treeprobe.models.backends.choice import choose_backend
from treeprobe.models.devices import find_device
from treeprobe.models.encoders import ENCODERS, Encoder
from treeprobe.models.encoders.registry import Choice, find_stored_encoder, source_of
from treeprobe.models.words.embedding import MASK, Embedding
from treeprobe.tasks.classification.model import WORD_INPUT, Classifier
from treeprobe.tasks.classification.settings import S
from treeprobe.tasks.classification.task import Task
from treeprobe.tasks.running.storage import read_json, read_tensors, write_json, write_tensors

FORMAT_VERSION = 1
RECORD, VOCABULARY, VECTORS, WEIGHTS = "run.json", "vocabulary.json", "vectors.safetensors", "weights.safetensors"
CHECKPOINT = "checkpoint.safetensors"
FILES = (RECORD, VOCABULARY, VECTORS, WEIGHTS, CHECKPOINT)


@dataclass(frozen=True)
class Run(Generic[S]):
    folder: Path
    model: Classifier
    settings: S
    record: dict[str, Any]
    """The contents of run.json."""


def _fingerprint(model: Classifier) -> list[float]:
    """Its answers on a fixed sentence, which show if code that is not ours has since come to compute something else."""
    sentence = Sentence(
        ("the", "results", "of", "this", "study", "are", "new"),
        Dependencies((1, 6, 4, 4, 1, 6, -1)),
        Constituency((7, 7, 9, 8, 8, 11, 11, 10, 9, 10, 12, 12, -1), ("",) * 6),
    )
    builder = CorpusBuilder(model.encoder.graphs, labelled=model.encoder.labelled)
    for focus in range(len(sentence.words)):
        builder.add(replace(sentence, words=(*sentence.words[:focus], MASK, *sentence.words[focus + 1 :])), focus)
    return list(np.nan_to_num(model.log_odds(model.batcher(builder.build()))).tolist())


def save_run(
    task: Task[S], folder: Path, model: Classifier, record: dict[str, Any], same_vectors_as: Path | None = None
) -> None:
    """Write a run. Its record goes last, since that is what marks it as finished."""
    for name in (RECORD, VECTORS):
        (folder / name).unlink(missing_ok=True)
    write_json(folder / VOCABULARY, {**model.embedding.names(), "labels": model.labels}, overwrite=True, indent=0)
    vectors = model.embedding.state_dict(prefix=WORD_INPUT)
    weights = {name: tensor for name, tensor in model.state_dict().items() if name not in vectors}
    if same_vectors_as is not None:
        with suppress(OSError):  # a hard link takes no space, and is still a file of this run's own
            os.link(same_vectors_as / VECTORS, folder / VECTORS)
    if not (folder / VECTORS).exists():
        write_tensors(folder / VECTORS, vectors)
    write_tensors(folder / WEIGHTS, weights, overwrite=True)
    if type(model.encoder) not in ENCODERS.values():
        record = {**record, "fingerprint": _fingerprint(model)}
    write_json(folder / RECORD, {"format": f"treeprobe {task.name} run", "version": FORMAT_VERSION, **record})


def read_record(task: Task[S], folder: StrPath) -> dict[str, Any]:
    path = Path(folder, RECORD)
    if not path.is_file():
        if Path(folder, CHECKPOINT).exists():
            raise InputError(f"its training is unfinished; repeat the `{task.name} train` command to resume it", folder)
        raise InputError(f"is not a run, as it has no {RECORD}; name a folder that `{task.name} train` wrote", folder)
    record = read_json(path)
    if not isinstance(record, dict) or not {"version", "recipe", "training"} <= record.keys():
        raise InputError(f"is not a run's record; name a folder that `{task.name} train` wrote", path)
    if record["version"] != FORMAT_VERSION:
        cause = f"is in run format {quote(record['version'])}, and this release reads {FORMAT_VERSION}"
        raise InputError(f"{cause}; upgrade treeprobe", path)
    if not isinstance(record["recipe"], dict) or not isinstance(record["recipe"].get("settings"), dict):
        raise InputError("has no settings; restore it from a copy", path)
    record["recipe"]["settings"] = complete_settings(task, record["recipe"]["settings"], path)
    return record


def complete_settings(task: Task[S], stored: dict[str, Any], path: StrPath) -> dict[str, Any]:
    """Stored settings, with the defaults of those that their release did not have."""
    defaults = asdict(task.settings())
    if unknown := [name for name in stored if name not in defaults]:
        raise InputError(f"has the setting {quote(unknown[0])}, which this release lacks; upgrade treeprobe", path)
    return {**defaults, **stored}


def _encoder(folder: Path, recipe: dict[str, Any], named: Choice | None) -> type[Encoder]:
    try:
        encoder = find_stored_encoder(str(recipe["settings"]["encoder"]), named)
    except InputError as error:
        raise InputError(str(error), folder) from error
    if named and (file := source_of(named)) and recipe.get("digests", {}).get("encoder") != [digest(file)]:
        warnings.warn(f"{file} is not the file that {folder} was trained with, so results may differ", stacklevel=3)
    return encoder


def load_run(
    task: Task[S], folder: StrPath, device: str = "cpu", backend: str | None = None, encoder: Choice | None = None
) -> Run[S]:
    """Open a run of the task. ``encoder`` names a user's own encoder again."""
    target = find_device(device)
    choose_backend(backend, target)
    folder, record = Path(folder), read_record(task, folder)
    if (folder / CHECKPOINT).exists():
        warnings.warn(f"{folder} is being retrained; until that finishes it holds the earlier run", stacklevel=2)
    kind, names = _encoder(folder, record["recipe"], encoder), read_json(folder / VOCABULARY)
    weights = {**read_tensors(folder / VECTORS)[0], **read_tensors(folder / WEIGHTS)[0]}
    try:
        settings = task.settings(**record["recipe"]["settings"])
        vectors = {name.removeprefix(WORD_INPUT): weights[name] for name in weights if name.startswith(WORD_INPUT)}
        embedding = Embedding.restored(names, vectors)
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise ValueError("a weight is not a finite number")
        with torch.random.fork_rng([]):  # opening a run should not move the caller's random numbers
            model = Classifier(settings, embedding, names["labels"], backend, encoder=kind, head=task.head)
        model.load_state_dict(weights)
    except InputError as error:
        raise InputError(str(error), folder) from None
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        detail = " ".join(str(error).split())[:200]
        raise InputError(f"its files do not fit together ({detail}); copy the whole run again", folder) from None
    model.to(target).eval()
    if "fingerprint" in record and not np.allclose(_fingerprint(model), record["fingerprint"], rtol=0.02, atol=0.02):
        cause = "its encoder has changed, or keeps state outside its parameters and buffers"
        warnings.warn(f"{folder} no longer answers as it did when it was trained: {cause}", stacklevel=2)
    return Run(folder, model, settings, record)
