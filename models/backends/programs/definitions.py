"""The buffers that a trace needs: those of its products, its sums and maxima, and its nodes' fields."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Literal

from treeprobe.models.backends.programs.steps import Block, Limit, Loop, Product, Step, Write
from treeprobe.models.backends.programs.values import ZERO, Buffer, Place, Value, depends_on_labels_alone, number, read

Pieces = Sequence[tuple[Value, int]]
"""Values side by side, each with the number of columns that it fills."""


class NotCovered(Exception):  # no error of the user's
    """Something in a cell that cannot be compiled. The message continues a sentence whose subject is that thing."""


class Definitions:
    def __init__(self, downward: bool):
        self.downward = downward
        self.stage = Place.INPUT
        """The stage that is being traced."""
        self.steps: dict[Buffer, list[Step]] = {}
        self.limits: dict[Limit, None] = {}
        self._known: dict[Hashable, Value] = {}

    def _place(self, values: Iterable[Value]) -> Place:
        """Where something that is computed from these values takes the fewest rows."""
        places = {place for value in values for place in value.places} - {Place.WEIGHT}
        if self.downward or not places & {Place.STATE, Place.EDGE}:
            return self.stage
        return Place.STATE if places == {Place.STATE} else Place.EDGE

    def _define(self, key: Hashable, place: Place, width: int, steps: Callable[[Value], list[Step]]) -> Value:
        if (key, place) not in self._known:
            whole = self._known[key, place] = read(Buffer(place, width), sent=place == Place.STATE)
            self.steps[whole.memory] = steps(whole)
        return self._known[key, place]

    def _in_memory(self, value: Value, width: int, place: Place) -> Value:
        if value.op == "read" and value.width == width and value.memory.place == place:
            return value
        return self._define((value, width), place, width, lambda whole: [Loop(place, (Write(whole, value, width),))])

    def product(self, terms: Sequence[tuple[Value, Block]]) -> Value:
        """The sum of each value times its block."""
        if not (terms := [(value, block) for value, block in terms if value is not ZERO]):
            return ZERO
        place = self._place(value for value, _ in terms)
        stored = tuple((self._in_memory(value, block.depth, place), block) for value, block in terms)
        columns = terms[0][1].columns
        return self._define(stored, place, columns, lambda whole: [Product(place, whole, *term) for term in stored])

    def across(self, mode: Literal["add", "max"], pieces: Pieces) -> Value:
        """The sum or maximum of all the columns."""
        if all(value.op == "number" for value, _ in pieces):
            total = sum(value.number * width for value, width in pieces)
            return number(total if mode == "add" else max(value.number for value, _ in pieces))
        place = self._place(value for value, _ in pieces)

        def steps(whole: Value) -> list[Step]:
            return [Loop(place, tuple(Write(whole, value, width, mode) for value, width in pieces))]

        return self._define((mode, *pieces), place, 1, steps)

    def over_children(self, mode: Literal["add", "max"], value: Value) -> Value:
        def steps(whole: Value) -> list[Step]:
            return [Loop(Place.EDGE, (Write(whole, value, value.width, mode),))]

        return ZERO if value is ZERO else self._define(("children", mode, value), Place.INNER, value.width, steps)

    def set_field(self, field: Buffer, pieces: Pieces) -> None:
        """Say what the current stage's nodes have in a ``STATE`` buffer."""
        writes, offset = [], 0
        for value, width in pieces:
            writes.append(Write(read(field, offset, width), value, width))
            offset += width
        # Put last, after the buffers that it is computed from.
        self.steps[field] = [*self.steps.pop(field, ()), Loop(self.stage, tuple(writes))]

    def limit(self, position: Value, bound: int, distinct: bool = False) -> None:
        if not depends_on_labels_alone(position):
            raise NotCovered("has an index that comes from more than the edge's slot and relation")
        self.limits[Limit(position, bound, distinct)] = None
