"""From a task's files to a run folder, resuming where an earlier attempt stopped."""

import json
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from treeprobe.graphs.corpus import Corpus
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import Paths, StrPath, as_paths, check_folder, digest
from treeprobe.models.backends.choice import choose_backend
from treeprobe.models.backends.fused.threads import reserving_threads
from treeprobe.models.devices import find_device, using_precision, using_threads
from treeprobe.models.encoders import Encoder, find_encoder
from treeprobe.models.encoders.options import complete_options
from treeprobe.models.encoders.registry import is_own, source_of, stored_name
from treeprobe.models.layers import is_all_fused
from treeprobe.models.words.embedding import Embedding
from treeprobe.models.words.vectors import read_vectors, vector_files
from treeprobe.tasks.classification import runs
from treeprobe.tasks.classification.examples import Examples
from treeprobe.tasks.classification.model import Classifier
from treeprobe.tasks.classification.runs import Run, load_run
from treeprobe.tasks.classification.settings import S, merge_settings
from treeprobe.tasks.classification.task import Task
from treeprobe.tasks.classification.trainer import Progress, Trainer
from treeprobe.tasks.running.storage import library_versions, read_tensors, sole_writer, write_tensors

CHECKPOINT_SECONDS = 15.0
"""The most work that an interruption can lose."""

Reporter = Callable[[Progress, int], None]
"""Called after each step with the progress, and the most sentences that training can take."""


def train(
    task: Task[S],
    items: Paths,
    out: StrPath,
    choices: dict[str, Any],
    *,
    valid: Paths = (),
    vectors: StrPath | None = None,
    init: StrPath | None = None,
    preset: str | None = None,
    device: str = "cpu",
    backend: str | None = None,
    threads: int | None = None,
    precision: str = "float32",
    overwrite: bool = False,
    report: Reporter | None = None,
) -> Run[S]:
    """Train a classifier into the folder ``out``, resume its training, or return it if it is finished."""
    folder, target = Path(out), find_device(device)
    items, valid = as_paths(items), as_paths(valid)
    chosen_backend = choose_backend(backend, target)
    check_folder(folder)
    if init is not None and vectors is not None:
        raise InputError("a fine-tuned run keeps the vectors of the run that it starts from; leave out --vectors")
    if init is not None and folder.resolve() == Path(init).resolve():
        raise InputError("is the run to fine-tune; write the new run to another folder", folder)
    named = choices.get("encoder")
    base = None if init is None else load_run(task, init, encoder=named if named and is_own(named) else None)
    stored = named and (base.settings.encoder if base and is_own(named) else stored_name(named))
    settings = merge_settings(
        task.settings, task.presets, preset, base.settings if base else None, {**choices, "encoder": stored}
    )
    encoder = find_encoder(named or settings.encoder)
    if base is None:
        settings = replace(settings, encoder_options=complete_options(encoder, settings.encoder_options))

    sources = {"train": items, "valid": valid, "vectors": vector_files(vectors) if vectors else []}
    sources["init"] = [base.folder / name for name in (runs.WEIGHTS, runs.VECTORS)] if base else []
    if named and (file := source_of(named)):
        sources["encoder"] = [file]
    recipe = {
        "settings": asdict(settings),
        "digests": {role: [digest(path) for path in paths] for role, paths in sources.items()},
        "requested": {"device": str(target), "backend": chosen_backend, "threads": threads, "precision": precision},
    }
    recipe = json.loads(json.dumps(recipe))  # as it will read back
    if set(recipe["digests"]["train"]) & set(recipe["digests"]["valid"]):
        warnings.warn("a validation file is also a training file, so its accuracy says little", stacklevel=3)

    own_random_numbers = torch.random.fork_rng([target] * (target.type == "cuda"))
    with (
        using_precision(precision, target),
        using_threads(threads),
        own_random_numbers,
        sole_writer(folder, runs.FILES),
    ):
        if not overwrite and _holds_finished(task, folder, recipe):
            with suppress(InputError):  # another recipe's checkpoint stays
                if _checkpoint(task, folder, recipe, overwrite=False):
                    (folder / runs.CHECKPOINT).unlink()
            return load_run(task, folder, device, backend, named)
        checkpoint = _checkpoint(task, folder, recipe, overwrite)
        training = task.examples(items, encoder, settings, training=True)
        validation = task.examples(valid, encoder, settings) if valid else None
        _require_two_classes(task, training, items, "training needs two classes")
        if validation and settings.balance:
            _require_two_classes(task, validation, valid, "cutting it to equal classes would leave nothing")

        torch.manual_seed(settings.seed)
        learned = base.record["training"]["learned_vectors"] if base else vectors is None
        model = _new_model(task, settings, encoder, training.corpus, vectors, base, backend).to(target)
        model.embedding.requires_grad_(learned or settings.tune_vectors)
        swaps = task.swaps(training, model.embedding.vocabulary, settings)
        trainer = Trainer(model, settings, training, validation, swaps)
        with reserving_threads() if is_all_fused(model.encoder) else nullcontext():
            seconds = _fit(trainer, folder / runs.CHECKPOINT, recipe, checkpoint, report)
        record = {
            "recipe": recipe,
            "preset": preset,
            "inputs": {role: [Path(path).name for path in paths] for role, paths in sources.items()},
            "environment": {"backend": chosen_backend, "threads": torch.get_num_threads(), **library_versions()},
            "training": {
                "items": len(trainer.items),
                "learned_vectors": learned,
                "unknown_word_share": model.embedding.vocabulary.unknown_share(training.corpus),
                "seconds": seconds,
                **asdict(trainer.progress),
            },
        }
        unchanged = base.folder if base and not model.embedding.trainable else None
        runs.save_run(task, folder, model, record, unchanged)
        (folder / runs.CHECKPOINT).unlink()
    return Run(folder, model, settings, runs.read_record(task, folder))


