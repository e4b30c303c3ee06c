"""What a report is made of. Every string is plain text, which each format escapes for itself."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from treeprobe.tasks.reporting.figures import save_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Cell:
    """A figure with its interval, or any text with a quieter remark."""

    text: str
    remark: str = ""
    strong: bool = False


@dataclass(frozen=True)
class Grid:
    """A table, also written as ``tables/NAME.tex``. The columns after the first few are set right."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    text_columns: int = 1

    def cells(self) -> list[list[Cell]]:
        return [[cell if isinstance(cell, Cell) else Cell(cell) for cell in row] for row in self.rows]


@dataclass(frozen=True)
class Picture:
    """Written as ``figures/NAME.KIND`` for each kind of file; the pages show the first."""

    name: str
    caption: str
    files: dict[str, bytes]

    @classmethod
    def of(cls, figure: "Figure", name: str, caption: str) -> "Picture":
        """Call this inside the figure's ``new_figure`` block."""
        streams = {kind: io.BytesIO() for kind in ("png", "pdf")}
        for kind, stream in streams.items():
            save_figure(figure, stream, kind)
        return cls(name, caption, {kind: stream.getvalue() for kind, stream in streams.items()})


Block = Heading | Paragraph | Grid | Picture
