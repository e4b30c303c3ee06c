"""Labelled brackets, counted as evalb does with the Collins parameters."""

from collections import Counter
from collections.abc import Iterable

from stanza.models.constituency.parse_tree import Tree

PUNCTUATION = {",", ":", "``", "''", "."}


Brackets = Counter[tuple[str, int, int]]


def brackets(tree: Tree, gold_tags: tuple[str, ...] | None) -> Brackets:
    """Punctuation takes no room, the outer ROOT is no bracket, and PRT counts as ADVP."""
    assert gold_tags
    found, kept = Brackets(), (tag not in PUNCTUATION for tag in gold_tags)

    def visit(node: Tree, start: int) -> int:
        if node.is_preterminal():
            return start + next(kept)
        end = start
        for child in node.children:
            end = visit(child, end)
        if end > start and node.label != "ROOT":
            found["ADVP" if node.label == "PRT" else node.label, start, end] += 1
        return end

    visit(tree, 0)
    return found


def bracket_f1(pairs: Iterable[tuple[Brackets, Brackets]]) -> float:
    shared = total = 0
    for gold, found in pairs:
        shared, total = shared + (gold & found).total(), total + gold.total() + found.total()
    return 2 * shared / total
