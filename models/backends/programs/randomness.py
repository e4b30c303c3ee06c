"""Noticing a cell that draws random numbers outside torch, where its trace would see them as constants."""

import pickle
import random
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np


def _accessors(generator: Any) -> tuple[Any, Any]:
    """The functions that get and set a generator's state."""
    if isinstance(generator, np.random.Generator):
        return partial(getattr, generator.bit_generator, "state"), partial(setattr, generator.bit_generator, "state")
    if hasattr(generator, "get_state"):
        return generator.get_state, generator.set_state
    return generator.getstate, generator.setstate


class Draws:
    """The states of these generators, and of Python's and NumPy's global ones."""

    def __init__(self, generators: Iterable[Any]):
        stateful = (each for each in (random, np.random, *generators) if not isinstance(each, random.SystemRandom))
        self._states = [(get, put, get()) for get, put in map(_accessors, stateful)]

    def are_none(self) -> bool:
        # A state may be a nest of tuples, dictionaries and arrays, which == cannot compare.
        return all(pickle.dumps(get()) == pickle.dumps(state) for get, _, state in self._states)

    def undo(self) -> None:
        for _, put, state in self._states:
            put(state)
