"""The options ``layers`` and ``dropout``, which the built-in LSTMs and Tree-LSTMs share."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, nn

from treeprobe.models.encoders.base import EncoderConfig, checked_count, checked_rate
from treeprobe.models.layers import TreeLayer

LayerKind = Callable[[int, int, str | None], TreeLayer]
"""Makes a layer from its input size, hidden size and back end."""

STACK_OPTIONS: Mapping[str, Any] = {"layers": 1, "dropout": 0.0}


class OwnOptions(dict[str, Any]):
    """The options of a user's encoder. One that subclasses or holds a built-in encoder may mean something else by
    ``layers`` and ``dropout``, so no stack reads them from here.
    """


def stack_option(config: EncoderConfig, name: str, default: Any) -> Any:
    return default if isinstance(config.options, OwnOptions) else config.options.get(name, default)


class Stack(nn.Module):
    """The layers above an encoder's first one, and its dropout. By default it has no weights and draws nothing.

    Each layer runs over the same trees, and a node's input is its state in the layer below.
    """

    def __init__(self, config: EncoderConfig, kind: LayerKind, input_size: int = 0):
        """``input_size`` is that of the upper layers, if they read more than one layer's states."""
        super().__init__()
        self.depth = checked_count("layers", stack_option(config, "layers", 1))
        self.rate = checked_rate("dropout", stack_option(config, "dropout", 0.0))
        sizes = input_size or config.hidden_size, config.hidden_size
        self.layers = nn.ModuleList(kind(*sizes, config.backend) for _ in range(self.depth - 1))
        self.dropout = nn.Dropout(self.rate)

    def drop(self, x: Tensor) -> Tensor:
        dropped: Tensor = self.dropout(x) if self.rate else x
        return dropped

    def run(
        self, first: nn.Module, forest: Any, x: Tensor, rows: Any = None, at: Any = None, downward: bool = False
    ) -> Tensor:
        """As ``first(forest, x, rows=rows, at=at)``, but through all the layers, with dropout after each."""
        layer, way = first, {"downward": True} if downward else {}  # a subclassed layer may not know that argument
        if self.depth > 1:
            for above in self.layers:
                x, rows, layer = self.drop(layer(forest, x, rows=rows, **way)), None, above
        return self.drop(layer(forest, x, rows=rows, at=at, **way))
