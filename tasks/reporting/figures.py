"""What the project's figures share: a look, and writing them safely."""

import colorsys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import matplotlib
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from treeprobe.graphs.errors import printable
from treeprobe.graphs.io.files import StrPath, write_bytes

DPI = 150

_STYLE: dict[Any, Any] = {
    "axes.spines.top": False, "axes.spines.right": False, "axes.grid": True, "axes.axisbelow": True,
    "grid.color": "#e6e6e6", "legend.frameon": False, "legend.handlelength": 2.8,
    "font.size": 10, "axes.titlesize": 11,
    "text.parse_math": False,  # users' names stay text
    "svg.hashsalt": "treeprobe",
}  # fmt: skip

# Okabe and Ito's colours, which differ to colour-blind readers too.
_COLOURS = ("#D55E00", "#009E73", "#0072B2", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
GREY = "#777777"
_MARKERS = "os^DvPX*"
_LEGEND_INCHES = 0.75
"""The room that a figure's height allows for its legend."""


def _colour(place: int) -> str:
    """Beyond the palette, hues a golden angle apart, so that none comes back."""
    return _COLOURS[place] if place < len(_COLOURS) else to_hex(colorsys.hls_to_rgb(place * 0.618034 % 1, 0.33, 0.7))


def series_styles(names: list[str]) -> dict[str, dict[str, Any]]:
    """A colour of its own, and a marker, for each name."""
    return {
        name: {"color": _colour(place), "marker": _MARKERS[(place + place // 8) % 8]}
        for place, name in enumerate(names)
    }


def reference_styles(names: list[str]) -> dict[str, dict[str, Any]]:
    """A grey line for each baseline, told apart by the number of dots between its dashes."""
    return {
        name: {"color": GREY, "linewidth": 1.1, "dashes": (5, 2, *(1, 2) * place), "label": legend_label(name)}
        for place, name in enumerate(names)
    }


def legend_label(name: str) -> str:
    """The space keeps matplotlib from hiding a name that starts with _."""
    return f" {printable(name)}"


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width)


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Figure]:
    """A figure of that many inches, which needs no screen. Draw and write it inside the block."""
    with matplotlib.rc_context(_STYLE):
        yield Figure((width, height), dpi=DPI, layout="constrained")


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
