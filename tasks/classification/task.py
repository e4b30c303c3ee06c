"""What a classification problem must supply to be trained, stored and scored."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic

from typing_extensions import Self

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.io.memory import Source, listed
from treeprobe.models.encoders import Encoder
from treeprobe.models.encoders.stacks import STACK_OPTIONS
from treeprobe.models.words.embedding import Vocabulary
from treeprobe.tasks.classification.examples import E, NodeTargets
from treeprobe.tasks.classification.heads import Head
from treeprobe.tasks.classification.metrics import Classes, Flags, Scores, score
from treeprobe.tasks.classification.noise import Swaps
from treeprobe.tasks.classification.settings import PLAIN_VECTORS, S
from treeprobe.tasks.running.settings import Presets, given_choices, inherit, preset_values

_FINE_TUNING: dict[str, Any] = {"batch_size": 1, "learning_rate": 0.001, "epochs": 1, "averaging": 0.0}
"""The paper's experiment 2."""

_SHAPE = ("encoder", "encoder_options", "hidden_size")
_CONTEXTUAL = ("contextual", "layer", "contextual_dtype")
INHERITED = (*_SHAPE, *_CONTEXTUAL, "branching", "control", "corruption", "hide_punctuation", *PLAIN_VECTORS)
"""What is part of a model, and so cannot change when it is fine-tuned."""


class Task(ABC, Generic[S, E]):
    """A problem with settings of type ``S`` and examples of type ``E``."""

    name: str
    """Its command, which its runs record and its messages name."""
    classes: Sequence[str]
    settings: type[S]
    presets: Presets
    protocols: Mapping[str, str] = {}
    """What to call each preset that is meant for pretrained vectors and validation items."""

    def choose_settings(self, preset: str | None = None, base: S | None = None, **choices: Any) -> S:
        """The defaults, then a preset, then the fine-tuning of a run with settings ``base``, then ``choices``.

        A choice of None is no choice. A preset's encoder options hold only as long as its encoder does.
        """
        if name := min(choices.keys() & STACK_OPTIONS, default=None):  # and no slip for ``layer`` or ``word_dropout``
            raise InputError(f"{name} is an option of the encoder; give it as encoder_options={{{name!r}: …}}")
        settings, choices = self.settings(**preset_values(self.presets, preset)), given_choices(self.settings, choices)
        model = base or settings
        kept = model.encoder_options if choices.get("encoder", model.encoder) == model.encoder else {}
        choices["encoder_options"] = {**kept, **choices.get("encoder_options", {})}
        if base is not None:
            inherited = inherit(base, INHERITED, choices)
            settings = replace(settings, **_FINE_TUNING, **inherited, tune_vectors=base.tune_vectors)
        return replace(settings, **choices)

    def files(self, given: Source, role: str) -> list[StrPath]:
        """The files that ``examples`` reads. A task that takes its items in memory too turns them into one here."""
        return listed(given)

    @abstractmethod
    def examples(self, paths: Sequence[StrPath], encoder: type[Encoder], settings: S, training: bool = False) -> E:
        """Pool the files. For ``training``, add any examples that the settings ask to have made."""

    @abstractmethod
    def head(self, width: int) -> Head:
        """A new head, and with it the loss, for sentence vectors of this width."""

    def fitted(self, training: E) -> Self:
        """The task with all that it learns from its training examples, such as its classes."""
        return self

    def names(self) -> dict[str, Any]:
        """What ``fitted`` learned, as JSON values. A run keeps it beside its vocabulary."""
        return {}

    def restored(self, names: Mapping[str, Any]) -> Self:
        """The task as it was when it gave these ``names``."""
        return self

    def sources(self, settings: S) -> dict[str, Sequence[StrPath]]:
        """Any more files that decide a run's result, by their role."""
        return {}

    def node_targets(self, examples: E) -> NodeTargets | None:
        """The classes of the phrases, if training is to learn from them too."""
        return None

    def metrics(self, targets: Classes, predicted: Classes) -> Scores:
        return score(targets, predicted)

    def groups(self, examples: E) -> dict[str, dict[str, Flags]]:
        """The ways to break the scores down. Each names its groups, and flags the examples in each group."""
        return {}

    def swaps(self, examples: E, vocabulary: Vocabulary, settings: S) -> Swaps | None:
        """The words that training may replace without changing an example's class."""
        return None
