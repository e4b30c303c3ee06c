"""The encoder contract, on agreement items."""

from dataclasses import replace
from pathlib import Path

from treeprobe.graphs.sentence import Constituency, Dependencies, Sentence
from treeprobe.models.encoders.registry import Choice
from treeprobe.tasks.agreement.generation import generate_items
from treeprobe.tasks.agreement.grammar import load_grammar
from treeprobe.tasks.agreement.items import Item, write_items
from treeprobe.tasks.agreement.task import AGREEMENT
from treeprobe.tasks.classification.contract import Contract, Options, find_faults


def _with_other_number(item: Item) -> Item:
    words = item.masked_words("is" if item.plural else "are")
    return replace(item, sentence=replace(item.sentence, words=words, lemmas=words), plural=not item.plural)


def _write_sample(path: Path, changed: bool) -> None:
    """Eight ordinary sentences, then one of a single word and one of seventy."""
    lone = Sentence(("go",), Dependencies((-1,), ("root",)), Constituency((-1,), ()))
    flat = Sentence(
        tuple(f"w{word % 9}" for word in range(70)),
        Dependencies((-1, *(word // 2 for word in range(69))), ("root", *["dep"] * 69)),
        Constituency((*[70] * 70, -1), ("S",)),
    )
    items = [*generate_items(load_grammar("clauses"), 8), Item("lone", lone, 0, True), Item("flat", flat, 40, False)]
    write_items(map(_with_other_number, items) if changed else items, path, overwrite=True)


CONTRACT = Contract(AGREEMENT, _write_sample).checks()
"""The checks that every encoder must pass, by name. Each takes the class, and raises ``AssertionError`` on a fault."""


def check_encoder(encoder: Choice, options: Options = None) -> dict[str, str | None]:
    """Run every check, and give each one's fault, or None where it passes."""
    return find_faults(CONTRACT, encoder, options)
