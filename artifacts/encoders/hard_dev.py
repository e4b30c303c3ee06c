"""Dev sets to choose a recipe on. Usage: hard_dev.py hard|ordinary VOCABULARY OUT ITEMS...

The sets take the form of the paper's files: words outside its vocabulary
(word2idx) become unknown, and a conjunction or comma depends on the first conjunct. An item whose subject is unknown
cannot be answered, and is left out. The classes are equal at each count of attractors.

    hard      two or more attractors, one of them the noun nearest the verb; flipped items make up the number
    ordinary  the items as they are, with attractors or without
"""

import random
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from treeprobe.graphs import Dependencies, Sentence
from treeprobe.models.words.embed_matrix import read_vocabulary
from treeprobe.models.words.embedding import UNKNOWN
from treeprobe.tasks.agreement import Item, flip_items, write_items
from treeprobe.tasks.agreement.items import read_item_files


def is_hard(item: Item) -> bool:
    assert item.attractors is not None
    assert item.singular_nouns is not None
    assert item.plural_nouns is not None
    nearest = max(noun for noun in item.singular_nouns + item.plural_nouns if noun < item.verb)
    return item.attractors >= 2 and (nearest in item.plural_nouns) != item.plural


def shuffled(items: Iterable[Item]) -> list[Item]:
    return random.Random(0).sample(items := list(items), len(items))


def balanced(items: Iterable[Item]) -> list[Item]:
    """The first items of each class, as many as the other class has with that many attractors."""
    groups: dict[int, tuple[list[Item], list[Item]]] = defaultdict(lambda: ([], []))
    for item in items:
        assert item.attractors is not None
        groups[min(item.attractors, 4)][item.plural].append(item)
    return [item for _, classes in sorted(groups.items()) for pair in zip(*classes) for item in pair]


def like_the_papers(sentence: Sentence, known: set[str]) -> Sentence:
    assert sentence.dependencies
    heads, relations = sentence.dependencies.heads, sentence.dependencies.relations
    assert relations
    moved = (
        heads[head] if relation in ("cc", "punct") and word < head and relations[head] == "conj" else head
        for word, (head, relation) in enumerate(zip(heads, relations))
    )
    words = tuple(word if word in known else UNKNOWN for word in sentence.words)
    return replace(sentence, words=words, dependencies=Dependencies(tuple(moved)))


def main(kind: str, vocabulary: str, out: str, *paths: str) -> None:
    known, items = set(read_vocabulary(vocabulary).values()), list(read_item_files(paths))
    if kind == "hard":
        items = list(filter(is_hard, shuffled(items) + shuffled(flip_items(items, tries=6))))
    chosen = balanced(item for item in items if item.subject is not None and item.sentence.words[item.subject] in known)
    prepared = (replace(item, sentence=like_the_papers(item.sentence, known)) for item in chosen)
    print(f"{kind}: {write_items(prepared, out, overwrite=True):,} items")


if __name__ == "__main__":
    main(*sys.argv[1:])
