"""Batches that are put together on the device, in fixed shapes, from nothing but their sentences' numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from numpy.typing import NDArray
from torch import Tensor

from treeprobe.graphs.forest import Indices
from treeprobe.models.batch import Batcher
from treeprobe.models.device_forest import DeviceForest
from treeprobe.models.encoders.layouts import Layout, LayoutEncoder
from treeprobe.models.resident.packing import WORDS, Table, pack_layouts
from treeprobe.models.resident.storing import Store

Capacity = tuple[int, ...]
"""The room in a batch: for its words, and then for each layout's leaves and its other nodes."""

_GROWTH = 1.5
"""From one capacity to the next."""


@dataclass(frozen=True)
class ResidentBatch:
    words: Tensor
    """[columns, capacity]: each word's row of the vocabulary, then the caller's columns. Padding is -1."""
    layouts: dict[str, Layout]
    """Their rows name these words, so the vectors have a row for each."""


@triton.jit(do_not_specialize=["own", "sentences", "capacity"])
def _lay_end_to_end(
    values: tl.tensor, first: tl.tensor, sizes: tl.tensor, offsets: tl.tensor, counted_in: tl.tensor, out: tl.tensor,
    own: tl.int32, sentences: tl.int32, capacity: tl.int64, COLUMNS: tl.constexpr, ACROSS: tl.constexpr,
) -> None:  # fmt: skip
    """Each program copies one sentence's rows of the table ``own``, and makes its references count from the batch."""
    sentence, column = tl.program_id(0), tl.arange(0, ACROSS)[:, None]
    entry = own * sentences + sentence
    source, size, target = tl.load(first + entry), tl.load(sizes + entry), tl.load(offsets + entry)
    table = tl.load(counted_in + column, column < COLUMNS, -1)
    shift, done = tl.load(offsets + table * sentences + sentence, table >= 0, 0), 0
    while done < size:
        row = done + tl.arange(0, 64)[None, :]
        inside = (row < size) & (column < COLUMNS)
        value = tl.load(values + (source + row) * COLUMNS + column, inside, -1).to(tl.int32)
        tl.store(out + column * capacity + target + row, tl.where(value < 0, value, value + shift), inside)
        done += 64


class ResidentCorpus:
    """A corpus on the device, packed for one encoder. ``columns`` has any more numbers to keep for each word."""

    def __init__(self, encoder: LayoutEncoder, batcher: Batcher, *columns: NDArray[Any]):
        corpus, self.device = batcher.corpus, batcher.embedding.device
        rows = batcher.type_rows.astype(np.int32)[corpus.tokens]
        words = Table(np.stack([rows, *columns], 1), np.diff(corpus.offsets), (None,) * (1 + len(columns)))
        self._layouts = pack_layouts(encoder, batcher)
        tables, names, packed = [words, *self._layouts.values()], [WORDS, *self._layouts], self._layouts.values()
        self._store = Store(tables, self.device)
        self._sizes = self._send([table.sizes for table in tables])
        self._roots = self._send([np.zeros_like(words.sizes), *(layout.roots for layout in packed)])
        self._counted_in = [
            self._send([-1 if name is None else names.index(name) for name in table.counted_in]) for table in tables
        ]
        kinds = (count for layout in packed for count in (layout.leaves, layout.sizes - layout.leaves))
        self._needs = np.stack([words.sizes, *kinds], 1)
        self._mean, self._spread, self._most = self._needs.mean(0), self._needs.std(0), self._needs.max(0)

    def _send(self, values: Any) -> Tensor:
        return torch.from_numpy(np.asarray(values, np.int64)).to(self.device)

    def capacities(self, order: Indices, batch_size: int) -> list[Capacity]:
        """Each batch's. Nearly all share the smallest, and a very long sentence enlarges only its own batch's."""
        usual = 64 * (1 + (batch_size * self._mean + 3 * batch_size**0.5 * self._spread) // 64)
        needs = np.add.reduceat(self._needs[order], np.arange(0, len(order), batch_size))
        steps = np.ceil(np.log((needs / usual).max(1).clip(1)) / np.log(_GROWTH))
        room = np.minimum(np.ceil(usual * _GROWTH ** steps[:, None]), batch_size * self._most)
        return list(map(tuple, (-(-room.clip(1) // 16) * 16).astype(np.int64).tolist()))

    def batches(self, order: Indices, batch_size: int) -> Iterator[tuple[Tensor, Capacity]]:
        """The arguments of ``batch`` for each batch in turn. Use each before asking for the next."""
        numbers, capacities = self._send(order), self.capacities(order, batch_size)
        for piece in self._store.pieces(order, batch_size):
            for start in range(piece.start, piece.stop, batch_size):
                yield numbers[start : start + batch_size], capacities[start // batch_size]

    def batch(self, chosen: Tensor, capacity: Capacity) -> ResidentBatch:
        first, sizes = self._store.first.index_select(1, chosen), self._sizes.index_select(1, chosen)
        offsets = sizes.cumsum(1) - sizes
        roots = (self._roots.index_select(1, chosen) + offsets).int()

        def laid_out(table: int, room: int) -> Tensor:
            values, width = self._store.values[table], len(self._counted_in[table])
            out = torch.full((width, room), -1, dtype=torch.int32, device=self.device)
            with torch.cuda.device_of(out):
                _lay_end_to_end[(len(chosen),)](
                    values, first, sizes, offsets, self._counted_in[table], out, table, len(chosen), room,
                    COLUMNS=width, ACROSS=triton.next_power_of_2(width),
                )  # fmt: skip
            return out

        layouts = {}
        for table, (name, packed) in enumerate(self._layouts.items(), 1):
            leaves, others = capacity[2 * table - 1 : 2 * table + 1]
            columns = laid_out(table, leaves + others)
            height, child, sibling, slot = columns[:4]
            facts = leaves, packed.levels, packed.chains, packed.binary, packed.likeness
            relation = None if packed.likeness.relation is None else columns[4]
            rows = columns[4 + (relation is not None) : len(columns) - packed.marked].T.reshape(-1, *packed.row_shape)
            forest = DeviceForest(height, child, sibling, slot, roots[table], *facts, relation)
            layouts[name] = Layout(forest, rows, columns[-1].masked_fill(height < 0, 0) if packed.marked else None)
        return ResidentBatch(laid_out(0, capacity[0]), layouts)
