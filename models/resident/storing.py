"""A corpus's tables in the device's memory: whole if they fit, and otherwise a large piece at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.forest import Indices, starts
from treeprobe.models.resident.packing import Table


def room_for_corpus(device: torch.device) -> int:
    """The bytes that a corpus may take. As many again hold the next piece, and the step needs the rest."""
    return torch.cuda.get_device_properties(device).total_memory // 8 if device.type == "cuda" else 2**32


class Store:
    """Its tensors never move, since a CUDA graph holds their addresses."""

    def __init__(self, tables: Sequence[Table], device: torch.device):
        self._tables, self._device = tables, device
        # Streams come from a small pool, but one of this priority is never the one that a graph is recorded on.
        self._stream = torch.cuda.Stream(device, priority=-1) if device.type == "cuda" else None
        self._sizes = np.stack([table.sizes for table in tables])
        share = min(1.0, room_for_corpus(device) / sum(table.values.nbytes for table in tables))
        self._whole = share == 1
        self._rows = np.array([int(share * len(table.values)) for table in tables])
        self.first = torch.from_numpy(self._sizes.cumsum(1) - self._sizes).to(device)
        """[tables, sentences]: where each sentence's rows begin, for the sentences that are present."""
        self.values = [
            torch.from_numpy(table.values[:rows]).to(device, copy=True) for table, rows in zip(tables, self._rows)
        ]

    def pieces(self, order: Indices, batch_size: int) -> Iterator[slice]:
        """Cut an order between batches. While a part is used its sentences are present, and the next are copied."""
        if self._whole:
            yield slice(0, len(order))
            return
        parts = list(self._cut(order, batch_size))
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(self._fetch, order[parts[0]])
            for part, following in zip(parts, [*parts[1:], None]):
                self._install(*coming.result())
                if following is not None:
                    coming = pool.submit(self._fetch, order[following])
                yield part

    def _cut(self, order: Indices, batch_size: int) -> Iterator[slice]:
        batches = np.add.reduceat(self._sizes[:, order], np.arange(0, len(order), batch_size), axis=1)
        ends, done = [starts(sizes) for sizes in batches], 0
        while done < batches.shape[1]:
            stop = min(int(np.searchsorted(end, end[done] + rows, "right")) - 1 for end, rows in zip(ends, self._rows))
            if stop == done:
                raise MemoryError("one batch is larger than the share of the GPU's memory that is kept for the corpus")
            yield slice(done * batch_size, min(stop * batch_size, len(order)))
            done = stop

    def _fetch(self, order: Indices) -> list[Tensor]:
        sentences = np.unique(order)
        sizes = self._sizes[:, sentences]
        arrays = sentences, sizes.cumsum(1) - sizes, *(table.of(sentences) for table in self._tables)
        with nullcontext() if self._stream is None else torch.cuda.stream(self._stream):
            return [torch.from_numpy(array).to(self._device, non_blocking=True) for array in arrays]

    def _install(self, sentences: Tensor, first: Tensor, *values: Tensor) -> None:
        self._wait()  # until the piece has arrived
        self.first.index_copy_(1, sentences, first)
        for buffer, piece in zip(self.values, values):
            buffer[: len(piece)].copy_(piece)
        self._wait()  # before the other stream uses that memory again

    def _wait(self) -> None:
        if self._stream is not None:
            torch.cuda.synchronize(self._device)
