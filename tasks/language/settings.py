"""What decides a language model's result, and the presets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from treeprobe.graphs.errors import InputError, require_known
from treeprobe.graphs.syntax.controls import CONTROLS
from treeprobe.graphs.text.paragraphs import check_layout
from treeprobe.models.language.actions import ANY_LABEL
from treeprobe.models.language.lstm import WordLSTM
from treeprobe.models.language.rnng import RNNG
from treeprobe.tasks.running.settings import CheckedSettings, given_choices, inherit, preset_values, within

ARCHITECTURES = ("lstm", "rnng")
OPTIMISERS = ("adam", "sgd")

Network = WordLSTM | RNNG


@dataclass(frozen=True, kw_only=True)
class Settings(CheckedSettings):
    """A training recipe. A stored run that lacks a field gets its default, so a new one must change nothing."""

    architecture: str = "lstm"
    vocabulary_size: Annotated[int, within(3, 2_000_000)] = 30_000
    embedding_size: Annotated[int, within(1, 8192)] = 128
    hidden_size: Annotated[int, within(1, 8192)] = 256
    layers: Annotated[int, within(1, 16)] = 1
    adaptive_softmax: bool = True
    stack_size: Annotated[int, within(2, 20_000)] = 300
    """The most entries on an RNNG's stack. A tree that needs more is skipped, for an LSTM too."""
    control: str = "none"
    """The shape of the trees that an RNNG is given in place of the real ones."""

    tokenised: bool = False
    """The text has a sentence a line, with spaces between its words."""
    layout: str = "paragraphs"
    """Raw text has a paragraph a line, or is "wrapped" with blank lines between paragraphs. "auto" judges each file."""
    hold_out: Annotated[int, within(0)] = 100
    """Without validation text, one passage in this many is kept out of training; 0 for none."""
    shuffle: bool = True
    """Put the sentences in a new order each epoch, and let a window that opens a sentence start from a blank state."""

    seed: Annotated[int, within(0, 2**32 - 1)] = 0
    dropout: Annotated[float, within(0, 0.99)] = 0.1
    batch_size: Annotated[int, within(1, 65_536)] = 64
    """Rows in a batch, over all processes together."""
    steps: Annotated[int, within(1, 4096)] = 35
    """Words in a row, and so the reach of back-propagation. An RNNG's batch has as many words, in whole sentences."""
    epochs: Annotated[int, within(1)] = 1
    max_tokens: Annotated[int | None, within(1)] = None
    optimiser: str = "adam"
    """adam warms up and then falls in a line to zero. sgd divides its rate by 4 after an epoch without a new best
    validation loss, and keeps the best epoch."""
    learning_rate: Annotated[float, within(1e-12, 1000)] = 0.005
    clip: Annotated[float, within(1e-12)] = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hold_out == 1:
            raise InputError("holding out one passage in 1 leaves nothing to train on; choose 0, or at least 2")
        check_layout(self.layout, self.tokenised)
        require_known("optimiser", self.optimiser, OPTIMISERS)
        require_known("architecture", self.architecture, ARCHITECTURES)
        require_known("control", self.control, CONTROLS)
        if self.control != "none" and self.architecture == "lstm":
            raise InputError("an LSTM reads no trees, so it has no control; pass --architecture rnng")

    def new_model(self, words: int, end: int = 0, labels: Sequence[str] = (ANY_LABEL,)) -> Network:
        """An RNNG also needs the number of ``<eos>``, and its phrases' labels."""
        sizes = self.embedding_size, self.hidden_size, self.layers
        if self.architecture == "rnng":
            return RNNG(words, end, labels, *sizes, self.stack_size, self.dropout, self.adaptive_softmax)
        return WordLSTM(words, *sizes, self.dropout, self.adaptive_softmax)


PRESETS: dict[str, dict[str, Any]] = {
    "small": {},
    "gulordava": {
        "vocabulary_size": 50_001, "embedding_size": 650, "hidden_size": 650, "layers": 2, "adaptive_softmax": False,
        "shuffle": False, "dropout": 0.2, "batch_size": 128, "steps": 35, "epochs": 40, "optimiser": "sgd",
        "learning_rate": 20.0, "clip": 0.25,
    },
}  # fmt: skip

INHERITED = (
    "architecture", "vocabulary_size", "embedding_size", "hidden_size", "layers", "adaptive_softmax", "stack_size",
    "control",
)  # fmt: skip
"""What is part of a model, and so cannot change when its training is continued."""


def choose_settings(preset: str | None = None, base: Settings | None = None, **choices: Any) -> Settings:
    """The defaults, then a preset, then the shape of the model ``base``, then ``choices``. None is no choice."""
    values, choices = preset_values(PRESETS, preset), given_choices(Settings, choices)
    return Settings(**{**values, **inherit(base, INHERITED, choices), **choices})
