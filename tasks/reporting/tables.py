"""Figures and tables as plain text."""

from collections.abc import Iterable, Mapping, Sequence

from treeprobe.graphs.errors import printable


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def p_value(p: float | None) -> str:
    return "-" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def interval(effect: Mapping[str, float]) -> str:
    return f"{effect['low']:+.3f} to {effect['high']:+.3f}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> list[str]:
    """Aligned lines that are never wrapped or cut. The columns after the first few are set right."""
    texts = [[printable(str(text)) for text in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*texts)]
    texts.insert(1, ["-" * width for width in widths])
    aligns = [str.ljust if place < text_columns else str.rjust for place in range(len(widths))]
    return ["  ".join(align(text, width) for text, width, align in zip(row, widths, aligns)).rstrip() for row in texts]
