"""The settings that agreement adds to a classifier's, and the presets."""

from dataclasses import dataclass
from typing import Any

from treeprobe.graphs.errors import InputError, quote
from treeprobe.tasks.classification import settings
from treeprobe.tasks.classification.settings import PLAIN_VECTORS, merge_settings


@dataclass(frozen=True, kw_only=True)
class Settings(settings.Settings):
    """A training recipe. Get one from ``choose_settings``, which knows the presets."""

    flips: int = 0
    """Add up to this many variants of each English training item, with the numbers of its nouns changed."""
    generated: int = 0
    """Add this many training items from the clauses grammar."""
    noun_swaps: float = 0.0
    """The share of nouns that give way to a random one of their number in each training step."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, high in {"flips": 100, "generated": 10_000_000, "noun_swaps": 1}.items():
            if not 0 <= (value := getattr(self, name)) <= high:
                raise InputError(f"{name.replace('_', ' ')} must be from 0 to {high}, not {quote(value)}")


PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        **PLAIN_VECTORS, "batch_size": 1, "learning_rate": 0.001, "epochs": 50,
        "balance": True, "averaging": 0.0, "check_every": 10_000, "patience": 5, "min_fall": 0.0005,
    },
    "best": {
        "encoder": "combined", "encoder_options": {"sequence": True, "dropout": 0.3}, "hide_punctuation": True,
        "flips": 8, "generated": 4000, "word_dropout": 0.2, "noun_swaps": 0.3,
        "balance": True, "averaging": 0.998, "epochs": 8, "patience": 2,
    },
}  # fmt: skip
"""A study's cells know a preset by its name alone, so a changed recipe needs a new name."""


def choose_settings(preset: str | None = None, base: Settings | None = None, **choices: Any) -> Settings:
    return merge_settings(Settings, PRESETS, preset, base, choices)
