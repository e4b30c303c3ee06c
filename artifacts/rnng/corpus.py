"""Choose the sentences of the novels and Wikipedia that join the treebanks. Usage: corpus.py DATA WORK WORDS.

WORK/candidates.txt, from ../coreference/candidates.py, gives up to 55% of the WORDS. The rest are random sentences,
half from each text. Each part is written as PART.words, a tokenised sentence a line, for the parser.
"""

import random
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from treeprobe.graphs.io.files import read_lines, write_text
from treeprobe.graphs.text.prose import passage_lines, split_line
from treeprobe.graphs.text.spelling import composed
from treeprobe.graphs.text.splitting import TITLES
from treeprobe.graphs.treebanks.writers import fits_brackets

TEXTS = {"litbank/novels.txt.xz": "wrapped", "wikipedia/articles.txt.xz": "paragraphs"}
CANDIDATE_SHARE, LENGTHS = 0.55, range(4, 41)

Words = tuple[str, ...]


def random_sentences(path: Path, layout: str) -> Iterator[Words]:
    """The whole sentences, and so no headings, of the text's paragraphs in a random order."""
    paragraphs = [paragraph for _, _, paragraph in passage_lines(path, layout)]
    random.Random(0).shuffle(paragraphs)
    for paragraph in paragraphs:
        for words in split_line(composed(paragraph)):
            if len(words) in LENGTHS and {".", "?", "!"} & set(words[-2:]):
                yield tuple(words)


def take(sentences: Iterable[Words], words: float, seen: set[Words]) -> Iterator[Words]:
    """New sentences, until they have so many words."""
    for sentence in sentences:
        if words <= 0:
            return
        if sentence not in seen and all(map(fits_brackets, sentence)):
            seen.add(sentence)
            words -= len(sentence)
            yield sentence


def as_in_treebanks(words: Words) -> Words:
    """A title keeps its full stop, and a run of hyphens is one dash."""
    text = re.sub(rf"\b({'|'.join(TITLES)}) \.(?= \w)", r"\1.", " ".join(words))
    return tuple(re.sub(r"(?<!\S)-( -)+(?!\S)", "--", text).split())


def main(data: Path, work: Path, words: int) -> None:
    listed = [tuple(line.split()) for _, line in read_lines(work / "candidates.txt") if line]
    candidates, seen = list(take(listed, CANDIDATE_SHARE * words, set())), set(listed)
    share = (words - sum(map(len, candidates))) / len(TEXTS)
    others = [each for text in TEXTS for each in take(random_sentences(data / text, TEXTS[text]), share, seen)]
    for part, chosen in (("candidates", candidates), ("others", others)):
        sentences = map(as_in_treebanks, chosen)
        write_text(work / f"{part}.words", "".join(f"{' '.join(each)}\n" for each in sentences), overwrite=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
