"""Agreement as a classification task, and the training and opening of its runs."""

import warnings
from collections.abc import Sequence
from typing import Any

from treeprobe.graphs.io.files import Paths, StrPath
from treeprobe.models.encoders import Encoder
from treeprobe.models.encoders.registry import Choice
from treeprobe.models.words.embedding import Vocabulary
from treeprobe.tasks.agreement.dataset import Dataset, load_dataset
from treeprobe.tasks.agreement.items import LABELS
from treeprobe.tasks.agreement.metrics import attractor_groups
from treeprobe.tasks.agreement.nouns import noun_swaps
from treeprobe.tasks.agreement.settings import PRESETS, Settings
from treeprobe.tasks.classification import runs, training
from treeprobe.tasks.classification.heads import Head, LogisticHead
from treeprobe.tasks.classification.metrics import Flags
from treeprobe.tasks.classification.noise import Swaps
from treeprobe.tasks.classification.runs import Run as Run
from treeprobe.tasks.classification.task import Task


class Agreement(Task[Settings, Dataset]):
    """Whether a sentence's masked verb is singular or plural."""

    name, classes, settings, presets = "agreement", LABELS, Settings, PRESETS

    def examples(
        self, paths: Sequence[StrPath], encoder: type[Encoder], settings: Settings, training: bool = False
    ) -> Dataset:
        return load_dataset(paths, encoder, settings, training=training)

    def head(self, width: int) -> Head:
        return LogisticHead(width)

    def groups(self, examples: Dataset) -> dict[str, dict[str, Flags]]:
        return {"attractors": attractor_groups(examples.attractors)}

    def swaps(self, examples: Dataset, vocabulary: Vocabulary, settings: Settings) -> Swaps | None:
        return noun_swaps(examples, vocabulary, settings.noun_swaps) if settings.noun_swaps else None


AGREEMENT = Agreement()


def train(
    items: Paths,
    out: StrPath,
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
    report: training.Reporter | None = None,
    **choices: Any,
) -> Run[Settings]:
    """Train a classifier into the folder ``out``. ``choices`` are fields of ``Settings``; ``encoder`` may be a class.

    Repeating a call resumes it if it was interrupted, and returns its run if it had finished.
    """
    if preset == "paper" and init is None and (vectors is None or not valid):
        warnings.warn("the paper's protocol needs both --vectors and --valid; this run departs from it", stacklevel=2)
    return training.train(
        AGREEMENT, items, out, choices, valid=valid, vectors=vectors, init=init, preset=preset, device=device,
        backend=backend, threads=threads, precision=precision, overwrite=overwrite, report=report,
    )  # fmt: skip


def load_run(
    folder: StrPath, device: str = "cpu", backend: str | None = None, encoder: Choice | None = None
) -> Run[Settings]:
    """Open a run for scoring or fine-tuning, on any device and back end. Nothing in it is executed.

    If its encoder is a user's own, ``encoder`` names it again: as ``file.py:Class``, or as the class.
    """
    return runs.load_run(AGREEMENT, folder, device, backend, encoder)
