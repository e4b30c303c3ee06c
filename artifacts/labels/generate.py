"""Draws the reflexive and negative-polarity sets from their grammars, and scores rules that ignore structure on them.

Every sentence has a twin with the same words and the same trees but the other label: two words have changed places.
So neither a bag of words, nor a sentence's length, nor the shape or labels of its trees says anything of the answer.
Pairs are also dropped until each rule in ``RULES`` is right half of the time, in every set. In the
"matched" test the two words also have neighbours of the same kinds, so that twins have the same n-grams of kinds.

Usage: generate.py FOLDER. It writes the sets there, and prints the rules' accuracies as JSON.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import numpy as np

from treeprobe.graphs.io.files import write_text
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.treebanks.writers import bracket_text
from treeprobe.tasks.agreement.generation import Sampler
from treeprobe.tasks.agreement.grammar import load_grammar
from treeprobe.tasks.classification.baselines import Bags, bag_of_words

SETS = {
    "shallow": (range(1, 4), 500),
    "deep": (range(5, 7), 500),
    "deeper": (range(8, 11), 500),
    "matched": (range(5, 11), 250),
    "dev": (range(4, 5), 250),
    "train": (range(1, 4), 2000),
}
"""For each set, how many distractors a sentence has, and how many pairs there are. A distractor is any noun phrase
but one, and each comes with one more embedded phrase or clause."""

LONGEST_NGRAM = 4

RULES = {"first": 0, "nearest": -1}
"""Each answers from one noun phrase: by its noun's number, or by whether it has the "no"."""

LABELS = {"reflexives": ("singular", "plural"), "polarity": ("unlicensed", "licensed")}


@dataclass(frozen=True)
class Item:
    sentence: Sentence
    marked: tuple[bool, ...]
    """For each noun phrase, whether it is plural or has the "no"."""
    answer: bool


def tagged(sentence: Sentence, tag: str) -> list[int]:
    return [word for word, each in enumerate(sentence.xpos or ()) if each == tag]


def commanding_subjects(sentence: Sentence) -> list[int]:
    """The subject of the focus word's clause, and then that of each clause above it, as places among the nouns."""
    assert sentence.dependencies
    heads, relations = sentence.dependencies.heads, sentence.dependencies.relations or ()
    nouns = tagged(sentence, "Noun")
    verb, subjects = heads[tagged(sentence, "Focus")[0]], []
    while verb >= 0:
        subjects += [place for place, noun in enumerate(nouns) if (heads[noun], relations[noun]) == (verb, "nsubj")]
        verb = heads[verb]
    return subjects


def swapped(values: Sequence[object], first: int, second: int) -> list[object]:
    result = list(values)
    result[first], result[second] = result[second], result[first]
    return result


def twins(sentence: Sentence, words: list[str], places: list[int], marked: list[bool], pair: list[int]) -> list[Item]:
    """The item whose answer is that of the first of the pair of noun phrases, and the one with the pair exchanged."""
    other_words, other_marks = swapped(words, *(places[each] for each in pair)), swapped(marked, *pair)
    return [
        Item(replace(sentence, words=tuple(map(str, each))), tuple(map(bool, marks)), bool(marks[pair[0]]))
        for each, marks in ((words, marked), (other_words, other_marks))
    ]


def alike(sentence: Sentence, first: int, second: int) -> bool:
    """Whether two words have the same categories around them, as far as an n-gram reaches."""
    padded = ("",) * LONGEST_NGRAM + (sentence.xpos or ())
    return len({padded[word + 1 : word + 2 * LONGEST_NGRAM] for word in (first, second)}) == 1


def choose_pair(
    sentence: Sentence, places: list[int], deciding: list[int], matched: bool, random: Random
) -> list[int] | None:
    """A noun phrase that decides the label and one that does not."""
    pairs = [[one, other] for one in deciding for other in range(len(places)) if other not in deciding]
    pairs = [pair for pair in pairs if not matched or alike(sentence, *(places[each] for each in pair))]
    return random.choice(pairs) if pairs else None


def reflexive_pair(sentence: Sentence, matched: bool, random: Random) -> list[Item]:
    """The antecedent changes places with a distractor of the other number. Other nouns have a random number."""
    nouns, words = tagged(sentence, "Noun"), list(sentence.words)
    if not (pair := choose_pair(sentence, nouns, commanding_subjects(sentence)[:1], matched, random)):
        return []
    plural = [random.random() < 0.5 for _ in nouns]
    plural[pair[1]] = not plural[pair[0]]
    for noun, is_plural in zip(nouns, plural):
        words[noun] += "s" * is_plural
    return twins(sentence, words, nouns, plural, pair)


