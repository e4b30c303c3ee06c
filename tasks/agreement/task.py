"""Agreement as a classification task, whose methods train and open its runs."""

from collections.abc import Mapping, Sequence

from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.io.memory import Source
from treeprobe.models.encoders import Encoder
from treeprobe.models.words.embedding import Vocabulary
from treeprobe.tasks.agreement.dataset import Dataset, load_dataset
from treeprobe.tasks.agreement.items import LABELS, item_files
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
    protocols: Mapping[str, str] = {"paper": "the paper's protocol"}
    train = training.train
    load_run = runs.load_run

    def files(self, given: Source, role: str) -> list[StrPath]:
        return item_files(given, role)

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
train, load_run = AGREEMENT.train, AGREEMENT.load_run
