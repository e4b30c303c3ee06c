"""From a task's files to a run folder, resuming where an earlier attempt stopped."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from treeprobe.graphs.corpus import Corpus
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath, check_folder
from treeprobe.graphs.io.memory import Source
from treeprobe.models.backends.choice import choose_backend
from treeprobe.models.backends.fused.threads import reserving_threads
from treeprobe.models.devices import find_device, using_precision, using_threads
from treeprobe.models.encoders import Encoder, find_encoder
from treeprobe.models.encoders.bytecode import code_digest
from treeprobe.models.encoders.options import complete_options
from treeprobe.models.encoders.registry import is_own, source_of, stored_name
from treeprobe.models.layers import is_all_fused
from treeprobe.models.words.contextual import ContextualEmbedding
from treeprobe.models.words.vectors import vector_files
from treeprobe.tasks.classification import runs
from treeprobe.tasks.classification.examples import Examples
from treeprobe.tasks.classification.model import Classifier
from treeprobe.tasks.classification.runs import Run, load_run
from treeprobe.tasks.classification.settings import S
from treeprobe.tasks.classification.task import Task
from treeprobe.tasks.classification.trainer import Progress, Trainer
from treeprobe.tasks.classification.word_inputs import new_word_input, open_contextual
from treeprobe.tasks.running.runs import CHECKPOINT, WEIGHTS, Record, file_names, make_recipe
from treeprobe.tasks.running.storage import library_versions, sole_writer

CHECKPOINT_SECONDS = 15.0
"""The most work that an interruption can lose."""

Reporter = Callable[[Progress, int], None]
"""Called after each step with the progress, and the most sentences that training can take."""


def train(
    task: Task[S],
    items: Source,
    out: StrPath,
    *,
    valid: Source = (),
    vectors: StrPath | None = None,
    init: StrPath | None = None,
    preset: str | None = None,
    device: str = "cpu",
    backend: str | None = None,
    threads: int | None = None,
    precision: str = "float32",
    overwrite: bool = False,
    report: Reporter | None = None,
    **choices: Any,
) -> Run[S]:
    """Train a classifier into the folder ``out``. ``choices`` are fields of ``Settings``; ``encoder`` may be a class.

    Repeating a call resumes it if it was interrupted, and returns its run if it had finished.
    """
    if preset and preset in task.protocols and init is None and (vectors is None or not valid):
        cause = f"{task.protocols[preset]} needs both --vectors and --valid"
        warnings.warn(f"{cause}; this run departs from it", stacklevel=2)
    folder, target = Path(out), find_device(device)
    items, valid = task.files(items, "items"), task.files(valid, "valid")
    chosen_backend = choose_backend(backend, target)
    check_folder(folder)
    if init is not None and vectors is not None:
        raise InputError("a fine-tuned run keeps the vectors of the run that it starts from; leave out --vectors")
    if init is not None and folder.resolve() == Path(init).resolve():
        raise InputError("is the run to fine-tune; write the new run to another folder", folder)
    named = choices.get("encoder")
    base = None if init is None else load_run(task, init, encoder=named if named and is_own(named) else None)
    stored = named and (base.settings.encoder if base and is_own(named) else stored_name(named))
    settings = task.choose_settings(preset, base.settings if base else None, **{**choices, "encoder": stored})
    if settings.contextual and vectors is not None:
        raise InputError(f"the word vectors come from {settings.contextual}; leave out --vectors")
    encoder = find_encoder(named or settings.encoder)
    if base is None:
        settings = replace(settings, encoder_options=complete_options(encoder, settings.encoder_options))

    sources = {"train": items, "valid": valid, "vectors": vector_files(vectors) if vectors else []}
    sources["init"] = [base.folder / name for name in (WEIGHTS, runs.VECTORS)] if base else []
    sources |= {role: list(files) for role, files in task.sources(settings).items()}
    if named and (file := source_of(named)):
        sources["encoder"] = [file]
    requested = {"device": str(target), "backend": chosen_backend, "threads": threads, "precision": precision}
    store, recipe = runs.run_store(task, folder), make_recipe(settings, sources, requested=requested)
    runs.mark_options(recipe, base)
    if contextual := None if base else open_contextual(settings, target):
        recipe["digests"]["contextual model"] = [contextual.cache.revision]
    if isinstance(named, type) and is_own(named) and not source_of(named):
        recipe["code"] = code_digest(named)
    if set(recipe["digests"]["train"]) & set(recipe["digests"]["valid"]):
        warnings.warn("a validation file is also a training file, so its accuracy says little", stacklevel=2)

    own_random_numbers = torch.random.fork_rng([target] * (target.type == "cuda"))
    with (
        using_precision(precision, target),
        using_threads(threads),
        own_random_numbers,
        sole_writer(folder, runs.FILES),
    ):
        if not overwrite and store.is_finished(recipe):
            run = load_run(task, folder, device, backend, named)
            if not runs.answers_as_trained(run.model, run.record):  # an edit that no digest covers, such as a library's
                cause = "already holds a run of another version of this encoder"
                raise InputError(f"{cause}; choose another folder, or pass --overwrite", folder)
            return run
        resume = store.is_begun(recipe, overwrite, runs.FILES)
        if base and base.task:
            task = task.restored(base.task.names())
        training = task.examples(items, encoder, settings, training=True)
        task = task.fitted(training)
        _require_two_classes(task, training, items, "training needs two classes")
        validation = task.examples(valid, encoder, settings) if valid else None
        if validation and settings.balance:
            _require_two_classes(task, validation, valid, "cutting it to equal classes would leave nothing")

        torch.manual_seed(settings.seed)
        learned = base.record["training"]["learned_vectors"] if base else vectors is None and contextual is None
        acting = runs.in_effect(settings, recipe)
        model = _new_model(task, acting, encoder, training.corpus, vectors, contextual, base, backend).to(target)
        model.embedding.requires_grad_(learned or settings.tune_vectors)
        swaps = task.swaps(training, model.embedding.vocabulary, settings)
        trainer = Trainer(model, settings, training, validation, swaps, task.node_targets(training))
        with reserving_threads() if is_all_fused(model.encoder) else nullcontext():
            spent = store.fit(
                trainer, recipe, resume, CHECKPOINT_SECONDS, lambda: report and report(trainer.progress, trainer.total)
            )
        trainer.finish()
        record: Record = {
            "recipe": recipe,
            "preset": preset,
            "inputs": file_names(sources),
            "environment": {
                "backend": choose_backend(backend and chosen_backend, target),  # its kernels may have been given up
                "step": trainer.step.path,
                "threads": torch.get_num_threads(),
                **library_versions(),
            },
            "training": {
                "items": len(trainer.items),
                "learned_vectors": learned,
                "unknown_word_share": model.embedding.vocabulary.unknown_share(training.corpus),
                "seconds": spent["seconds"],
                **asdict(trainer.progress),
            },
        }
        unchanged = base.folder if base and not model.embedding.trainable else None
        runs.save_run(task, store, model, record, unchanged)
        store.remove([CHECKPOINT])
    return Run(folder, model, settings, store.read_record(), task)


def _require_two_classes(task: Task[S], examples: Examples, paths: Sequence[StrPath], reason: str) -> None:
    if len(classes := np.unique(examples.targets)) == 1:
        cause = f"all {len(examples.targets):,} items are {task.classes[int(classes[0])]}, and {reason}"
        raise InputError(f"{cause}; add items of another class", ", ".join(map(str, paths)))


def _new_model(
    task: Task[S],
    settings: S,
    encoder: type[Encoder],
    corpus: Corpus,
    vectors: StrPath | None,
    contextual: ContextualEmbedding | None,
    base: Run | None,
    backend: str | None,
) -> Classifier:
    if base is not None:
        model = Classifier(settings, base.model.embedding, base.model.labels, backend, encoder=encoder, head=task.head)
        model.load_state_dict(base.model.state_dict())
        return model
    embedding = new_word_input(settings, corpus, vectors, contextual)
    return Classifier(settings, embedding, corpus.labels, backend, encoder=encoder, head=task.head)
