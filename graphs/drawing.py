"""Drawings of a sentence's graph, for the terminal and as SVG."""

import unicodedata
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from treeprobe.graphs.errors import InputError, printable
from treeprobe.graphs.io.files import StrPath, write_text
from treeprobe.graphs.trees import Tree

_MAX_INDENT = 40
_CHARACTER, _GAP, _ROW, _MARGIN = 7.9, 12, 44, 14  # pixels, for a 13-pixel monospaced font


def _captions(tree: Tree, words: Sequence[str], node: int) -> tuple[str, str]:
    """A node's label or relation, and its word. Either can be empty."""
    word = words[tree.words[node]] if tree.words[node] >= 0 else ""
    return printable(tree.labels[node] or tree.relations[node]), printable(word)


def _children(tree: Tree) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in tree.parents]
    for node in sorted(range(len(tree.parents)), key=tree.slots.__getitem__):
        if tree.parents[node] >= 0:
            children[tree.parents[node]].append(node)
    return children


def draw_text(tree: Tree, words: Sequence[str]) -> str:
    """An outline with a node on each line. Past 40 levels, the depth is written instead of drawn."""
    children = _children(tree)
    lines = []
    pending = [(tree.parents.index(-1), 0, "", "")]
    while pending:
        node, depth, branch, indent = pending.pop()
        label, word = _captions(tree, words, node)
        if node >= len(words):
            caption = (label or "•") + (word and f" [{word}]")
        else:
            caption = word + (label and f" ({label})")
        lines.append(branch + (f"({depth}) " if depth > _MAX_INDENT else "") + caption)
        for child in reversed(children[node]):
            fork, below = ("└─ ", "   ") if child == children[node][-1] else ("├─ ", "│  ")
            pending.append((child, depth + 1, indent + fork, indent + below * (depth + 1 < _MAX_INDENT)))
    return "\n".join(lines)


def _width(text: str) -> float:
    return _CHARACTER * sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def _layout(tree: Tree, captions: list[tuple[str, str]], count: int) -> tuple[list[float], list[int], float]:
    """Each node's x and row, and the total width. The words keep their order, a column each."""
    children = _children(tree)
    x, edge = [0.0] * len(captions), float(_MARGIN)
    for word in range(count):
        width = max(map(_width, captions[word])) + _GAP
        x[word], edge = edge + width / 2, edge + width
    for phrase in range(count, len(captions)):
        x[phrase] = sum(x[child] for child in children[phrase]) / len(children[phrase])
    if len(captions) > count:
        top = max(tree.heights)
        return x, [top - height for height in tree.heights], edge + _MARGIN
    rows = [0] * count
    for word in sorted(range(count), key=tree.heights.__getitem__, reverse=True)[1:]:
        rows[word] = rows[tree.parents[word]] + 1
    return x, rows, edge + _MARGIN


def draw_svg(
    tree: Tree, words: Sequence[str], colours: Mapping[int, str] | None = None, key: Sequence[str] = ()
) -> str:
    """A self-contained SVG picture. ``colours`` gives chosen nodes a background, and the lines of ``key`` go below."""
    captions = [_captions(tree, words, node) for node in range(len(tree.parents))]
    x, rows, width = _layout(tree, captions, len(words))
    y = [_MARGIN + row * _ROW for row in rows]
    text_lines = [[text for text in pair if text] for pair in captions]
    height = max(y) + 30 + _MARGIN + 18 * len(key)
    width = max([width, *(_width(line) + 2 * _MARGIN for line in key)])
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        f'viewBox="0 0 {width:.0f} {height}" font-family="monospace" font-size="13" text-anchor="middle">',
        f"<title>{escape(printable(' '.join(words)))}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for node, parent in enumerate(tree.parents):
        if parent >= 0:
            top = y[parent] + 15 * len(text_lines[parent])
            # An edge spreads out within one row and then drops straight, so that it crosses no other.
            bend = f"L{x[node]:.1f} {y[parent] + _ROW}" if len(captions) > len(words) else ""
            route = f"M{x[parent]:.1f} {top}{bend}L{x[node]:.1f} {y[node]}"
            parts.append(f'<path d="{route}" fill="none" stroke="#8a94a0"/>')
    for node, (label, word) in enumerate(captions):
        if not text_lines[node] and node in (colours or {}):  # a phrase without a label
            fill = escape((colours or {})[node])
            parts.append(f'<circle cx="{x[node]:.1f}" cy="{y[node]}" r="8" fill="{fill}" stroke="#8a94a0"/>')
            continue
        box = max(_width(label), _width(word)) + 4
        parts.append(
            f'<rect x="{x[node] - box / 2:.1f}" y="{y[node]}" width="{box:.1f}" rx="3" '
            f'height="{15 * len(text_lines[node])}" fill="{escape((colours or {}).get(node, "white"))}"/>'
        )
        word_style = 'font-style="italic" fill="#555"' if node >= len(words) else 'font-weight="bold"'
        styled = [(text, style) for text, style in ((label, 'fill="#1b5e9e"'), (word, word_style)) if text]
        for line, (text, style) in enumerate(styled):
            parts.append(f'<text x="{x[node]:.1f}" y="{y[node] + 12 + 15 * line}" {style}>{escape(text)}</text>')
    for number, text in enumerate(key):
        place = f'x="{_MARGIN}" y="{max(y) + 48 + 18 * number}" text-anchor="start"'
        parts.append(f'<text {place} fill="#555">{escape(printable(text))}</text>')
    return "\n".join([*parts, "</svg>\n"])


def save_svg(drawing: str, path: StrPath, overwrite: bool = False) -> None:
    if Path(path).suffix.lower() != ".svg":
        raise InputError("drawings are SVG; give the file a name that ends in .svg", path)
    write_text(path, drawing, overwrite)
