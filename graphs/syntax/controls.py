"""Parses with less syntax in them, or none: what a tree model can do with these, it does not owe to syntax."""

import hashlib
import random
from collections.abc import Callable
from dataclasses import replace

from treeprobe.graphs.errors import require_known
from treeprobe.graphs.sentence import Constituency, Dependencies, Sentence
from treeprobe.graphs.trees import binarise

_CUTS: dict[str, Callable[[int, int, random.Random], int]] = {
    "left": lambda start, stop, _: stop - 1,
    "right": lambda start, stop, _: start,
    "balanced": lambda start, stop, _: (start + stop - 1) // 2,
    "random": lambda start, stop, chance: chance.randrange(start, stop),
}
"""Each chooses from a range: the word after which a phrase divides, or the word that heads a span."""

CONTROLS = ("none", *_CUTS)

Pairs = dict[int, list[int]]
"""Each phrase's two children."""


def _from_pairs(count: int, pairs: Pairs, root: int, labels: dict[int, str]) -> Constituency:
    order = [root] * (root in pairs)
    for phrase in order:
        order += [child for child in pairs[phrase] if child in pairs]
    names = {phrase: ~place for place, phrase in enumerate(reversed(order))}
    phrases = [(labels.get(phrase, ""), [names.get(child, child) for child in pairs[phrase]]) for phrase in names]
    return Constituency.from_phrases(count, phrases)


def _shaped(sentence: Sentence, shape: str, chance: random.Random) -> Sentence:
    count, cut = len(sentence.words), _CUTS[shape]
    pairs: Pairs = {}
    spans = [(0, count)] * (count > 1)
    for phrase, (start, stop) in enumerate(spans, count):
        middle = cut(start, stop - 1, chance) + 1
        pairs[phrase] = []
        for part in ((start, middle), (middle, stop)):
            pairs[phrase].append(part[0] if part[1] - part[0] == 1 else count + len(spans))
            spans += [part] * (part[1] - part[0] > 1)
    heads, pending = [-1] * count, [(0, count, -1)]
    for start, stop, above in pending:
        heads[head := cut(start, stop, chance)] = above
        pending += [(a, b, head) for a, b in ((start, head), (head + 1, stop)) if a < b]
    return replace(sentence, dependencies=Dependencies(tuple(heads)), constituency=_from_pairs(count, pairs, count, {}))


def _rotated(parse: Constituency, rate: float, branching: str, chance: random.Random) -> Constituency:
    """((a b) c) becomes (a (b c)), or the reverse: one phrase is wrong, and the words keep their order."""
    tree, count = binarise(parse, branching), parse.word_count
    parents, pairs = list(tree.parents), {phrase: [0, 0] for phrase in range(count, len(tree.parents))}
    for node, parent in enumerate(parents[:-1]):
        pairs[parent][tree.slots[node]] = node
    for phrase in range(count, len(parents) - 1):
        if chance.random() < rate:
            above = pairs[parents[phrase]]
            side = above.index(phrase)
            outer, inner, sister = pairs[phrase][side], pairs[phrase][1 - side], above[1 - side]
            above[side], above[1 - side] = outer, phrase
            pairs[phrase][side], pairs[phrase][1 - side] = inner, sister
            parents[outer], parents[sister] = parents[phrase], phrase
    return _from_pairs(count, pairs, len(parents) - 1, dict(enumerate(tree.labels)))


def _reattached(parse: Dependencies, rate: float, chance: random.Random) -> Dependencies:
    """A word moves, with what depends on it, to its head's head or to a sister, and takes any word's relation."""
    heads, relations = list(parse.heads), list(parse.relations or ())
    names = [name for name, head in zip(relations, heads) if head >= 0]
    dependents: list[list[int]] = [[] for _ in range(len(heads) + 1)]
    for word, head in enumerate(heads):
        dependents[head].append(word)
    for word in range(len(heads)):
        if (head := heads[word]) < 0 or chance.random() >= rate:
            continue
        if others := [other for other in (heads[head], *dependents[head]) if other not in (-1, word)]:
            heads[word] = chance.choice(others)
            dependents[head].remove(word)
            dependents[heads[word]].append(word)
            if names:
                relations[word] = chance.choice(names)
    return Dependencies(tuple(heads), tuple(relations) or None)


def with_control_trees(
    sentence: Sentence, shape: str = "none", corruption: float = 0.0, seed: int = 0, branching: str = "right"
) -> Sentence:
    """Replace both parses by trees of one shape, or keep them; then spoil each phrase and arc at the given rate.

    The same words and seed always give the same trees. Mask the sentence first, or they would depend on the answer.
    """
    require_known("control", shape, CONTROLS)
    if shape == "none" and not corruption:
        return sentence
    chance = random.Random(hashlib.sha256(ascii((seed, sentence.words)).encode()).digest())
    sentence = sentence if shape == "none" else _shaped(sentence, shape, chance)
    if not corruption:
        return sentence
    return replace(
        sentence,
        dependencies=sentence.dependencies and _reattached(sentence.dependencies, corruption, chance),
        constituency=sentence.constituency and _rotated(sentence.constituency, corruption, branching, chance),
        function_tags=None,
    )
