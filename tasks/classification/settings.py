"""What decides a run's result."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import SkipValidation
from typing_extensions import TypeVar

from treeprobe.graphs.errors import require_known
from treeprobe.graphs.syntax.controls import CONTROLS
from treeprobe.graphs.trees import BRANCHINGS
from treeprobe.tasks.running.settings import CheckedSettings, Presets, given_choices, inherit, preset_values, within

MAX_HIDDEN_SIZE = 8192


@dataclass(frozen=True, kw_only=True)
class Settings(CheckedSettings):
    """A training recipe. A task may add fields of its own.

    A stored run that lacks a field gets its default here, so a new field must default to the old behaviour.
    """

    encoder: Annotated[str, SkipValidation] = "constituency"  # a class will do, until the settings are stored
    encoder_options: dict[str, Any] = field(default_factory=dict)
    hidden_size: Annotated[int, within(1, MAX_HIDDEN_SIZE)] = 100
    branching: str = "right"
    control: str = "none"
    """Trees in place of the parses, in training and scoring alike: left, right, balanced or random."""
    corruption: Annotated[float, within(0, 1)] = 0.0
    """The share of phrases and of arcs that are made wrong, in training and scoring alike."""
    hide_punctuation: bool = False
    """Give punctuation the unknown word's vector, as the paper's files do."""
    backoff: bool = True
    """Give an unknown word the vector of its ending, not zeros."""
    rescale_vectors: bool = True
    """Centre pretrained vectors, and give them all one length."""
    ending_weight: Annotated[float, within(0, 100)] = 1.0
    """How much of its ending's vector is added to a known word's pretrained one."""
    tune_vectors: bool = False
    """Train pretrained vectors too. Vectors learned from scratch always train."""

    seed: Annotated[int, within(0, 2**32 - 1)] = 0
    batch_size: Annotated[int, within(1)] = 32
    learning_rate: Annotated[float, within(1e-12, 10)] = 0.003
    epochs: Annotated[int | None, within(1)] = None
    """At most this many with validation items (default 30), and exactly this many without (default 8)."""
    balance: bool = False
    """Cut the training and validation sets to equal classes."""
    word_dropout: Annotated[float, within(0, 0.9)] = 0.0
    """The share of words that count as unknown in each training step."""
    averaging: Annotated[float, within(0, 0.999999)] = 0.99
    """The decay, per step, of the moving average of the weights that is validated and kept; 0 for none."""
    check_every: Annotated[int | None, within(1)] = None
    """Sentences between validation checks; None for one check an epoch."""
    patience: Annotated[int, within(1)] = 3
    """Stop after this many checks without a new best loss."""
    min_fall: Annotated[float | None, within(0)] = None
    """If set, stop instead once the loss has fallen by less than this per check over ``patience`` checks."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_known("branching", self.branching, BRANCHINGS)
        require_known("control", self.control, CONTROLS)

    def epoch_limit(self, validated: bool) -> int:
        return self.epochs or (30 if validated else 8)


S = TypeVar("S", bound=Settings, default=Any)

PLAIN_VECTORS: dict[str, Any] = {"backoff": False, "rescale_vectors": False, "ending_weight": 0.0}
"""Vectors exactly as they are in their file, and zeros for an unknown word."""

_FINE_TUNING: dict[str, Any] = {"batch_size": 1, "learning_rate": 0.001, "epochs": 1, "averaging": 0.0}
"""The paper's experiment 2."""

_SHAPE = ("encoder", "encoder_options", "hidden_size")
INHERITED = (*_SHAPE, "branching", "control", "corruption", "hide_punctuation", *PLAIN_VECTORS)
"""What is part of a model, and so cannot change when it is fine-tuned."""


def merge_settings(kind: type[S], presets: Presets, preset: str | None, base: S | None, choices: dict[str, Any]) -> S:
    """The defaults, then a preset, then the fine-tuning of a run with settings ``base``, then ``choices``.

    A choice of None is no choice. A preset's encoder options hold only as long as its encoder does.
    """
    settings, choices = kind(**preset_values(presets, preset)), given_choices(kind, choices)
    model = base or settings
    kept = model.encoder_options if choices.get("encoder", model.encoder) == model.encoder else {}
    choices["encoder_options"] = {**kept, **choices.get("encoder_options", {})}
    if base is not None:
        settings = replace(
            settings, **_FINE_TUNING, **inherit(base, INHERITED, choices), tune_vectors=base.tune_vectors
        )
    return replace(settings, **choices)
