"""The ``torch`` back end: any cell's three functions over a forest's frontiers, on any device.

Nodes are numbered by frontier and, within one, by number of children, so that each call of ``reduce``
is one slice. A frontier posts its messages as soon as it has fired, sorted by the frontier that will
read them; so nothing of the whole forest's size is copied along the way, forwards or backwards.
"""

from collections import UserDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.forest import Forest, Indices, starts
from treeprobe.models.backends.base import Interpreter, is_built_in
from treeprobe.models.cells import Fields, TreeCell
from treeprobe.models.devices import send


class _Lazy(Mapping[str, Tensor]):
    """Fields that are selected only if the cell reads them."""

    def __init__(self, fields: Fields, select: Callable[[Tensor], Tensor]):
        self._fields, self._select = fields, select
        self._selected: Fields = {}

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._selected:
            self._selected[name] = self._select(self._fields[name])
        return self._selected[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


class _Copies(UserDict[str, Tensor]):
    """Fields that are copied when first read, so that a cell may change them in place."""

    def __init__(self, fields: Fields):
        self.data, self._copied = dict(fields), set[str]()

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._copied:
            self.data[name] = self.data[name].clone()
            self._copied.add(name)
        return self.data[name]


def _lent(cell: TreeCell, fields: Fields) -> Mapping[str, Tensor]:
    return fields if is_built_in(cell) else _Copies(fields)


def _message(cell: TreeCell, source: _Lazy, target: _Lazy, labels: Fields) -> Fields:
    return cell.message(SimpleNamespace(src=source, dst=target, data=_lent(cell, labels)))


def _reduce(cell: TreeCell, data: Fields, mailbox: Fields) -> Fields:
    return cell.reduce(SimpleNamespace(data=_lent(cell, data), mailbox=_lent(cell, mailbox)))


def _fire(cell: TreeCell, data: Fields) -> None:
    own = _lent(cell, data)
    results = cell.apply_node(SimpleNamespace(data=own))
    data.update(own.data if isinstance(own, _Copies) else (), **results)


def _take(fields: Fields, rows: Tensor) -> _Lazy:
    return _Lazy(fields, partial(torch.index_select, dim=0, index=rows))


def _split(fields: Mapping[str, Tensor], sizes: list[int]) -> list[Fields]:
    if len(sizes) == 1:
        return [dict(fields)]
    columns = {name: tensor.split(sizes) for name, tensor in fields.items()}
    return [{name: pieces[place] for name, pieces in columns.items()} for place in range(len(sizes))]


def _join(pieces: Sequence[Fields]) -> Fields:
    return pieces[0] if len(pieces) == 1 else {name: torch.cat([p[name] for p in pieces]) for name in pieces[0]}


def _runs(values: Indices) -> tuple[list[int], list[int]]:
    """The distinct values of a sorted array, and how often each occurs."""
    distinct, counts = np.unique(values, return_counts=True)
    return distinct.tolist(), counts.tolist()


def _edge_labels(forest: Forest, children: Indices) -> dict[str, Indices]:
    labels = {name: getattr(forest, name) for name in ("slot", "relation")}
    return {name: values[children] for name, values in labels.items() if values is not None}


class TorchBackend(Interpreter):
    name = "torch"

    def states(self, cell: TreeCell, forest: Forest, x: Tensor, downward: bool) -> Tensor:
        return self._downwards(cell, forest, x) if downward else self._upwards(cell, forest, x)

    def _downwards(self, cell: TreeCell, forest: Forest, x: Tensor) -> Tensor:
        depth, order = forest.depth, np.argsort(forest.depth, kind="stable")
        rank, sizes, labels = np.argsort(order), np.bincount(depth), _edge_labels(forest, order)
        parents = forest.parent[order]
        senders = rank[parents] - starts(sizes)[depth[parents]]
        to_order, to_rank, *edge_data = send(x.device, order, rank, senders, *labels.values())
        frontiers = _split(cell.prepare(x.index_select(0, to_order)), sizes.tolist())
        incoming = _split(dict(zip(["from", *labels], edge_data)), sizes.tolist())
        for level, (data, edge) in enumerate(zip(frontiers, incoming)):
            if level:
                source, target = _take(frontiers[level - 1], edge.pop("from")), _Lazy(data, torch.clone)
                messages = _message(cell, source, target, edge)
                mailbox = {name: tensor[:, None] for name, tensor in messages.items()}
                data.update(_reduce(cell, data, mailbox))
            _fire(cell, data)
        return torch.cat([data["h"] for data in frontiers]).index_select(0, to_rank)

    def _upwards(self, cell: TreeCell, forest: Forest, x: Tensor) -> Tensor:
        height = forest.height
        children, parents = forest.edges()
        degree = np.bincount(parents, minlength=len(forest))
        order = np.lexsort((degree, height))
        rank = np.argsort(order)
        sizes = np.bincount(height)
        first = np.cumsum(sizes) - sizes

        posted = np.lexsort((height[parents], height[children]))
        children, parents = children[posted], parents[posted]
        arrived = parents[np.argsort(height[parents], kind="stable")]
        sent, received = (np.bincount(height[ends], minlength=len(sizes)) for ends in (children, parents))
        sorting = np.argsort(rank[arrived], kind="stable") - np.repeat(np.cumsum(received) - received, received)
        labels = _edge_labels(forest, children)

        to_order, to_rank, senders, receivers, sortings, *edge_data = send(
            x.device, order, rank, rank[children] - first[height[children]], rank[parents], sorting, *labels.values()
        )
        prepared = cell.prepare(x.index_select(0, to_order))
        frontiers = _split(prepared, sizes.tolist())
        outgoing = _split({"from": senders, "to": receivers, **dict(zip(labels, edge_data))}, sent.tolist())
        destinations = np.split(height[parents], np.cumsum(sent)[:-1])
        degrees = np.split(degree[order], first[1:])
        inboxes: list[list[Fields]] = [[] for _ in sizes]

        for level, (data, sorted_mail) in enumerate(zip(frontiers, sortings.split(received.tolist()))):
            if level:
                widths, counts = _runs(degrees[level])
                mail = _split(_take(_join(inboxes[level]), sorted_mail), [w * n for w, n in zip(widths, counts)])
                reduced = []
                for width, own, box in zip(widths, _split(data, counts), mail):
                    mailbox = {name: tensor.unflatten(0, (-1, width)) for name, tensor in box.items()}
                    reduced.append(_reduce(cell, own, mailbox))
                data.update(_join(reduced))
            _fire(cell, data)
            if sent[level]:
                edge = outgoing[level]
                source, target = _take(data, edge.pop("from")), _take(prepared, edge.pop("to"))
                messages = _message(cell, source, target, edge)
                readers, counts = _runs(destinations[level])
                for reader, piece in zip(readers, _split(messages, counts)):
                    inboxes[reader].append(piece)
        return torch.cat([data["h"] for data in frontiers]).index_select(0, to_rank)


TORCH = TorchBackend()
