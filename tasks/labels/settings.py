"""The settings that a user's labels add to a classifier's, and the presets."""

from dataclasses import dataclass
from typing import Any

from treeprobe.graphs.errors import InputError
from treeprobe.tasks.classification import settings


@dataclass(frozen=True, kw_only=True)
class Settings(settings.Settings):
    """A training recipe. A column is also a key of JSON Lines, or the name of a CoNLL-U comment."""

    node_labels: bool = False
    """Learn from the label of every phrase and word of a labelled tree, and not only from the root's."""
    label_column: str = "label"
    text_column: str | None = None
    """The column of text or of bracketed trees. None takes tree, text or sentence, whichever is found first."""
    id_column: str | None = None
    """None takes id, if there is such a column."""
    focus_column: str | None = None
    """The column that gives the position, from 1, of the word in question. None takes focus, if there is one."""
    tokenised: bool = False
    """Split text into words at white space alone."""
    language: str = "en"
    """The parser's language."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.node_labels and (self.control != "none" or self.corruption):
            cause = "--control and --corruption replace the phrases whose labels --node-labels learns from"
            raise InputError(f"{cause}; leave out one or the other")


READING = ("label_column", "text_column", "id_column", "focus_column")
"""The settings that may differ from one file to the next."""

PRESETS: dict[str, dict[str, Any]] = {
    "sst": {
        "node_labels": True, "hidden_size": 150, "word_dropout": 0.25, "averaging": 0.998, "epochs": 8, "patience": 2,
    },
}  # fmt: skip
"""A study's jobs know a preset by its name alone, so a changed recipe needs a new name."""
