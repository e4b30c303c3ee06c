"""A report as one self-contained HTML page, as Markdown, and its tables as LaTeX."""

import base64
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from treeprobe.graphs.errors import printable
from treeprobe.tasks.reporting.figures import DPI
from treeprobe.tasks.reporting.pages import Block, Entry, Grid


def _markdown_text(value: object) -> str:
    return re.sub(r"[\\`*_\[\]|#$~!&<>]", r"\\\g<0>", printable(str(value)))


def page(template: str, title: str, blocks: Sequence[Block]) -> str:
    """Fill in report.html or report.md. Whatever a template prints is escaped for its format."""
    html = template.endswith(".html")
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=html,
        finalize=(lambda value: printable(str(value))) if html else _markdown_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.tests["a"] = lambda block, kind: type(block).__name__ == kind
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["inches"] = lambda png: round(int.from_bytes(png[16:20], "big") / DPI, 2)  # its header's width
    return environment.get_template(template).render(title=title, blocks=blocks)


_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"}, "\\": r"\textbackslash{}", "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}", "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
    "*": "{*}", "\u2013": "--", "\u2212": "$-$", "\u2032": "$'$",
}  # fmt: skip


def _latex_text(text: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d)", "\u2212", printable(text)).translate(str.maketrans(_LATEX))


def _stacked(lines: Sequence[str], side: str) -> str:
    text = r" \\ ".join(lines)
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}" if len(lines) > 1 else text


def latex_table(grid: Grid) -> str:
    """A float for a document that uses booktabs and graphicx. It shrinks if it is wider than the text."""

    def shown(entry: Entry, side: str) -> str:
        text = rf"\textbf{{{_latex_text(entry.text)}}}" if entry.strong else _latex_text(entry.text)
        return _stacked([text, rf"{{\scriptsize {_latex_text(entry.remark)}}}"], side) if entry.remark else text

    columns = "".join("l" if place < grid.text_columns else "r" for place in range(len(grid.header)))
    titles = ([_latex_text(line) for line in textwrap.wrap(title, 12, break_long_words=False)] for title in grid.header)
    lines = [
        "% Needs \\usepackage{booktabs,graphicx}, and LuaLaTeX or XeLaTeX if a name has letters beyond Latin.",
        r"\begin{table*}\centering",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}\toprule",
        " & ".join(map(_stacked, titles, columns)) + r" \\ \midrule",
        *(" & ".join(map(shown, entries, columns)) + r" \\" for entries in grid.entries()),
        r"\bottomrule\end{tabular}}",
        rf"\caption{{{_latex_text(grid.caption)}}}\label{{tab:{grid.name}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"
