"""How figures and cautions are put, in the terminal and in reports alike."""

from collections.abc import Mapping, Sequence
from typing import Any


def p_value(p: float | None) -> str:
    return "-" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def interval(effect: Mapping[str, Any]) -> str:
    return f"{effect['low']:+.3f} to {effect['high']:+.3f}"


def some(words: Sequence[str], most: int = 12) -> str:
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def verdict(result: Mapping[str, Any]) -> str:
    share = result["share"]
    size = share and (
        f" The interaction is {share['estimate']:.0%} of the mismatch effect "
        f"({share['low']:.0%} to {share['high']:.0%})."
    )
    return f"{result['model']}, {result['construction']}: {result['verdict']}. {result['explanation']}{size or ''}"


def cautions(found: Mapping[str, Any]) -> list[str]:
    """What a reader of a comparison must know: the names that were left out, and the words read as <unk>."""
    lines = [
        f"{model} reads these words of the contexts as <unk>: {some(words)}"
        for model, words in found["unknown_words"].items()
        if words
    ]
    if left_out := found["names_left_out"]:
        lines.append(f"{len(left_out):,} of the names are left out, since a model does not know them: {some(left_out)}")
    return lines


def change_verdict(change: Mapping[str, Any]) -> str:
    """What training on the rewritten corpus did to one construction's interaction."""
    if not change["informative"]:
        return f"{change['construction']}: uninformative, as the edited models have no reliable mismatch effect."
    found = change["interaction"]
    verb = ("lowered", "did not reliably change", "raised")[found["sign"] + 1]
    reach = "" if found["sign"] else f" A change of {found['detectable']:.3f} would probably have been found."
    size = f"{found['estimate']:+.3f}; {interval(found)}"
    return f"{change['construction']}: rewriting {verb} the interaction ({size}).{reach}"
