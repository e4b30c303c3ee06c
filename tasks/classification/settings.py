"""What decides a run's result."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import SkipValidation
from typing_extensions import TypeVar

from treeprobe.graphs.errors import InputError, require_known
from treeprobe.graphs.syntax.controls import CONTROLS
from treeprobe.graphs.trees import BRANCHINGS
from treeprobe.tasks.running.settings import CheckedSettings, within

MAX_HIDDEN_SIZE = 8192
CONTEXTUAL_DTYPES = ("float32", "bfloat16")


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
    contextual: str | None = None
    """A Hugging Face model whose states are the word vectors: a folder, NAME or NAME@REVISION."""
    layer: Annotated[int | None, within(0)] = None
    """The layer of that model: 0 for its embeddings, and None for its last."""
    contextual_dtype: str = "float32"
    """The number format in which that model runs, and its vectors are cached: float32 or bfloat16."""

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
        require_known("contextual dtype", self.contextual_dtype, CONTEXTUAL_DTYPES)
        if self.contextual is None and (self.layer is not None or self.contextual_dtype != "float32"):
            raise InputError("a layer and a contextual dtype belong to a transformer; name one with --contextual")
        if self.contextual is not None and not self.contextual.strip():
            raise InputError("contextual must name a Hugging Face model or its folder, and is empty")
        if self.contextual and self.tune_vectors:
            raise InputError("a contextual model stays frozen; leave out --tune-vectors")

    def epoch_limit(self, validated: bool) -> int:
        return self.epochs or (30 if validated else 8)


S = TypeVar("S", bound=Settings, default=Any)

PLAIN_VECTORS: dict[str, Any] = {"backoff": False, "rescale_vectors": False, "ending_weight": 0.0}
"""Vectors exactly as they are in their file, and zeros for an unknown word."""
