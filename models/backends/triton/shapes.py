"""The tile shapes that are worth trying for a sweep."""

from bisect import bisect_left
from typing import NamedTuple


class Problem(NamedTuple):
    """What a sweep is compiled and tuned for."""

    size: int
    slots: int
    precision: str
    breadth: int
    """From ``breadth_of``."""


class Shape(NamedTuple):
    BM: int
    BN: int
    BK: int
    SPLIT: int
    num_warps: int
    num_stages: int


_UNITS = (0, 8_000, 100_000)
"""A breadth begins above this many trees times hidden units."""


def breadth_of(trees: int, size: int) -> int:
    """0 if most frontiers leave multiprocessors idle, 2 if most keep them all busy for long, and else 1."""
    return bisect_left(_UNITS, trees * size) - 1


def fewest_trees(problem: Problem) -> int:
    return _UNITS[problem.breadth] // problem.size + 1


# For each breadth.
_UP = (
    (Shape(16, 8, 64, 4, 4, 2),),
    (Shape(16, 8, 64, 4, 4, 2),),
    (Shape(64, 16, 32, 1, 4, 2), Shape(128, 16, 32, 1, 8, 2)),
)
_DOWN = (
    (Shape(16, 8, 64, 8, 8, 3),),
    (
        Shape(16, 8, 32, 4, 4, 3),
        Shape(16, 16, 32, 4, 4, 3),
    ),
    (Shape(64, 16, 64, 1, 4, 3),),
)

LAST_RESORT = Shape(16, 16, 16, 1, 2, 1)
"""For a GPU that has too little shared memory for any other."""


def whole_rows(size: int) -> Shape:
    """For a generated sweep, whose tiles take all of a row's columns in turn. No load is made ahead of its place."""
    across = min(128, max(32, 1 << (size - 1).bit_length()))
    return Shape(16, across, 64, 1, max(4, across // 16), 1)


def candidates(problem: Problem, upwards: bool, capability: int) -> tuple[Shape, ...]:
    """The likeliest comes first. All have its ``BK`` and ``SPLIT``, which decide the order of the sums."""
    depth = problem.size * (max(1, problem.slots) if upwards else 4 + (problem.slots == 2))
    covering = 1 << (depth - 1).bit_length()
    shapes = (_UP if upwards else _DOWN)[problem.breadth]
    if upwards and problem.breadth == 2 and capability < 90:
        covering = 16  # before Hopper a product's operands take registers, and deeper steps would spill
    return tuple(shape._replace(BK=max(16, min(shape.BK, covering // shape.SPLIT))) for shape in shapes)
