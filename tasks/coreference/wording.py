"""How figures and cautions are put, in the terminal and in reports alike."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from treeprobe.tasks.reporting.tables import interval

if TYPE_CHECKING:
    from treeprobe.tasks.coreference.analysis import Change, Comparison, Result


def some(words: Sequence[str], most: int = 12) -> str:
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def verdict_parts(result: "Result") -> tuple[str, str]:
    """The verdict, and its reasons."""
    share = result["share"]
    size = share and (
        f" The interaction is {share['estimate']:.0%} of the mismatch effect "
        f"({share['low']:.0%} to {share['high']:.0%})."
    ).replace("-0%", "0%")
    return f"{result['model']}, {result['construction']}: {result['verdict']}.", result["explanation"] + (size or "")


def verdict(result: "Result") -> str:
    return " ".join(verdict_parts(result))


def cautions(found: "Comparison") -> list[str]:
    """What a reader of a comparison must know: the names that were left out, and the words read as <unk>."""
    readers: dict[str, list[str]] = {}
    for model, words in found["unknown_words"].items():
        if words:
            readers.setdefault(some(words), []).append(model)
    lines = [
        f"{'; '.join(models)} {'each ' * (len(models) > 1)}reads these words of the contexts as <unk>: {words}"
        for words, models in readers.items()
    ]
    if left_out := found["names_left_out"]:
        lines.append(f"{len(left_out):,} of the names are left out, since a model does not know them: {some(left_out)}")
    return lines


def change_verdicts(differences: Sequence["Change"]) -> list[str]:
    """What training on the rewritten corpus, and not the original, did to each construction's interaction."""
    chosen = (each for each in differences if each["model"].endswith("edited") and each["less"].endswith("control"))
    return [f"{each['model'].removesuffix('edited')}{each['construction']}: {_change(each)}" for each in chosen]


def _change(change: "Change") -> str:
    if not change["informative"]:
        return "uninformative, as the edited models have no reliable mismatch effect."
    found = change["interaction"]
    verb = ("lowered", "did not reliably change", "raised")[int(found["sign"]) + 1]
    reach = "" if found["sign"] else f" A change of {found['detectable']:.3f} would probably have been found."
    size = f"{found['estimate']:+.3f}; {interval(found)}"
    return f"rewriting {verb} the interaction ({size}).{reach}"
