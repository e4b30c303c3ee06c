"""Rank a birth register's names in the novels and Wikipedia, and find the sentences with "he" or "she" before one.

Usage: candidates.py DATA OUT. Writes names.csv, candidates.json with the counts, and candidates.txt, which has a
tokenised sentence a line: those of up to 60 words, in a random order.
"""

import json
import random
import sys
from pathlib import Path

from treeprobe.graphs.io.files import write_text
from treeprobe.graphs.text.prose import read_sentences
from treeprobe.tasks.coreference import rank_names
from treeprobe.tasks.coreference.materials import read_register
from treeprobe.tasks.coreference.pairs import PAPER_PRONOUNS, Search
from treeprobe.tasks.running.storage import csv_text

TEXTS = {"litbank/novels.txt.xz": "wrapped", "wikipedia/articles.txt.xz": "paragraphs"}
MAX_WORDS = 60
OTHER_USES = """
    Abbey Abu Belle Brooke Cairo Carter Clare Clark Clayton Cooper Curtis Diego Douglas Fox Franklin Harris Harrison
    Honor Hudson Jackson Kane Lewis Liberty Mali Miller Mitchell Princess Russell Scott Stanley Sullivan Todd Vienna
    Wayne Wilson
"""
"""Model-written: names of the register that these texts mostly use as surnames, places or ordinary words."""


def main(data: Path, out: Path) -> None:
    genders, _ = read_register(data / "names/ons-2000.csv")
    register = {name: gender for name, gender in genders.items() if name not in OTHER_USES.split()}
    ranked = rank_names([data / text for text in TEXTS], register)
    search, chosen, counts = Search({row.name: row.gender for row in ranked}, PAPER_PRONOUNS), [], {}
    for text, layout in TEXTS.items():
        found = [words for _, words in read_sentences(data / text, layout=layout) if search.has_pair(words)]
        short = [" ".join(words) for words in found if len(words) <= MAX_WORDS]
        counts[text] = {"candidates": len(found), "words": sum(map(len, found)), "short_enough": len(short)}
        chosen += short
    random.Random(0).shuffle(chosen)
    files = {
        "names.csv": csv_text(("name", "gender", "occurrences"), ranked),
        "candidates.txt": "".join(f"{line}\n" for line in chosen),
        "candidates.json": json.dumps(counts, indent=1) + "\n",
    }
    for name, content in files.items():
        write_text(out / name, content, overwrite=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
