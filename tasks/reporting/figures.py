"""What the project's figures share: a look, and writing them safely."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import matplotlib
from matplotlib.figure import Figure

from treeprobe.graphs.errors import printable
from treeprobe.graphs.io.files import StrPath, write_bytes

_STYLE: dict[Any, Any] = {
    "axes.spines.top": False, "axes.spines.right": False, "axes.grid": True, "axes.axisbelow": True,
    "grid.color": "#e6e6e6", "legend.frameon": False, "font.size": 10, "axes.titlesize": 11,
    "text.parse_math": False,  # users' names stay text
    "svg.hashsalt": "treeprobe",
}  # fmt: skip

# Okabe and Ito's colours, which differ to colour-blind readers too.
_COLOURS = ("#D55E00", "#009E73", "#0072B2", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "os^DvPX*"
_LEGEND_INCHES = 0.75
"""The room that a figure's height allows for its legend."""


def series_styles(names: list[str]) -> dict[str, dict[str, Any]]:
    """A colour and a marker for each name."""
    return {
        name: {"color": _COLOURS[place % 8], "marker": _MARKERS[(place + place // 8) % 8]}
        for place, name in enumerate(names)
    }


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width)


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Figure]:
    """A figure of that many inches, which needs no screen. Draw and write it inside the block."""
    with matplotlib.rc_context(_STYLE):
        yield Figure((width, height), dpi=150, layout="constrained")


def add_legend(figure: Figure) -> None:
    """Each label once, below the panels, in as many columns as fit. The figure grows to hold a long legend."""
    handles = {label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels())}
    labels = [textwrap.fill(label, 60, drop_whitespace=False) for label in handles]
    for columns in range(min(4, len(labels)), 0, -1):
        legend = figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=columns)
        box = legend.get_window_extent()
        if box.width <= figure.bbox.width or columns == 1:
            figure.set_figheight(figure.get_figheight() + max(0, box.height / figure.dpi - _LEGEND_INCHES))
            return
        legend.remove()


def save_figure(figure: Figure, stream: IO[bytes], kind: str) -> None:
    """As png, svg or pdf, without a date, so that equal figures are equal files."""
    figure.savefig(stream, format=kind, metadata={"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind))


def write_figure(figure: Figure, path: StrPath, overwrite: bool = False) -> None:
    with write_bytes(path, overwrite) as stream:
        save_figure(figure, stream, Path(path).suffix[1:])
