"""Drawing balanced, distinct items from a grammar, with gold trees and heads."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath, check_output
from treeprobe.graphs.io.memory import Source
from treeprobe.graphs.sentence import Constituency, Dependencies, Sentence
from treeprobe.tasks.agreement.extraction import Written, extract_items
from treeprobe.tasks.agreement.grammar import Expansion, Grammar, load_grammar
from treeprobe.tasks.agreement.items import Item, item_files, read_item_files, write_items

MAX_DRAWN_SYMBOLS = 1000
"""A draw that has used this many symbols is abandoned."""

_PATIENCE = 300_000
"""How many symbols may be drawn without a new item before the grammar counts as exhausted."""

_NUMBERED = re.compile(r"(?i:(?P<noun>n|noun\w*)|v|verb\w*)_(?P<number>[sp])")


def _tag(category: str) -> str:
    """The Penn tag of Noun_s, Noun_p, Verb_s or Verb_p, by which the treebank rules find the item."""
    match = _NUMBERED.fullmatch(category)
    if match is None:
        return category
    return (("VBZ", "VBP"), ("NN", "NNS"))[bool(match["noun"])][match["number"] == "p"]


class Sampler:
    """Draws sentences with their gold trees. A word that is all of its category is tagged with the category."""

    def __init__(self, grammar: Grammar, seed: int):
        self.rules = grammar.rules
        self.totals = {name: list(accumulate(rule.weight for rule in rules)) for name, rules in self.rules.items()}
        self.tags = {name: _tag(name) for name in self.rules}
        self.labels = {name: re.sub(r"_[sp]$", "", name) for name in self.rules}  # the suffix is the answer
        self.random = random.Random(seed)
        self.symbols_drawn = 0

    def _open(self, category: str) -> tuple[str, Expansion, list[tuple[int, int]]]:
        (expansion,) = self.random.choices(self.rules[category], cum_weights=self.totals[category])
        self.symbols_drawn += len(expansion.symbols)
        return category, expansion, []

    def draw(self) -> Sentence | None:
        """A sentence, or None if the draw ran too long."""
        limit = self.symbols_drawn + MAX_DRAWN_SYMBOLS
        words: list[str] = []
        tags: list[str] = []
        arcs: dict[int, tuple[int, str]] = {}
        phrases: list[tuple[str, list[int]]] = []  # a child is word i as i, or phrase j as ~j
        stack = [self._open(next(iter(self.rules)))]
        while stack:
            if self.symbols_drawn > limit:
                return None
            category, expansion, done = stack[-1]  # each finished child's node and head word
            if len(done) < len(expansion.symbols):
                symbol = expansion.symbols[len(done)]
                if symbol.is_word:
                    done.append((len(words), len(words)))
                    words.append(symbol.name)
                    tags.append(self.tags[category] if len(expansion.symbols) == 1 else "X")
                else:
                    stack.append(self._open(symbol.name))
                continue
            stack.pop()
            node, head = done[expansion.head]
            if len(done) > 1 or not expansion.symbols[0].is_word:
                for symbol, (_, word) in zip(expansion.symbols, done):
                    if word != head:
                        arcs[word] = head, symbol.relation
                node = ~len(phrases)
                phrases.append((self.labels[category], [child for child, _ in done]))
            if stack:
                stack[-1][2].append((node, head))
        heads, relations = zip(*(arcs.get(word, (-1, "root")) for word in range(len(words))))
        tree = Constituency.from_phrases(len(words), phrases)
        return Sentence(tuple(words), Dependencies(heads, relations), tree, xpos=tuple(tags))


def draw_items(grammar: Grammar, seed: int, exclude: Iterable[Item], skipped: Counter[str]) -> Iterator[Item]:
    """Yield items with distinct masked words, each for its sentence's highest verb, while there are new ones."""
    sampler = Sampler(grammar, seed)
    excluded = {item.masked_words() for item in exclude}
    seen = set()
    last_new = 0
    while sampler.symbols_drawn - last_new < _PATIENCE:
        sentence = sampler.draw()
        if sentence is None or sentence.dependencies is None:
            skipped["too long"] += 1
            continue
        reasons: Counter[str] = Counter()
        depths = sentence.dependencies.depths()
        item = min(extract_items([sentence], reasons), key=lambda item: depths[item.verb], default=None)
        if item is None:
            skipped[next(iter(reasons), "no verb")] += 1
        elif (words := item.masked_words()) in excluded or words in seen:
            skipped["excluded" if words in excluded else "duplicate"] += 1
        else:
            seen.add(words)
            last_new = sampler.symbols_drawn
            yield item


def generate_items(
    grammar: Grammar, count: int, seed: int = 0, exclude: Iterable[Item] = (), skipped: Counter[str] | None = None
) -> list[Item]:
    """Exactly ``count`` items, half of them plural (rounded down), none with the masked words of another."""
    if count < 1:
        raise InputError(f"the count must be at least 1, not {count}")
    skipped = Counter() if skipped is None else skipped
    room, items, surplus = [count - count // 2, count // 2], [], 0
    for item in draw_items(grammar, seed, exclude, skipped):
        if room[item.plural]:
            room[item.plural] -= 1
            items.append(item)
            surplus = 0
        else:
            skipped["class already full"] += 1
            surplus += 1
        if not any(room) or surplus > 5000:
            break
    if any(room):
        plural = sum(item.plural for item in items)
        reasons = ", ".join(f"{reason}: {number:,}" for reason, number in skipped.most_common(3))
        advice = "ask for fewer, or enlarge the grammar"
        if not items and not skipped["excluded"]:
            advice = "a sentence needs a Verb_s or Verb_p after a Noun_s or Noun_p that is its :nsubj, and must end"
        cause = f"gave only {len(items) - plural:,} singular and {plural:,} plural of the {count:,} items wanted"
        raise InputError(f"the grammar {cause} (draws dropped as {reasons}); {advice}", grammar.name)
    random.Random(seed).shuffle(items)  # or the last few would all be of the slower class
    names = (f"{Path(grammar.name).stem}-{seed}/{number}" for number in range(1, count + 1))
    return [item.renamed(name, name) for item, name in zip(items, names)]


def generate(
    grammar: StrPath, count: int, out: StrPath, *, seed: int = 0, exclude: Source = (),
    overwrite: bool = False,
) -> Written:  # fmt: skip
    """Write items from "test", "augmentation" or a grammar file."""
    check_output(out, overwrite)
    skipped: Counter[str] = Counter()
    items = generate_items(load_grammar(grammar), count, seed, read_item_files(item_files(exclude)), skipped)
    return Written(write_items(items, out, overwrite), dict(skipped.most_common()))
