"""What decides a run's result."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from typing_extensions import TypeVar

from treeprobe.graphs.errors import InputError, quote, unknown_name
from treeprobe.graphs.syntax.controls import CONTROLS
from treeprobe.graphs.trees import BRANCHINGS

MAX_HIDDEN_SIZE = 8192


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A training recipe. A task may add fields of its own.

    A stored run that lacks a field gets its default here, so a new field must default to the old behaviour.
    """

    encoder: str = "constituency"
    encoder_options: dict[str, Any] = field(default_factory=dict)
    hidden_size: int = 100
    branching: str = "right"
    control: str = "none"
    """Trees in place of the parses, in training and scoring alike: left, right, balanced or random."""
    corruption: float = 0.0
    """The share of phrases and of arcs that are made wrong, in training and scoring alike."""
    hide_punctuation: bool = False
    """Give punctuation the unknown word's vector, as the paper's files do."""
    backoff: bool = True
    """Give an unknown word the vector of its ending, not zeros."""
    rescale_vectors: bool = True
    """Centre pretrained vectors, and give them all one length."""
    ending_weight: float = 1.0
    """How much of its ending's vector is added to a known word's pretrained one."""
    tune_vectors: bool = False
    """Train pretrained vectors too. Vectors learned from scratch always train."""

    seed: int = 0
    batch_size: int = 32
    learning_rate: float = 0.003
    epochs: int | None = None
    """At most this many with validation items (default 30), and exactly this many without (default 8)."""
    balance: bool = False
    """Cut the training and validation sets to equal classes."""
    word_dropout: float = 0.0
    """The share of words that count as unknown in each training step."""
    averaging: float = 0.99
    """The decay, per step, of the moving average of the weights that is validated and kept; 0 for none."""
    check_every: int | None = None
    """Sentences between validation checks; None for one check an epoch."""
    patience: int = 3
    """Stop after this many checks without a new best loss."""
    min_fall: float | None = None
    """If set, stop instead once the loss has fallen by less than this per check over ``patience`` checks."""

    def __post_init__(self) -> None:
        limits: dict[str, tuple[float, float]] = {
            "hidden_size": (1, MAX_HIDDEN_SIZE), "seed": (0, 2**32 - 1), "batch_size": (1, math.inf),
            "learning_rate": (1e-12, 10), "epochs": (1, math.inf), "averaging": (0, 0.999999),
            "check_every": (1, math.inf), "patience": (1, math.inf), "min_fall": (0, math.inf),
            "ending_weight": (0, 100), "corruption": (0, 1),
            "word_dropout": (0, 0.9),
        }  # fmt: skip
        for name, (low, high) in limits.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise InputError(f"{name.replace('_', ' ')} must be {allowed}, not {quote(value)}")
        if self.branching not in BRANCHINGS:
            raise InputError(unknown_name("branching", self.branching, BRANCHINGS))
        if self.control not in CONTROLS:
            raise InputError(unknown_name("control", self.control, CONTROLS))

    def epoch_limit(self, validated: bool) -> int:
        return self.epochs or (30 if validated else 8)


S = TypeVar("S", bound=Settings, default=Any)

PLAIN_VECTORS: dict[str, Any] = {"backoff": False, "rescale_vectors": False, "ending_weight": 0.0}
"""Vectors exactly as they are in their file, and zeros for an unknown word."""

_FINE_TUNING: dict[str, Any] = {"batch_size": 1, "learning_rate": 0.001, "epochs": 1, "averaging": 0.0}
"""The paper's experiment 2."""

INHERITED = (
    "encoder",
    "encoder_options",
    "hidden_size",
    "branching",
    "control",
    "corruption",
    "hide_punctuation",
    *PLAIN_VECTORS,
)
"""What is part of a model, and so cannot change when it is fine-tuned."""


def merge_settings(
    kind: type[S], presets: Mapping[str, Mapping[str, Any]], preset: str | None, base: S | None, choices: dict[str, Any]
) -> S:
    """The defaults, then a preset, then the fine-tuning of a run with settings ``base``, then ``choices``.

    A choice of None is no choice. A preset's encoder options hold only as long as its encoder does.
    """
    if preset is not None and preset not in presets:
        raise InputError(unknown_name("preset", preset, presets))
    known = [entry.name for entry in fields(kind)]
    for name in choices:
        if name not in known:
            raise InputError(unknown_name("setting", name, known))
    choices = {name: value for name, value in choices.items() if value is not None}
    settings = kind(**(presets[preset] if preset else {}))
    model = base or settings
    kept = model.encoder_options if choices.get("encoder", model.encoder) == model.encoder else {}
    choices["encoder_options"] = {**kept, **choices.get("encoder_options", {})}
    if base is not None:
        inherited = {name: getattr(base, name) for name in INHERITED}
        for name, value in inherited.items():
            if choices.get(name, value) != value:
                cause = f"the run to fine-tune has {name.replace('_', ' ')} {value}, not {choices[name]}"
                raise InputError(f"{cause}; leave that option out")
        settings = replace(settings, **_FINE_TUNING, **inherited, tune_vectors=base.tune_vectors)
    return replace(settings, **choices)
