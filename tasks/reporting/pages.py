"""What a report is made of. Every string is plain text, which each format escapes for itself."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from treeprobe.tasks.reporting.figures import add_legend, save_figure
from treeprobe.tasks.reporting.tables import interval


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    warning: bool = False
    lead: str = ""
    """Words in bold before the text."""


@dataclass(frozen=True)
class Entry:
    """A figure with its interval, or any text with a quieter remark."""

    text: str
    remark: str = ""
    strong: bool = False

    @classmethod
    def of(cls, effect: Mapping[str, float]) -> "Entry":
        """An effect's estimate and interval, in bold if its sign is reliable."""
        return cls(f"{effect['estimate']:+.3f}", interval(effect), strong=bool(effect.get("sign")))


@dataclass(frozen=True)
class Grid:
    """A table, also written as ``tables/NAME.tex``. The columns after the first few are set right."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Entry]]
    text_columns: int = 1

    def entries(self) -> list[list[Entry]]:
        return [[entry if isinstance(entry, Entry) else Entry(entry) for entry in row] for row in self.rows]


@dataclass(frozen=True)
class Picture:
    """Written as ``figures/NAME.KIND`` for each kind of file; the pages show the first."""

    name: str
    caption: str
    files: dict[str, bytes]

    @classmethod
    def of(cls, figure: Figure, name: str, caption: str) -> "Picture":
        """The figure with its legend. Call this inside its ``new_figure`` block."""
        add_legend(figure)
        streams = {kind: io.BytesIO() for kind in ("png", "pdf")}
        for kind, stream in streams.items():
            save_figure(figure, stream, kind)
        return cls(name, caption, {kind: stream.getvalue() for kind, stream in streams.items()})


Block = Heading | Paragraph | Grid | Picture