def polarity_pair(sentence: Sentence, matched: bool, random: Random) -> list[Item]:
    """The one "no", which always precedes "ever", moves from a place that licenses it to one that does not."""
    determiners, words = tagged(sentence, "Det"), list(sentence.words)
    if not (pair := choose_pair(sentence, determiners, commanding_subjects(sentence), matched, random)):
        return []
    words[determiners[pair[0]]] = "no"
    return twins(sentence, words, determiners, [place == pair[0] for place in range(len(determiners))], pair)


def draw(task: str, sampler: Sampler, name: str, seen: set[tuple[str, ...]]) -> list[Item]:
    (distractors, pairs), matched = SETS[name], name == "matched"
    items, leads = list[Item](), np.zeros(len(RULES))
    while len(items) < 2 * pairs:
        sentence = sampler.draw()
        if sentence is None or len(tagged(sentence, "Noun")) - 1 not in distractors:
            continue
        pair = (reflexive_pair if task == "reflexives" else polarity_pair)(sentence, matched, sampler.random)
        if not pair or (matched and Counter(ngrams(pair[0])) != Counter(ngrams(pair[1]))):
            continue
        after = leads + [sum(item.marked[place] == item.answer for item in pair) - 1 for place in RULES.values()]
        if abs(after).max() <= 2 and seen.isdisjoint(item.sentence.words for item in pair):
            seen.update(item.sentence.words for item in pair)
            items, leads = items + pair, after
    return items


def lines(task: str, items: list[Item]) -> Iterator[str]:
    """A pair is one document, so that a study's intervals do not count its sentences as independent."""
    for number, item in enumerate(items):
        assert item.sentence.dependencies
        row = {"tree": bracket_text(item.sentence).strip(), "label": LABELS[task][item.answer]}
        heads = [head + 1 for head in item.sentence.dependencies.heads]
        yield json.dumps(
            {**row, "heads": heads, "focus": tagged(item.sentence, "Focus")[0] + 1, "document": number // 2}
        )


def kinds(item: Item) -> list[str]:
    """Each word's category, but for a noun its number too, and for a determiner or a function word the word."""
    pairs = zip(item.sentence.words, item.sentence.xpos or ())
    return [word if tag in ("Det", "X") else tag + "s" * (tag == "Noun" and word.endswith("s")) for word, tag in pairs]


def ngrams(item: Item) -> list[str]:
    padded = ["start", *kinds(item), "end"]
    sizes = range(1, LONGEST_NGRAM + 1)
    return [" ".join(padded[start : start + size]) for size in sizes for start in range(len(padded) - size + 1)]


def positions(item: Item) -> list[str]:
    found = kinds(item)
    return [f"{kind} at {at}" for place, kind in enumerate(found) for at in (place, place - len(found))]


def fitted(sets: dict[str, list[Item]], features: Callable[[Item], list[str]]) -> dict[Item, bool]:
    """The answers of a logistic regression on these features, fitted to the training set."""

    def bags(name: str) -> Bags:
        return list(map(features, sets[name])), [item.answer for item in sets[name]]

    items = [item for each in sets.values() for item in each]
    return dict(zip(items, bag_of_words(bags("train"), bags("dev"), map(features, items)) > 0))


def describe(items: list[Item], models: dict[str, dict[Item, bool]]) -> dict[str, float]:
    """A set's size, mean length and mean depth of dependency tree, and the accuracy of each rule and linear model."""
    answers = {rule: [item.marked[place] for item in items] for rule, place in RULES.items()}
    answers |= {"any": [any(item.marked) for item in items]}
    answers |= {"most": [2 * sum(item.marked) > len(item.marked) for item in items]}
    answers |= {name: [said[item] for item in items] for name, said in models.items()}
    figures = {
        "words": np.mean([len(item.sentence.words) for item in items]),
        "depth": np.mean([max(item.sentence.dependencies.depths()) for item in items if item.sentence.dependencies]),
        **{rule: np.mean(np.equal(said, [item.answer for item in items])) for rule, said in answers.items()},
    }
    return {"sentences": len(items), **{key: round(float(value), 3) for key, value in figures.items()}}


def main(folder: Path) -> None:
    found = {}
    for task in LABELS:
        sampler, seen = Sampler(load_grammar(Path(__file__).with_name(f"{task}.grammar")), 0), set[tuple[str, ...]]()
        sets = {name: draw(task, sampler, name, seen) for name in SETS}
        for name, items in sets.items():
            write_text(folder / f"{task}-{name}.jsonl", "\n".join(lines(task, items)) + "\n", overwrite=True)
        models = {"positions": fitted(sets, positions), "n-grams": fitted(sets, ngrams)}
        found[task] = {name: describe(items, models) for name, items in sets.items()}
    print(json.dumps(found, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
