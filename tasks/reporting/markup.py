"""A report as one self-contained HTML page, as Markdown, and its tables as LaTeX."""

import base64
import re
import textwrap
from collections.abc import Sequence
from html import escape

from treeprobe.graphs.errors import printable
from treeprobe.tasks.reporting.pages import Block, Cell, Grid, Heading, Paragraph, Picture

_MEDIA = {"png": "image/png", "svg": "image/svg+xml"}
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2128; background: white; max-width: 72rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
p, figcaption { max-width: 50rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d0d7de }
nav a { margin-right: 1rem; color: #0b5cad; display: inline-block }
figure { margin: 1.5rem 0 }
figure div { overflow-x: auto }
figcaption, small { color: #57606a }
figcaption { font-size: .9rem; margin: .4rem 0 }
img.png { max-width: 100% }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; text-align: left; vertical-align: top; border-bottom: 1px solid #e6e9ec }
th { border-bottom: 2px solid #8c959f; vertical-align: bottom }
.figure { text-align: right }
td.figure { white-space: nowrap }
td small { display: block }
.warning { background: #fff4e0; border-left: 4px solid #d55e00; padding: .5rem .8rem }
"""


def _html_text(text: str) -> str:
    return escape(printable(text))


def _html_table(grid: Grid) -> str:
    def row(cells: Sequence[Cell], tag: str) -> str:
        parts = []
        for place, cell in enumerate(cells):
            text = f"<b>{_html_text(cell.text)}</b>" if cell.strong else _html_text(cell.text)
            remark = cell.remark and f" <small>{_html_text(cell.remark)}</small>"
            kind = ' class="figure"' * (place >= grid.text_columns)
            parts.append(f"<{tag}{kind}>{text}{remark}</{tag}>")
        return f"<tr>{''.join(parts)}</tr>"

    head, body = row(list(map(Cell, grid.header)), "th"), "\n".join(row(cells, "td") for cells in grid.cells())
    table = f"<table><thead>{head}</thead><tbody>\n{body}\n</tbody></table>"
    return f"<figure><figcaption>{_html_text(grid.caption)}</figcaption><div>{table}</div></figure>"


def html_page(title: str, blocks: Sequence[Block]) -> str:
    links, parts = [], []
    for place, block in enumerate(blocks):
        if isinstance(block, Heading):
            parts.append(f'<h{block.level} id="part-{place}">{_html_text(block.text)}</h{block.level}>')
            links += [f'<a href="#part-{place}">{_html_text(block.text)}</a>'] * (block.level == 2)
        elif isinstance(block, Paragraph):
            kind = ' class="warning"' * block.warning
            parts.append(f"<p{kind}>{_html_text(block.text)}</p>")
        elif isinstance(block, Grid):
            parts.append(_html_table(block))
        else:
            kind, content = next(iter(block.files.items()))
            source, caption = f"data:{_MEDIA[kind]};base64,{base64.b64encode(content).decode()}", block.caption
            image = f'<img class="{kind}" alt="{_html_text(caption)}" src="{source}">'
            parts.append(f"<figure><div>{image}</div><figcaption>{_html_text(caption)}</figcaption></figure>")
    opening = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{_html_text(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>",
        f"<h1>{_html_text(title)}</h1>\n<nav>{' '.join(links)}</nav>",
    ]
    return "\n".join([*opening, *parts, "</body>\n</html>\n"])


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|#$~!&<>]", r"\\\g<0>", printable(text))


def _markdown_table(grid: Grid) -> str:
    def shown(cell: Cell) -> str:
        text = f"**{_markdown_text(cell.text)}**" if cell.strong else _markdown_text(cell.text)
        return text + (cell.remark and f" ({_markdown_text(cell.remark)})")

    rules = ["---" if place < grid.text_columns else "--:" for place in range(len(grid.header))]
    rows = [map(_markdown_text, grid.header), rules, *(map(shown, cells) for cells in grid.cells())]
    return "\n".join([_markdown_text(grid.caption), "", *(f"| {' | '.join(row)} |" for row in rows)])


def markdown_page(title: str, blocks: Sequence[Block]) -> str:
    parts = [f"# {_markdown_text(title)}"]
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(f"{'#' * block.level} {_markdown_text(block.text)}")
        elif isinstance(block, Paragraph):
            parts.append("> " * block.warning + _markdown_text(block.text))
        elif isinstance(block, Picture):
            parts.append(f"![](figures/{block.name}.{next(iter(block.files))})\n\n{_markdown_text(block.caption)}")
        else:
            parts.append(_markdown_table(block))
    return "\n\n".join(parts) + "\n"


_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"}, "\\": r"\textbackslash{}", "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}", "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
    "*": "{*}", "\u2013": "--", "\u2212": "$-$", "\u2032": "$'$",
}  # fmt: skip


def _latex_text(text: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d)", "\u2212", printable(text)).translate(str.maketrans(_LATEX))


def _stacked(lines: Sequence[str], side: str) -> str:
    return (
        rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}" + r" \\ ".join(lines) + r"\end{tabular}"
        if lines[1:]
        else "".join(lines)
    )


def latex_table(grid: Grid) -> str:
    """A float for a document that uses booktabs and graphicx. It shrinks if it is wider than the text."""

    def shown(cell: Cell, side: str) -> str:
        text = rf"\textbf{{{_latex_text(cell.text)}}}" if cell.strong else _latex_text(cell.text)
        return _stacked([text, *[rf"{{\scriptsize {_latex_text(cell.remark)}}}"] * bool(cell.remark)], side)

    columns = "".join("l" if place < grid.text_columns else "r" for place in range(len(grid.header)))
    titles = ([_latex_text(line) for line in textwrap.wrap(title, 12, break_long_words=False)] for title in grid.header)
    lines = [
        "% Needs \\usepackage{booktabs,graphicx}, and LuaLaTeX or XeLaTeX if a name has letters beyond Latin.",
        r"\begin{table*}\centering",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}\toprule",
        " & ".join(map(_stacked, titles, columns)) + r" \\ \midrule",
        *(" & ".join(map(shown, cells, columns)) + r" \\" for cells in grid.cells()),
        r"\bottomrule\end{tabular}}",
        rf"\caption{{{_latex_text(grid.caption)}}}\label{{tab:{grid.name}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"
