"""Agreement items from Wikipedia. Usage: wikipedia.py hard|ordinary DATA MODELS OUT.

    hard      two or more attractors, found by tags alone, so that the parser's mistakes stay in the set
    ordinary  whatever the parser finds

Both are prepared as the paper says that its sentences were: without quotation marks, apostrophes, parentheses
or hyphens, and parsed with the verb in sight.
"""

import random
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import torch

from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.syntax.numbers import verbs_and_nouns
from treeprobe.graphs.text.parser import Parser, load_parser
from treeprobe.graphs.text.passages import Passage
from treeprobe.graphs.text.prose import read_sentences
from treeprobe.graphs.treebanks.treebank import read_treebank
from treeprobe.models.words.embed_matrix import read_vocabulary
from treeprobe.models.words.embedding import UNKNOWN
from treeprobe.tasks.agreement.extraction import extract_items
from treeprobe.tasks.agreement.items import Item, write_items
from treeprobe.tasks.agreement.lepori import read_lepori
from treeprobe.tasks.parsing.annotation import Options, Parsed, parse_passages
from treeprobe.tasks.parsing.selection import Selection, could_agree

COUNTS = {"ordinary": 1500}
MOST_HARD = 700
"""Of each number, those with the most attractors first."""

STRIPPED = frozenset("\"'()-\u201c\u201d\u2018\u2019")
PREMODIFIERS = ("DT", "PDT", "JJ", "NN", "CD", "PRP$", "VBN", "RB")
OPENERS = re.compile("[,;:]|that|while|although|though|because|when|where|if|but|whereas|since", re.IGNORECASE)
GUESSES = (("[A-Z].*", "NNP"), (r"\d.*", "CD"), (".*[^su]s", "NNS"), (".*ed", "VBN"), (".*(al|ic|ous|ive|ly)", "JJ"))


def sentences(data: Path) -> list[Sentence]:
    """Every fourth article is left out, so that it stays available for training."""
    found = []
    for number, (article, words) in enumerate(read_sentences(data / "wikipedia/articles.txt.xz")):
        if article % 4 and 4 <= len(words) <= 50 and words[-1] == ".":
            kept = [word.lstrip("'") for word in words if word not in STRIPPED]
            found.append(Sentence(tuple(map(sys.intern, kept)), id=str(number), document=f"wikipedia-{article}"))
    random.Random(0).shuffle(found)
    return found


def quick_tagger(data: Path) -> Callable[[Sentence], Sentence]:
    """Each word's commonest tag: enough to say which sentences are worth the real tagger's time."""
    counts = defaultdict[str, Counter[str]](Counter)
    for name in ("gum", "ewt"):
        for sentence in read_treebank(data / name / "train.conllu.xz", None):
            for word, tag in zip(sentence.words, sentence.xpos or (), strict=True):
                counts[word][{"VB": "VBP"}.get(tag, tag)] += 1
    tags = {word: found.most_common(1)[0][0] for word, found in counts.items()} | {"be": "VB"}

    def guess(word: str) -> str:
        if word not in tags:
            tags[word] = next((tag for pattern, tag in GUESSES if re.fullmatch(pattern, word)), "NN")
        return tags[word]

    return lambda sentence: replace(sentence, xpos=tuple(map(guess, sentence.words)))


def looks_like_subject(sentence: Sentence, noun: int, verb: int) -> bool:
    """Whether the noun ends a phrase that opens a clause, and no other word could take the verb for itself."""
    tags, start = sentence.xpos, noun
    assert tags
    while start and tags[start - 1].startswith(PREMODIFIERS):
        start -= 1
    between = [tag for tag in tags[noun + 1 : verb] if tag != "RB"]
    relatives = sum(tag in ("WDT", "WP", "WP$", "WRB") for tag in between)
    return (
        (start == 0 or OPENERS.fullmatch(sentence.words[start - 1]) is not None)
        and not between[0].startswith("NN")
        and between[-1] not in ("CC", "TO", "MD", "IN", "DT")
        and not {"PRP", "EX", ":"} & set(between)
        and relatives == sum(tag in ("VBZ", "VBP", "VBD", "MD") for tag in between)
    )


def hard_items(sentence: Sentence) -> Iterator[Item]:
    verbs, nouns = verbs_and_nouns(sentence)
    for verb, plural in verbs.items():
        subject = max((word for word, number in nouns.items() if word < verb and number == plural), default=verb)
        attractors = sum(subject < word < verb for word in nouns)
        if attractors >= 2 and looks_like_subject(sentence, subject, verb):
            numbered = (tuple(word for word in nouns if nouns[word] == number) for number in (False, True))
            id = f"{sentence.document}/{sentence.id}/{verb + 1}"
            yield Item(id, sentence, verb, bool(plural), subject, attractors, True, *numbered)


def hard(data: Path, parser: Parser) -> Iterator[Item]:
    guessed = map(quick_tagger(data), sentences(data))
    tagged = parser.tag([sentence for sentence in guessed if any(hard_items(sentence))])
    found = sorted((item for each in tagged for item in hard_items(each)), key=lambda item: -(item.attractors or 0))
    for plural in (False, True):
        chosen = [item for item in found if item.plural == plural][:MOST_HARD]
        for item, parsed in zip(chosen, parser.attach(parser.lemmatise([item.sentence for item in chosen]))):
            if parsed:
                yield replace(item, sentence=parsed)


def extracted(data: Path, parser: Parser) -> Iterable[Item]:
    guess = quick_tagger(data)
    likely = (each for each in sentences(data) if could_agree(guess(each)))
    passages = (Passage(" ".join(each.words), document=each.document, id=each.id, words=each.words) for each in likely)
    outcomes = parse_passages(parser, passages, Options(Selection("agreement", tags=could_agree)))
    return extract_items(outcome.sentence for outcome in outcomes if isinstance(outcome, Parsed))


def apart_from_the_papers(items: Iterable[Item], data: Path, dropped: list[str]) -> Iterator[Item]:
    """The paper's sentences are from Wikipedia too. Drop any item that has six known words in a row of one of them."""
    vocabulary = data / "lepori/word2idx.pkl.gz"
    known = {word for word in read_vocabulary(vocabulary).values() if word.isalpha()} - {UNKNOWN}

    def runs(item: Item) -> set[tuple[str, ...]]:
        words = [word for word in map(str.lower, item.masked_words()) if word in known]
        return {tuple(words[start : start + 6]) for start in range(max(1, len(words) - 5))}

    files = (data / f"lepori/final_{name}.pkl.gz" for name in ("val", "three_attractors"))
    theirs = {run for file in files for item in read_lepori(file, vocabulary) for run in runs(item)}
    for item in items:
        if runs(item) & theirs:
            dropped.append(item.id)
        else:
            yield item


def main(kind: str, folder: str, models: str, out: str) -> None:
    data, parser, dropped = Path(folder), load_parser(models), list[str]()
    items = hard(data, parser) if kind == "hard" else extracted(data, parser)
    count = write_items(islice(apart_from_the_papers(items, data, dropped), COUNTS.get(kind)), out)
    print(f"{kind}: {count:,} items, and {len(dropped):,} dropped for sharing words with the paper's sets")


if __name__ == "__main__":
    torch.set_num_threads(1)
    main(*sys.argv[1:])
