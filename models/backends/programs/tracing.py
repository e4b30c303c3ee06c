"""From a cell's four functions to its program."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks

from treeprobe.graphs.forest import Indices
from treeprobe.models.backends.programs.definitions import Definitions, NotCovered
from treeprobe.models.backends.programs.recording import CannotCompile, Recorder, cells_line
from treeprobe.models.backends.programs.scheduling import schedule
from treeprobe.models.backends.programs.steps import Program
from treeprobe.models.backends.programs.symbols import Table
from treeprobe.models.backends.programs.values import Buffer, Place, label, read
from treeprobe.models.cells import Fields, TreeCell

_SIZES = ((3, 2), (2, 31))
"""The numbers of nodes, and of children a node, at which a cell is traced. Its program must be the same at each.

They are far apart, so that a threshold on the number of children lies between them.
"""


class Call(NamedTuple):
    """All that a trace depends on, apart from the cell."""

    input_size: int
    labels: tuple[str, ...]
    """Which of "slot" and "relation" the edges have."""
    downward: bool
    device: torch.device


class _Field(NamedTuple):
    """What one node or edge has in a field."""

    row: Indices
    dtype: torch.dtype


def weights_of(cell: TreeCell) -> dict[str, Tensor]:
    return dict(cell.named_parameters()) | dict(cell.named_buffers())


def _beginning(name: str, function: Callable[..., Any]) -> str:
    code = getattr(function, "__code__", None)
    return f"{name} at {code.co_filename}:{code.co_firstlineno}" if code else name


class _Tracer:
    def __init__(self, cell: TreeCell, call: Call, side_effect: Callable[[], str | None], nodes: int, children: int):
        self.cell, self.call, self.side_effect, self.nodes = cell, call, side_effect, nodes
        self.definitions = Definitions(call.downward)
        self.table = Table(self.definitions, children)
        self.recorder = Recorder(self.table, weights_of(cell))

    def tensors(self, fields: dict[str, _Field], per_edge: bool = False, mailbox: bool = False) -> Fields:
        """An example of each field. It is the function's own to change in place, as on the other back ends."""
        found = {}
        for name, (row, dtype) in fields.items():
            symbol = self.table.spread(row, self.nodes, per_edge or mailbox)
            if mailbox:
                symbol = symbol.moved(lambda ids: ids.unflatten(0, (self.nodes, -1)))
            found[name] = self.recorder.bind(torch.zeros(symbol.shape, dtype=dtype, device=self.call.device), symbol)
        return found

    def run(self, name: str, argument: Any, per_edge: bool = False) -> dict[str, _Field]:
        function: Callable[[Any], Fields] = getattr(self.cell, name)
        try:
            with self.recorder:
                results = dict(function(argument))
        except Exception as error:
            line = cells_line(traceback.extract_tb(error.__traceback__))
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise self.recorder.refusal or CannotCompile(f"{line} fails on example nodes ({cause})") from None
        if self.recorder.refusal:
            raise self.recorder.refusal
        if effect := self.side_effect():
            raise CannotCompile(f"{_beginning(name, function)} {effect}, which compiled code would not do")
        if name == "apply_node":
            results = argument.data | results  # it may also write to nodes.data
        fields = {}
        for key, tensor in results.items():
            try:
                fields[key] = _Field(
                    self.table.shared_row(self.recorder.symbol(tensor), self.nodes, per_edge), tensor.dtype
                )
            except NotCovered as fault:
                raise CannotCompile(f"the field {key!r} from {_beginning(name, function)} {fault}") from None
        return fields

    def fire(self, fields: dict[str, _Field], sent: dict[str, Buffer]) -> dict[str, _Field]:
        """Run ``apply_node``, and store its fields in the buffers ``sent``, which the leaves create."""
        fired = self.run("apply_node", SimpleNamespace(data=self.tensors(fields)))
        for name, (row, _) in fired.items():
            if self.definitions.stage == Place.LEAF:
                sent[name] = Buffer(Place.STATE, row.size)
            if name in sent:
                if row.size != sent[name].width:
                    raise CannotCompile(f"the field {name!r} is not as wide for leaves as for other nodes")
                self.definitions.set_field(sent[name], self.table.pieces(row.ravel()))
        return fired

    def program(self) -> Program:
        table, x = self.table, Buffer(Place.INPUT, self.call.input_size)
        prepared = self.run("prepare", self.tensors({"x": _Field(table.keys_of(read(x)), torch.float32)})["x"])

        self.definitions.stage = Place.LEAF
        sent: dict[str, Buffer] = {}
        leaves = self.fire(prepared, sent)
        if "h" not in leaves or leaves["h"].row.ndim != 1 or leaves["h"].dtype != torch.float32:
            raise CannotCompile('its field "h" is not one float32 vector for each node')

        self.definitions.stage = Place.INNER
        senders = {
            name: _Field(table.keys_of(read(sent[name], sent=True)).reshape(row.shape), dtype)
            for name, (row, dtype) in leaves.items()
        }
        labels = {name: _Field(table.keys_of(label(name)).reshape(()), torch.int64) for name in self.call.labels}
        src, dst, data = (self.tensors(fields, per_edge=True) for fields in (senders, prepared, labels))
        messages = self.run("message", SimpleNamespace(src=src, dst=dst, data=data), per_edge=True)
        nodes = SimpleNamespace(data=self.tensors(prepared), mailbox=self.tensors(messages, mailbox=True))
        self.fire(prepared | self.run("reduce", nodes), sent)
        return schedule(self.definitions.steps, x, sent["h"], self.definitions.limits, self.call.downward)


@contextmanager
def apart_from_caller() -> Iterator[None]:
    """For a run on examples, with gradients. ``torch.utils.checkpoint`` must not count the tensors that it saves."""
    with torch.inference_mode(False), torch.enable_grad(), saved_tensors_hooks(Tensor.detach, lambda saved: saved):
        yield


def trace(cell: TreeCell, call: Call, side_effect: Callable[[], str | None] = lambda: None) -> Program:
    """The cell's program, or ``CannotCompile``. ``side_effect`` says if a function has done more than compute."""
    sizes = ((3, 1), (5, 1)) if call.downward else _SIZES
    with apart_from_caller():
        first, *others = (_Tracer(cell, call, side_effect, *size).program() for size in sizes)
    if any(other.listing != first.listing for other in others):
        raise CannotCompile(
            "its code differs from one example to the next, as when it counts the nodes or their children"
        )
    return first
