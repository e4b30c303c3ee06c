"""A tree as the actions that generate it from the top down, and the rules that those actions obey.

OPEN puts a labelled bracket on a stack, GENERATE puts a word there, and REDUCE replaces the innermost open bracket and
all above it by one finished phrase. Once the outermost phrase is finished, the only action is to generate ``<eos>``.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from treeprobe.graphs.sentence import Constituency

GENERATE, REDUCE, OPEN = 0, 1, 2
"""The actions' numbers. That of opening a phrase is ``OPEN`` plus its label's."""

ANY_LABEL = "X"
"""Label 0, for a phrase that has no label, or one that the model lacks."""


@dataclass(frozen=True, slots=True)
class Bracket:
    """OPEN with its label, or REDUCE if it has none."""

    label: str | None = None


Step = str | Bracket
"""An action, in which a word stands for generating it."""


def tree_steps(tree: Constituency, words: Sequence[str]) -> list[Step]:
    """The actions that generate a tree. A word that is alone in its tree gets a phrase."""
    close = Bracket()
    if not tree.labels:
        return [Bracket(ANY_LABEL), *words, close]
    children, steps = tree.children(), list[Step]()
    waiting: list[int | None] = [len(tree.parents) - 1]
    while waiting:
        if (node := waiting.pop()) is None:
            steps.append(close)
        elif node < len(words):
            steps.append(words[node])
        else:
            steps.append(Bracket(tree.label(node) or ANY_LABEL))
            waiting += [None, *reversed(children[node])]
    return steps


def steps_tree(steps: Iterable[Step]) -> tuple[Constituency, list[int]]:
    """The tree that actions generate, and the nodes of those phrases that they leave open, which it closes."""
    phrases: list[tuple[str, list[int]]] = []
    unfinished: list[tuple[str, list[int]]] = []
    words = 0

    def close() -> None:
        phrases.append(unfinished.pop())
        if unfinished:
            unfinished[-1][1].append(~(len(phrases) - 1))

    for step in steps:
        if isinstance(step, str):
            unfinished[-1][1].append(words)
            words += 1
        elif step.label is None:
            close()
        else:
            unfinished.append((step.label, []))
    finished = len(phrases)
    while unfinished:
        close()
    return Constituency.from_phrases(words, phrases), list(range(words + finished, words + len(phrases)))


def stack_needed(steps: Iterable[Step]) -> int:
    """The most entries that these actions have on the stack at once."""
    size, most, beneath = 0, 0, list[int]()
    for step in steps:
        if isinstance(step, Bracket) and step.label is None:
            size = beneath.pop()
        elif isinstance(step, Bracket):
            beneath.append(size)
        size += 1
        most = max(most, size)
    return most


def is_finished(size: Tensor, opens: Tensor) -> Tensor:
    """Whether each stack holds a whole tree. ``size`` counts its entries, and ``opens`` its open brackets."""
    return (size > 0) & (opens == 0)


def allowed_actions(size: Tensor, opens: Tensor, just_opened: Tensor, limit: int) -> Tensor:
    """[stacks, 3]: whether each stack allows GENERATE, REDUCE and OPEN. Training and search both use this.

    No phrase is empty, and no stack has over ``limit`` entries. OPEN leaves room for a word, so an action is always
    allowed, and every way of going on ends in a tree.
    """
    inside, finished = opens > 0, is_finished(size, opens)
    return torch.stack([(inside & (size < limit)) | finished, inside & ~just_opened, ~finished & (size + 1 < limit)], 1)
