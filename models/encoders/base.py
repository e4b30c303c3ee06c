"""The contract that every encoder keeps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from torch import Tensor, nn

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Indices
from treeprobe.models.batch import Batch
from treeprobe.models.devices import send


@dataclass(frozen=True)
class EncoderConfig:
    """All that an encoder is built from."""

    input_size: int
    hidden_size: int = 100
    backend: str | None = None
    label_count: int = 1
    """Node and edge label ids are below this. Id 0 is no label, or one unseen in training."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The encoder's own settings, as JSON values."""


class Encoder(nn.Module):
    """Turns a batch into one vector a sentence.

    A sentence's vector must not depend on the other sentences of its batch.
    """

    graphs: ClassVar[tuple[str, ...]] = ()
    """The kinds of graph that its batches must hold."""

    labelled: ClassVar[bool] = False
    """Whether those graphs should carry phrase labels and relation names."""

    defaults: ClassVar[Mapping[str, Any]] = {}
    """Its options, each with its default: a JSON value, whose type any other must share."""

    stack_options: ClassVar[Mapping[str, Any]] = {}
    """A built-in encoder's options for depth and dropout. They are not among ``defaults``, which subclasses inherit."""

    focus_optional: ClassVar[bool] = False
    """Set this if the encoder uses ``batch.focus`` and knows what to do where it is -1, for no focus word."""

    def __init__(self, config: EncoderConfig):
        super().__init__()
        self.config = config
        self.output_size = config.hidden_size

    def option(self, name: str) -> Any:
        """The value that the user gave for one of the encoder's options, or else the one in ``defaults``."""
        if name not in self.config.options and name not in self.defaults:
            raise InputError(f"{type(self).__name__} reads the option {name}; give it a value in its `defaults`")
        return {**self.defaults, **self.config.options}[name]

    def forward(self, batch: Batch) -> Tensor:
        """[sentences, output_size]."""
        raise NotImplementedError

    def node_states(self, batch: Batch) -> Tensor:
        """[nodes, width]: a state for each node of the first of ``graphs``, or each word if there is none."""
        raise NotImplementedError


def counted(encoder: Encoder, option: str) -> int:
    """An option that counts layers, heads or the like."""
    return checked_count(option, encoder.option(option))


def checked_count(option: str, value: int) -> int:
    if not 1 <= value <= 1024:
        raise InputError(f"the option {option} must be from 1 to 1,024, not {value}")
    return int(value)


def checked_rate(option: str, value: float) -> float:
    if not 0 <= value < 1:
        raise InputError(f"the option {option} must be at least 0 and under 1, not {value}")
    return value


def lookup(table: Tensor, rows: Indices | Tensor) -> Tensor:
    """These rows of a table, with zeros for -1. On a GPU too, their gradients are summed in a fixed order."""
    if isinstance(rows, Tensor):  # a layout's, on the device
        from treeprobe.models.backends.triton.rows import pick

        return pick(table, rows)
    if (rows < 0).any():
        table, rows = nn.functional.pad(table, (0, 0, 1, 0)), rows + 1
    (places,) = send(table.device, rows)
    return table[places] if table.is_cuda else table.index_select(0, places)
