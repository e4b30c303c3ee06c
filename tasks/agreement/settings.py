"""The settings that agreement adds to a classifier's, and the presets."""

from dataclasses import dataclass
from typing import Annotated, Any

from treeprobe.graphs.errors import InputError
from treeprobe.tasks.classification import settings
from treeprobe.tasks.classification.settings import PLAIN_VECTORS
from treeprobe.tasks.running.settings import within


@dataclass(frozen=True, kw_only=True)
class Settings(settings.Settings):
    """A training recipe. Get one from the task's ``choose_settings``, which knows the presets."""

    flips: Annotated[int, within(0, 100)] = 0
    """Add up to this many variants of each English training item, with the numbers of its nouns changed."""
    generated: Annotated[int, within(0, 10_000_000)] = 0
    """Add this many training items from the clauses grammar."""
    item_seed: Annotated[int | None, within(0, 2**32 - 1)] = None
    """The seed of the flipped and generated items; None for the run's. Runs that share it share contextual vectors."""
    noun_swaps: Annotated[float, within(0, 1)] = 0.0
    """The share of nouns that give way to a random one of their number in each training step."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.contextual and self.noun_swaps:
            raise InputError("a swapped noun has no contextual vector; pass --noun-swaps 0")


_BEST: dict[str, Any] = {
    "encoder": "combined", "encoder_options": {"sequence": True, "dropout": 0.3}, "hide_punctuation": True,
    "flips": 8, "generated": 4000, "word_dropout": 0.2, "noun_swaps": 0.3,
    "balance": True, "averaging": 0.998, "epochs": 8, "patience": 2,
}  # fmt: skip

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        **PLAIN_VECTORS, "batch_size": 1, "learning_rate": 0.001, "epochs": 50,
        "balance": True, "averaging": 0.0, "check_every": 10_000, "patience": 5, "min_fall": 0.0005,
    },
    "best": _BEST,
    "best-endings": {
        **_BEST, "ending_weight": 2.0, "encoder_options": {**_BEST["encoder_options"], "layers": 2},
        "hidden_size": 50, "generated": 2000, "epochs": 5,
    },
    "best-contextual": {
        **_BEST, "contextual": "FacebookAI/roberta-base", "layer": 4, "contextual_dtype": "bfloat16",
        "hidden_size": 50, "generated": 1000, "epochs": 5, "item_seed": 0, "noun_swaps": 0.0, "averaging": 0.99,
    },
}  # fmt: skip
"""A study's jobs know a preset by its name alone, so a changed recipe needs a new name."""
