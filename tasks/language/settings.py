"""What decides a language model's result, and the presets."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from treeprobe.graphs.errors import InputError, quote, unknown_name
from treeprobe.models.language.lstm import WordLSTM

OPTIMISERS = ("adam", "sgd")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A training recipe. A stored run that lacks a field gets its default, so a new one must change nothing."""

    vocabulary_size: int = 30_000
    embedding_size: int = 128
    hidden_size: int = 256
    layers: int = 1
    adaptive_softmax: bool = True

    tokenised: bool = False
    """The text has a sentence a line, with spaces between its words."""
    hold_out: int = 100
    """Without validation text, one passage in this many is kept out of training; 0 for none."""
    shuffle: bool = True
    """Put the sentences in a new order each epoch, and let a window that opens a sentence start from a blank state."""

    seed: int = 0
    dropout: float = 0.1
    batch_size: int = 64
    """Rows in a batch, over all processes together."""
    steps: int = 35
    """Words in a row, and so the reach of back-propagation."""
    epochs: int = 1
    max_tokens: int | None = None
    optimiser: str = "adam"
    """adam warms up and then falls in a line to zero. sgd divides its rate by 4 after an epoch without a new best
    validation loss, and keeps the best epoch."""
    learning_rate: float = 0.005
    clip: float = 1.0

    def __post_init__(self) -> None:
        limits: dict[str, tuple[float, float]] = {
            "vocabulary_size": (3, 2_000_000), "embedding_size": (1, 8192), "hidden_size": (1, 8192),
            "layers": (1, 16), "hold_out": (0, math.inf), "seed": (0, 2**32 - 1), "dropout": (0, 0.99),
            "batch_size": (1, 65_536), "steps": (1, 4096), "epochs": (1, math.inf), "max_tokens": (1, math.inf),
            "learning_rate": (1e-12, 1000), "clip": (1e-12, math.inf),
        }  # fmt: skip
        for name, (low, high) in limits.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise InputError(f"{name.replace('_', ' ')} must be {allowed}, not {quote(value)}")
        if self.hold_out == 1:
            raise InputError("holding out one passage in 1 leaves nothing to train on; choose 0, or at least 2")
        if self.optimiser not in OPTIMISERS:
            raise InputError(unknown_name("optimiser", self.optimiser, OPTIMISERS))

    def new_model(self, words: int) -> WordLSTM:
        return WordLSTM(words, self.embedding_size, self.hidden_size, self.layers, self.dropout, self.adaptive_softmax)


PRESETS: dict[str, dict[str, Any]] = {
    "small": {},
    "gulordava": {
        "vocabulary_size": 50_001, "embedding_size": 650, "hidden_size": 650, "layers": 2, "adaptive_softmax": False,
        "shuffle": False, "dropout": 0.2, "batch_size": 128, "steps": 35, "epochs": 40, "optimiser": "sgd",
        "learning_rate": 20.0, "clip": 0.25,
    },
}  # fmt: skip

INHERITED = ("vocabulary_size", "embedding_size", "hidden_size", "layers", "adaptive_softmax")
"""What is part of a model, and so cannot change when its training is continued."""


def choose_settings(preset: str | None = None, base: Settings | None = None, **choices: Any) -> Settings:
    """The defaults, then a preset, then the shape of the model ``base``, then ``choices``. None is no choice."""
    if preset is not None and preset not in PRESETS:
        raise InputError(unknown_name("preset", preset, PRESETS))
    known = [entry.name for entry in fields(Settings)]
    if unknown := [name for name in choices if name not in known]:
        raise InputError(unknown_name("setting", unknown[0], known))
    choices = {name: value for name, value in choices.items() if value is not None}
    inherited = {name: getattr(base, name) for name in INHERITED} if base else {}
    if changed := [name for name in inherited if choices.get(name, inherited[name]) != inherited[name]]:
        cause = f"the run to continue has {changed[0].replace('_', ' ')} {inherited[changed[0]]}"
        raise InputError(f"{cause}; leave that option out")
    return replace(Settings(), **{**PRESETS[preset or "small"], **inherited, **choices})
