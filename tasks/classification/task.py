"""What a classification problem must supply to be trained, stored and scored."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Generic

from treeprobe.graphs.io.files import StrPath
from treeprobe.models.encoders import Encoder
from treeprobe.models.words.embedding import Vocabulary
from treeprobe.tasks.classification.examples import E
from treeprobe.tasks.classification.heads import Head
from treeprobe.tasks.classification.metrics import Classes, Flags, Scores, score
from treeprobe.tasks.classification.noise import Swaps
from treeprobe.tasks.classification.settings import S
from treeprobe.tasks.running.settings import Presets


class Task(ABC, Generic[S, E]):
    """A problem with settings of type ``S`` and examples of type ``E``."""

    name: str
    """Its command, which its runs record and its messages name."""
    classes: Sequence[str]
    settings: type[S]
    presets: Presets
    protocols: Mapping[str, str] = {}
    """What to call each preset that is meant for pretrained vectors and validation items."""

    @abstractmethod
    def examples(self, paths: Sequence[StrPath], encoder: type[Encoder], settings: S, training: bool = False) -> E:
        """Pool the files. For ``training``, add any examples that the settings ask to have made."""

    @abstractmethod
    def head(self, width: int) -> Head:
        """A new head, and with it the loss, for sentence vectors of this width."""

    def metrics(self, targets: Classes, predicted: Classes) -> Scores:
        return score(targets, predicted)

    def groups(self, examples: E) -> dict[str, dict[str, Flags]]:
        """The ways to break the scores down. Each names its groups, and flags the examples in each group."""
        return {}

    def swaps(self, examples: E, vocabulary: Vocabulary, settings: S) -> Swaps | None:
        """The words that training may replace without changing an example's class."""
        return None
