"""Figures and tables as plain text."""

from collections.abc import Iterable, Sequence

from treeprobe.graphs.errors import printable


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> list[str]:
    """Aligned lines that are never wrapped or cut. The columns after the first few are set right."""
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    aligns = [str.ljust if place < text_columns else str.rjust for place in range(len(widths))]
    return ["  ".join(align(cell, width) for cell, width, align in zip(row, widths, aligns)).rstrip() for row in cells]
