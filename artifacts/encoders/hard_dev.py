"""Dev sets for choosing a recipe without the paper's sets. Usage: hard_dev.py VOCABULARY OUT ORDINARY ITEMS...

All the items are from held-out documents. As in the paper's files, words outside its vocabulary (word2idx) become
unknown, and a conjunction or comma depends on the first conjunct. An item whose subject is unknown cannot be
answered, and is left out. Each set has equal classes:

    hard.jsonl      two or more attractors, one of them the noun nearest the verb; flipped items make up the number
    natural.jsonl   the same without flipped items
    ordinary.jsonl  the items of ORDINARY, with attractors or without
"""

import random
import sys
from dataclasses import replace
from pathlib import Path

from treeprobe.graphs import Dependencies
from treeprobe.models.embed_matrix import read_vocabulary
from treeprobe.models.embedding import UNKNOWN
from treeprobe.tasks.agreement import flip_items, write_items
from treeprobe.tasks.agreement.items import read_item_files, read_items

MOST = 1000
"""Of each number."""


def nearest_noun_misleads(item):
    nearest = max(noun for noun in item.singular_nouns + item.plural_nouns if noun < item.verb)
    return (nearest in item.plural_nouns) != item.plural


def hardest_first(items):
    hard = [item for item in items if item.attractors >= 2 and nearest_noun_misleads(item)]
    random.Random(0).shuffle(hard)
    return sorted(hard, key=lambda item: -item.attractors)


def like_the_papers(sentence, known):
    heads, relations = sentence.dependencies.heads, sentence.dependencies.relations
    moved = (
        heads[head] if relation in ("cc", "punct") and word < head and relations[head] == "conj" else head
        for word, (head, relation) in enumerate(zip(heads, relations))
    )
    words = tuple(word if word in known else UNKNOWN for word in sentence.words)
    return replace(sentence, words=words, dependencies=Dependencies(tuple(moved)))


def main(vocabulary, out, ordinary, *paths):
    known, items = set(read_vocabulary(vocabulary).values()), list(read_item_files([ordinary, *paths]))
    natural = hardest_first(items)
    sets = {
        "hard": natural + hardest_first(flip_items(items, tries=6)),
        "natural": natural,
        "ordinary": list(read_items(ordinary)),
    }
    for name, members in sets.items():
        answerable = [item for item in members if item.sentence.words[item.subject] in known]
        classes = [[item for item in answerable if item.plural == plural] for plural in (False, True)]
        equal = (item for each in classes for item in each[: min(MOST, *map(len, classes))])
        chosen = (replace(item, sentence=like_the_papers(item.sentence, known)) for item in equal)
        print(name, write_items(chosen, Path(out, f"{name}.jsonl"), overwrite=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