def _require_two_classes(task: Task[S], examples: Examples, paths: Sequence[StrPath], reason: str) -> None:
    if len(classes := np.unique(examples.targets)) == 1:
        cause = f"all {len(examples.targets):,} items are {task.classes[int(classes[0])]}, and {reason}"
        raise InputError(f"{cause}; add items of another class", ", ".join(map(str, paths)))


def _difference(stored: dict[str, Any], recipe: dict[str, Any]) -> str:
    names = [
        f"{name} file" if part == "digests" else name.replace("_", " ")
        for part, values in recipe.items()
        for name, value in values.items()
        if stored.get(part, {}).get(name) != value
    ]
    return f"with another {', '.join(names[:4]) or 'recipe'}; choose another folder, or pass --overwrite"


def _holds_finished(task: Task[S], folder: Path, recipe: dict[str, Any]) -> bool:
    if not (folder / runs.RECORD).exists():
        return False
    stored = runs.read_record(task, folder)["recipe"]
    if stored != recipe:
        raise InputError(f"already holds a run {_difference(stored, recipe)}", folder)
    return True


def _checkpoint(task: Task[S], folder: Path, recipe: dict[str, Any], overwrite: bool) -> tuple[Any, Any] | None:
    """The tensors and note of this recipe's unfinished attempt, if the folder has one."""
    if (folder / runs.CHECKPOINT).exists():
        try:
            state, note = read_tensors(folder / runs.CHECKPOINT)
            if not isinstance(note, dict) or note.get("version") != runs.FORMAT_VERSION:
                raise InputError("holds a checkpoint that this release cannot read; upgrade treeprobe", folder)
            stored = {**note["recipe"], "settings": runs.complete_settings(task, note["recipe"]["settings"], folder)}
            if {**stored, "requested": recipe["requested"]} != recipe:
                raise InputError(f"holds an unfinished run {_difference(stored, recipe)}", folder)
            if stored != recipe:
                warnings.warn("resuming on another device, back end or thread count changes the rounding", stacklevel=4)
            return state, note
        except InputError:
            if not overwrite:
                raise
    for name in (runs.VOCABULARY, runs.VECTORS, runs.WEIGHTS):
        if (folder / name).exists() and not overwrite:
            raise InputError(f"already holds a {name}; choose another folder, or pass --overwrite", folder)
    return None


def _new_model(
    task: Task[S],
    settings: S,
    encoder: type[Encoder],
    corpus: Corpus,
    vectors: StrPath | None,
    base: Run | None,
    backend: str | None,
) -> Classifier:
    if base is not None:
        model = Classifier(settings, base.model.embedding, base.model.labels, backend, encoder=encoder, head=task.head)
        model.load_state_dict(base.model.state_dict())
        return model
    if vectors is None:
        embedding = Embedding.from_scratch(dict(zip(corpus.types, corpus.counts().tolist())), backoff=settings.backoff)
    else:
        table = read_vectors(vectors, keep_blanks=not settings.backoff)
        if table.duplicates:
            warnings.warn(f"{vectors}: {table.duplicates:,} rows repeat an earlier word and were skipped", stacklevel=4)
        embedding = Embedding.pretrained(
            table, backoff=settings.backoff, rescale=settings.rescale_vectors, ending_weight=settings.ending_weight
        )
    return Classifier(settings, embedding, corpus.labels, backend, encoder=encoder, head=task.head)


def _fit(
    trainer: Trainer, path: Path, recipe: dict[str, Any], checkpoint: tuple[Any, Any] | None, report: Reporter | None
) -> float:
    """Run the trainer to its end, with checkpoints, and return the seconds that all attempts took."""
    started = saved = time.perf_counter()
    if checkpoint is not None:
        state, note = checkpoint
        trainer.restore(state, Progress(**note["progress"]))
        started -= note["seconds"]

    def save() -> float:
        seconds = time.perf_counter() - started
        note = {"version": runs.FORMAT_VERSION, "recipe": recipe, "progress": asdict(trainer.progress)}
        write_tensors(path, trainer.state_dict(), {**note, "seconds": seconds}, overwrite=True)
        return seconds

    for checked in trainer.steps():
        # A check is worth saving sooner, but not each of the many that a tiny training set makes.
        if time.perf_counter() - saved >= CHECKPOINT_SECONDS / (15 if checked else 1):
            save()
            saved = time.perf_counter()
        if report is not None:
            report(trainer.progress, trainer.total)
    seconds = save()  # so that an interruption while the run is being written costs nothing
    trainer.finish()
    return seconds
