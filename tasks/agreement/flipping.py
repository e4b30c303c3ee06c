"""New, harder English items from old ones: the subject's number may change, and the nouns after it take the other."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from treeprobe.tasks.agreement.items import Item

Forms = dict[tuple[str, bool], str]
"""By lemma, and whether plural."""

_DEMONSTRATIVES = {"this": "these", "these": "this", "that": "those", "those": "that"}
_OF_ONE_NUMBER = frozenset(
    ("a", "an", "another", "each", "every", "either", "neither", "one", "single", "much", "both", "many", "several",
     "few", "various", "numerous", "multiple", "all", "most")
)  # fmt: skip
_PARTITIVES = frozenset(
    ("%", "percent", "percentage", "half", "third", "quarter", "majority", "minority", "rest", "remainder", "fraction",
     "proportion", "portion", "part", "lot", "bulk", "number", "total", "variety", "subset", "plenty", "none")
)  # fmt: skip
"""The verb may follow the noun after one of these: most of the water is, but most of the lakes are."""
_ATTRACTOR_ODDS = 0.85


def _forms(items: Sequence[Item]) -> Forms:
    """Only forms that occur are used, so no mass noun gets a plural."""
    counts: dict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
    for item in items:
        for plural, nouns in ((False, item.singular_nouns), (True, item.plural_nouns)):
            for noun in nouns if nouns and item.sentence.lemmas else ():
                counts[(item.sentence.lemmas or ())[noun].lower(), plural][item.sentence.words[noun].lower()] += 1
    return {key: found.most_common(1)[0][0] for key, found in counts.items()}


def _flip(item: Item, noun: int, plural: bool, forms: Forms) -> dict[int, str]:
    """The new words that give a noun this number; none if something else in the sentence would then disagree."""
    words, parse = item.sentence.words, item.sentence.dependencies
    if not (parse and parse.relations and item.sentence.lemmas):
        return {}
    heads, relations = parse.heads, [name.lower() for name in parse.relations]
    subjects = {head for head, name in zip(heads, relations) if name.startswith("nsubj")}
    form = forms.get((item.sentence.lemmas[noun].lower(), plural))
    if form is None or form == words[noun].lower() or relations[noun] in ("compound", "nn"):
        return {}
    if relations[noun].startswith("nsubj"):
        shared = any(
            head == heads[noun] and relations[w] == "conj" and w not in subjects for w, head in enumerate(heads)
        )
        nouns = (*(item.singular_nouns or ()), *(item.plural_nouns or ()))
        predicated = heads[noun] in nouns or any(heads[w] == heads[noun] and relations[w] == "attr" for w in nouns)
        if noun != item.subject or shared or predicated:
            return {}
    changes = {noun: form}
    for word in (word for word, head in enumerate(heads) if head == noun):
        plain, relation = words[word].lower(), relations[word]
        if plain in _OF_ONE_NUMBER or relation in ("nummod", "num", "cop") or relation.endswith(("relcl", "rcmod")):
            return {}
        if relation == "det" and plain in _DEMONSTRATIVES:
            changes[word] = _DEMONSTRATIVES[plain]
    return {word: new.capitalize() if words[word].istitle() else new for word, new in changes.items()}


def _variant(item: Item, subject: int, forms: Forms, chance: random.Random) -> Item:
    numbers = item.noun_numbers()
    words, between = list(item.sentence.words), sorted(noun for noun in numbers if subject < noun < item.verb)

    def give(noun: int, plural: bool) -> None:
        if numbers[noun] != plural and (changes := _flip(item, noun, plural, forms)):
            numbers[noun] = plural
            for word, new in changes.items():
                words[word] = new

    give(subject, chance.random() < 0.5)
    for noun in between:
        if chance.random() < _ATTRACTOR_ODDS:
            give(noun, not numbers[subject])
    if numbers[subject] != item.plural:
        words[item.verb] = "[MASK]"
    attractors = sum(numbers[noun] != numbers[subject] for noun in between)
    singular, plural = (tuple(sorted(noun for noun in numbers if numbers[noun] == each)) for each in (False, True))
    return replace(
        item, sentence=replace(item.sentence, words=tuple(words)), plural=numbers[subject], attractors=attractors,
        only_attractors=attractors == len(between), singular_nouns=singular, plural_nouns=plural,
    )  # fmt: skip


def flip_items(items: Sequence[Item], tries: int = 1, seed: int = 0) -> Iterator[Item]:
    """Up to ``tries`` different variants of each item that has a noun between its subject and its verb.

    An item needs its subject, nouns, lemmas and relations. Where the subject changes, the verb is written [MASK].
    """
    forms, chance = _forms(items), random.Random(seed)
    for item in items:
        nouns = (*(item.singular_nouns or ()), *(item.plural_nouns or ()))
        if (
            item.subject is None
            or item.subject not in nouns
            or item.sentence.words[item.subject].lower() in _PARTITIVES
        ):
            continue
        seen = {item.masked_words()}
        for _ in range(tries * any(item.subject < noun < item.verb for noun in nouns)):
            variant = _variant(item, item.subject, forms, chance)
            if variant.masked_words() not in seen:
                seen.add(variant.masked_words())
                yield variant.renamed(f"{item.id}~{len(seen) - 1}", item.sentence.document)
