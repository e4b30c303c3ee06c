"""Matrix products, and indexing by an edge's slot or relation, on symbols."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.forest import Indices
from treeprobe.models.backends.programs.definitions import NotCovered
from treeprobe.models.backends.programs.steps import Block
from treeprobe.models.backends.programs.symbols import Symbol, Table, keys
from treeprobe.models.backends.programs.values import Place, Value, lookup, read

MOST_CHOICES = 8
"""A choice computes every alternative, so that a longer one is better left to torch."""

_MOST_TERMS = 1 << 21
"""A product of two computed tensors is traced as an element-wise product with this many elements at most."""


def _is_weight(value: Value) -> bool:
    return value.op == "read" and value.memory.place == Place.WEIGHT


def _block(table: Table, ids: Indices) -> Block | None:
    """The block of one weight that a matrix of ids is, if it is one."""
    (depth, columns), corner = ids.shape, int(ids[0, 0])
    down, across = int(ids[1, 0]) - corner if depth > 1 else 1, int(ids[0, 1]) - corner if columns > 1 else 1
    first, last = table.at(corner), table.at(int(ids[-1, -1]))
    if not _is_weight(first) or first.buffer is not last.buffer or min(down, across) != 1:
        return None
    is_regular = (ids == corner + down * np.arange(depth)[:, None] + across * np.arange(columns)).all()
    return Block(first.memory, first.offset, down, across, depth, columns) if is_regular else None


def _times_weights(rows: Symbol, weights: Indices) -> Symbol:
    table = rows.table
    # Weights that the cell joined side by side are multiplied one by one.
    seams = table.seams(weights[0])

    def multiply(row: Indices) -> Indices:
        pieces, results = table.pieces(row), []
        for part in np.split(weights, seams, 1):
            terms = []
            for (value, _), ids in zip(
                pieces, np.split(part, np.cumsum([width for _, width in pieces[:-1]], dtype=int))
            ):
                if not (block := _block(table, ids)):
                    raise NotCovered("multiplies by a matrix that is computed, not a parameter or a slice of one")
                terms.append((value, block))
            results.append(table.keys_of(table.definitions.product(terms), part.shape[1]))
        return np.concatenate(results)

    return table.by_row(multiply, rows.array)


def _shared_matrix(symbol: Symbol) -> Indices | None:
    """The one matrix that all of a stack of matrices are, if it is the same for every node."""
    first = symbol.array[(0,) * (len(symbol.shape) - 2)]
    is_shared = symbol.table.at(int(first[0, 0])).places == {Place.WEIGHT} and (symbol.array == keys(first)).all()
    return first if is_shared else None


def _times_chosen(rows: Symbol, matrices: Symbol) -> Symbol | None:
    """A product with matrices that were looked up by label, as a choice among the products with each."""
    table, found = rows.table, keys(matrices.array)
    first = found[(0,) * (found.ndim - 2)]
    chosen = table.at(int(first.min()))
    if chosen.op != "lookup" or first.shape[1] == 1 or (found != first).any() or np.ptp(first) >= chosen.stride:
        return None
    if chosen.count > MOST_CHOICES:
        raise NotCovered(f"chooses among more than {MOST_CHOICES} matrices")
    corners = matrices.array[..., :1, :1]
    position = table.symbol(corners - keys(corners) + table.keys_of(chosen.args[0])[0])
    start = table.keys_of(read(chosen.memory), 1)[0] + chosen.offset + first - first.min()
    return _choose(position, chosen.count, lambda place: _times_weights(rows, start + place * chosen.stride))


def _swapped(symbol: Symbol) -> Symbol:
    return symbol.moved(lambda ids: ids.transpose(-1, -2))


def matmul(left: Symbol, right: Symbol) -> Symbol:
    if len(right.shape) == 1:
        return _contracted(left, right)
    if len(left.shape) == 1:
        return matmul(_swapped(right), left)
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    for rows, matrices, finish in ((left, right, lambda same: same), (_swapped(right), _swapped(left), _swapped)):
        rows = rows.moved(lambda ids: ids.expand(*batch, -1, -1))
        if (weights := _shared_matrix(matrices)) is not None:
            return finish(_times_weights(rows, weights))
        if product := _times_chosen(rows, matrices):
            return finish(product)
    return _contracted(
        left.moved(lambda ids: ids[..., None, :]), _swapped(right).moved(lambda ids: ids[..., None, :, :])
    )


def _contracted(left: Symbol, right: Symbol) -> Symbol:
    if np.prod(np.broadcast_shapes(left.shape, right.shape)) > _MOST_TERMS:
        raise NotCovered("multiplies two large matrices that are both computed")
    return (left * right).reduced("add", [-1]).moved(lambda ids: ids.squeeze(-1))


def einsum(equation: str, left: Symbol, right: Symbol) -> Symbol:
    inputs, arrow, kept = equation.replace(" ", "").partition("->")
    first, second = inputs.split(",")
    summed = set(first + second) - set(kept)
    if not arrow or "." in equation or len(summed) != 1 or not summed <= set(first) & set(second):
        raise NotCovered('is covered only with "->", no "...", and one index summed over both operands')
    (inner,) = summed
    shared = "".join(index for index in kept if index in first and index in second)
    rows, columns = ("".join(index for index in kept if index not in other) for other in (second, first))
    sizes = dict(zip(first + second, left.shape + right.shape, strict=True))
    outer = [sizes[index] for index in shared]
    left = left.moved(
        lambda ids: torch.einsum(f"{first}->{shared}{rows}{inner}", ids).reshape(*outer, -1, sizes[inner])
    )
    right = right.moved(
        lambda ids: torch.einsum(f"{second}->{shared}{inner}{columns}", ids).reshape(*outer, sizes[inner], -1)
    )
    order = shared + rows + columns
    return matmul(left, right).moved(
        lambda ids: torch.einsum(f"{order}->{kept}", ids.reshape([sizes[index] for index in order]))
    )


def _limit(position: Symbol, bound: int, distinct: bool = False) -> None:
    for key in np.unique(keys(position.array)).tolist():
        position.table.definitions.limit(position.table.at(key), bound, distinct)


def _choose(position: Symbol, count: int, alternative: Callable[[int], Symbol]) -> Symbol:
    """The alternative at each position. The positions' axes are the result's first."""
    if count > MOST_CHOICES:
        raise NotCovered(f"chooses among more than {MOST_CHOICES} computed alternatives")
    _limit(position, count)
    result = alternative(0)
    position = position.moved(lambda ids: ids.reshape(*ids.shape, *[1] * (len(result.shape) - ids.dim())))
    for place in range(1, count):
        result = position.equals(place).where(alternative(place), result)
    return result


def choose(position: Symbol, count: int, pick: Callable[[Tensor], Tensor]) -> Symbol:
    """Index by labels, where ``pick`` gives the ids that a tensor of equal indices would select."""
    return _choose(position, count, lambda place: Symbol(position.table, pick(torch.full_like(position.ids, place))))


def rows_of(source: Symbol, position: Symbol) -> Symbol:
    """``source[position]``."""
    table, count = source.table, source.shape[0]
    block = _block(table, source.array.reshape(count, -1))
    if not block or block.across != 1:
        return choose(position, count, source.ids.__getitem__)
    _limit(position, count)

    def look_up(row: Indices) -> Indices:
        return table.keys_of(
            lookup(block.weight, table.at(int(row[0])), block.offset, block.columns, block.down, count)
        )

    found = table.by_row(look_up, position.array[..., None])
    return found.moved(lambda ids: ids.reshape(position.shape + source.shape[1:]))


def one_hot(position: Symbol, num_classes: int = -1) -> Symbol:
    if num_classes < 0:
        raise NotCovered("needs num_classes")
    _limit(position, num_classes)
    return position.moved(lambda ids: ids[..., None]).equals(position.table.numbers(torch.arange(num_classes)))


def scatter(base: Symbol, dim: int, index: Symbol, src: Symbol, adding: bool = False) -> Symbol:
    """Put each message into the place that its label names, such as its slot."""
    if base.shape[dim] > MOST_CHOICES or index.shape != src.shape:
        raise NotCovered(f"is covered only for up to {MOST_CHOICES} places, with an index of its source's shape")
    _limit(index, base.shape[dim], distinct=not adding)
    places = []
    for place, ids in enumerate(base.ids.split(1, dim)):
        is_here, before = index.equals(place), Symbol(base.table, ids)
        kept = before if adding else is_here.reduced("add", [dim]).where(0, before)
        places.append(kept + is_here.where(src, 0).reduced("add", [dim]))
    return Symbol(base.table, torch.cat([place.ids for place in places], dim))
