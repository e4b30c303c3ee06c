"""A user's labels as a classification task, and training and opening its runs."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from typing_extensions import Self

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.io.memory import is_path
from treeprobe.graphs.text.parser_models import find_models
from treeprobe.models.encoders import Encoder
from treeprobe.models.encoders.registry import Choice
from treeprobe.tasks.classification import runs, training
from treeprobe.tasks.classification.examples import NodeTargets
from treeprobe.tasks.classification.heads import Head, SoftmaxHead
from treeprobe.tasks.classification.metrics import Classes
from treeprobe.tasks.classification.runs import Run as Run
from treeprobe.tasks.classification.task import Task
from treeprobe.tasks.labels.classes import class_of, find_classes
from treeprobe.tasks.labels.dataset import Dataset, pack_entries
from treeprobe.tasks.labels.entries import Entry
from treeprobe.tasks.labels.metrics import LabelScores, label_scores
from treeprobe.tasks.labels.readers import Data, as_sources, read_entries
from treeprobe.tasks.labels.settings import PRESETS, READING, Settings


@dataclass(frozen=True)
class Labels(Task[Settings, Dataset]):
    """Which of a user's classes a sentence has. A run's ``task`` knows the classes."""

    name = "classify"
    settings = Settings
    presets = PRESETS

    classes: tuple[str, ...] = ()
    """Empty until they are found in the training sentences."""
    focused: bool = False
    """Whether the training sentences had a focus word."""
    models: StrPath | None = None
    """The folder of the parser's models, for sentences that lack a parse."""
    parser: str = ""
    """The digest of the models that parsed the training sentences, if any did."""
    hides_phrases: bool = False
    """Whether the labels of the training trees were classes, so that the encoder has learned to do without any."""
    held_out: Sequence[StrPath] = field(default=(), repr=False)
    """The validation files, whose faults should not wait until the training sentences are parsed."""

    def choose_settings(self, preset: str | None = None, base: Settings | None = None, **choices: Any) -> Settings:
        """Fine-tuning reads its files as the first training did, unless it is told otherwise."""
        if base is not None:
            names = (*READING, "tokenised", "language")
            choices |= {name: getattr(base, name) for name in names if choices.get(name) is None}
        return super().choose_settings(preset, base, **choices)

    def examples(
        self,
        paths: Sequence[StrPath],
        encoder: type[Encoder],
        settings: Settings,
        training: bool = False,
        labelled: bool = True,
    ) -> Dataset:
        if not paths:
            raise InputError("there are no sentences; give a file or some sentences")
        if len({Path(path).resolve() for path in paths}) < len(paths):
            warnings.warn("a file is named more than once, so its sentences count more than once", stacklevel=2)
        entries = [entry for path in paths for entry in self.entries(path, settings, labelled)]
        held_out = [entry for path in self.held_out if training for entry in self.entries(path, settings, True)]
        self._check_focus([*entries, *held_out])
        classes = self.classes or find_classes(entries, training and settings.node_labels)
        numbers = {name: number for number, name in enumerate(classes)}
        for entry in held_out:
            class_of(entry.label, numbers, entry)
        trained: dict[str, Any] = {"models": self.models, "parser": self.parser, "hides_phrases": self.hides_phrases}
        return pack_entries(entries, classes, encoder, settings, training=training, labelled=labelled, **trained)

    def entries(self, source: StrPath, settings: Settings, labelled: bool) -> list[Entry]:
        return read_entries(source, settings, labelled)

    def _check_focus(self, entries: Sequence[Entry]) -> None:
        """An encoder is read in another way at a focus word, so a model that learned one way is lost in the other."""
        focused = self.focused if self.classes else entries[0].focus >= 0
        others = "the training sentences" if self.classes else "the first sentence"
        for entry in entries:
            if focused and entry.focus < 0:
                raise entry.error(f"the sentence has no focus, unlike {others}; give its word's position")
            if not focused and entry.focus >= 0:
                raise entry.error(f"the sentence has a focus, unlike {others}; give all of them one, or none")

    def head(self, width: int) -> Head:
        return SoftmaxHead(width, len(self.classes))

    def fitted(self, training: Dataset) -> Self:
        return self.restored(vars(training) | {"focused": training.corpus.focus[0] >= 0})

    def names(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("classes", "focused", "parser", "hides_phrases")}

    def restored(self, names: Mapping[str, Any]) -> Self:
        return replace(
            self,
            classes=tuple(map(str, names["classes"])),
            focused=bool(names["focused"]),
            parser=str(names.get("parser", "")),
            hides_phrases=bool(names.get("hides_phrases")),
        )

    def sources(self, settings: Settings) -> dict[str, Sequence[StrPath]]:
        return {"parser": find_models(self.models, settings.language).files} if self.models else {}

    def node_targets(self, examples: Dataset) -> NodeTargets | None:
        return examples.nodes

    def metrics(self, targets: Classes, predicted: Classes) -> LabelScores:
        return label_scores(targets, predicted)


LABELS = Labels()


def train(
    sentences: Data, out: StrPath, *, valid: Data | None = (), models: StrPath | None = None, **options: Any
) -> Run[Settings]:
    """Train a classifier into the folder ``out``. Repeating the call resumes it, or returns the finished run.

    Args:
        sentences: a file, several files, a DataFrame, (sentence, label) pairs, dictionaries, or labelled trees.
        valid: more of these, on which to choose when to stop.
        models: the parser's model folder, for sentences that lack a parse which the encoder needs.
        options: the fields of ``Settings``, and vectors, init, preset, device, backend, threads, precision,
            overwrite and report, as for ``agreement.train``.
    """
    if not is_path(out):
        raise InputError("the second argument is the run's folder; give sentences with their labels, as zip(texts, y)")
    items = as_sources(sentences, "training sentences")
    held_out = [] if valid is None else as_sources(valid, "validation sentences")
    return training.train(Labels(models=models, held_out=held_out), items, out, valid=held_out, **options)


def load(
    folder: StrPath, device: str = "cpu", backend: str | None = None, encoder: Choice | None = None
) -> Run[Settings]:
    """Open a run, on any device and back end. If its encoder is a user's own, ``encoder`` names it again."""
    return runs.load_run(LABELS, folder, device, backend, encoder)


load_run = load
