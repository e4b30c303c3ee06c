"""Dev sets for choosing a recipe without the paper's sets. Usage: hard_dev.py VOCABULARY OUT ITEMS...

ITEMS are from held-out documents, with a parser's trees. Words outside the paper's vocabulary (its word2idx) become
unknown, as in its sets. Each set has equal classes:

    hard.jsonl      two or more attractors, with flipped items among them
    natural.jsonl   unflipped items with any attractors
    ordinary.jsonl  unflipped items of any kind
"""

import random
import sys
from dataclasses import replace
from pathlib import Path

from treeprobe.models.embed_matrix import read_vocabulary
from treeprobe.models.embedding import UNKNOWN
from treeprobe.tasks.agreement import flip_items, write_items
from treeprobe.tasks.agreement.items import read_item_files

MOST = 1000


def main(vocabulary, out, *paths):
    known, items = set(read_vocabulary(vocabulary).values()), list(read_item_files(paths))
    everything = [*items, *flip_items(items, tries=6)]
    sets = {
        "hard": [item for item in everything if item.attractors >= 2],
        "natural": [item for item in items if item.attractors],
        "ordinary": items,
    }
    for name, members in sets.items():
        random.Random(0).shuffle(members)
        classes = [[item for item in members if item.plural == plural] for plural in (False, True)]
        chosen = []
        for item in (item for each in classes for item in each[: min(MOST, *map(len, classes))]):
            words = tuple(word if word in known else UNKNOWN for word in item.sentence.words)
            chosen.append(replace(item, sentence=replace(item.sentence, words=words)))
        print(name, write_items(chosen, Path(out, f"{name}.jsonl"), overwrite=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
