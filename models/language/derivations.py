"""A batch of known trees as the two forests that an RNNG sweeps, so that training has no loop over actions.

A *symbol* is an action as one number: a word's own for generating it, and the number of words plus the action's,
less one, for the others. Each sentence's symbols end with ``<eos>``.
"""

from dataclasses import dataclass

import numba
import numpy as np

from treeprobe.graphs.forest import Forest, Indices
from treeprobe.models.internals import cache_on_disk

_NONE = -1


@dataclass(frozen=True)
class Derivations:
    """``stacks``, ``size`` and ``opens`` have an entry for each symbol: the stack on which it is predicted."""

    symbols: Indices
    phrases: Forest
    """Binary trees. A leaf is a word. Any other node has a phrase's latest child on its right, and on its left the
    node for the children before that one, if there are any."""
    phrase_inputs: Indices
    """For each node of ``phrases``, the place of its word's symbol, or of the symbol that opened its phrase."""
    stacks: Forest
    """Each node is an entry of a stack, and its parent is the entry beneath it. A root is the empty stack."""
    reduced: Indices
    """The node of ``phrases`` that each REDUCE finishes."""
    size: Indices
    opens: Indices


def _derive(symbols: Indices, words: int, end: int) -> tuple[Indices, Indices, Indices]:
    count = len(symbols)
    stacks, phrases = np.zeros((5, count), np.int64), np.zeros((5, 2 * count), np.int64)
    beneath, stack_height, sentence, size, opens = stacks[0], stacks[1], stacks[2], stacks[3], stacks[4]
    parent, slot, height, owner, source = phrases[0], phrases[1], phrases[2], phrases[3], phrases[4]
    reduced = np.empty(count, np.int64)
    # For each open phrase: the place of the symbol that opened it, and the node of its children so far.
    opened, so_far = np.empty(count, np.int64), np.empty(count, np.int64)
    beneath[:], parent[:] = _NONE, _NONE
    nodes = reductions = inside = 0
    for place in range(count - 1):
        symbol, top = symbols[place], place + 1
        sentence[top] = sentence[place] + (symbol == end)
        if symbol == end:
            continue
        child = _NONE
        beneath[top] = place
        if symbol > words:
            opened[inside], so_far[inside] = place, _NONE
            inside += 1
        elif symbol == words:
            inside -= 1
            beneath[top], child = opened[inside], so_far[inside]
            reduced[reductions] = child
            reductions += 1
        else:
            child, source[nodes], owner[nodes] = nodes, place, sentence[place]
            nodes += 1
        size[top], opens[top] = size[beneath[top]] + 1, inside
        if child != _NONE and inside:
            parent[child], slot[child], height[nodes] = nodes, 1, height[child] + 1
            left = so_far[inside - 1]
            if left != _NONE:
                parent[left], height[nodes] = nodes, max(height[nodes], height[left] + 1)
            so_far[inside - 1], source[nodes], owner[nodes] = nodes, opened[inside - 1], sentence[place]
            nodes += 1
    for node in range(count - 1, -1, -1):
        if beneath[node] != _NONE:
            stack_height[beneath[node]] = max(stack_height[beneath[node]], stack_height[node] + 1)
    return stacks, phrases[:, :nodes].copy(), reduced[:reductions]


_compiled = numba.njit(boundscheck=True)(_derive)
cache_on_disk(_compiled, "")  # it calls nothing in another file, and Numba notices a change to this one


def derive(symbols: Indices, words: int, end: int) -> Derivations:
    """The forests of whole sentences' symbols, laid end to end. There are ``words`` words, and ``end`` is ``<eos>``."""
    (beneath, stack_height, sentence, size, opens), (*phrases, inputs), reduced = _compiled(symbols, words, end)
    stacks = Forest(beneath, None, stack_height, sentence)
    return Derivations(symbols, Forest(*phrases), inputs, stacks, reduced, size, opens)
