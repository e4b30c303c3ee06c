"""A design: a table in which every item has a row for every condition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.io.spreadsheets import column_name, read_table
from treeprobe.graphs.text.spelling import Texts, as_texts, composed

Row = tuple[int, dict[str, str]]
"""A line's number, and its cells by column."""


@dataclass(frozen=True)
class Group:
    """Items that are analysed together."""

    labels: dict[str, str]
    """The cells that set it apart from the design's other groups."""
    items: dict[str, dict[str, list[int]]]
    """The places of each item's rows in each condition. Several rows are averaged."""

    def means(self, scores: NDArray[np.float64], conditions: Sequence[str]) -> NDArray[np.float64]:
        """From scores [seed, row] to [seed, item, condition]."""
        means = [[scores[:, item[name]].mean(1) for name in conditions] for item in self.items.values()]
        return np.array(means).transpose(2, 0, 1)


@dataclass(frozen=True)
class Design:
    path: StrPath
    rows: list[Row]
    groups: list[Group]
    conditions: list[str]


def clean_rows(
    path: StrPath, columns: Sequence[str], optional: Sequence[str] = (), others: bool = False, blank: Sequence[str] = ()
) -> Iterator[Row]:
    """Cells with composed accents and single spaces, since a model would score any other spelling differently."""
    for line, row in read_table(path, columns, optional, others, blank):
        cells = {column: " ".join(composed(cell).split()) for column, cell in row.items()}
        if hidden := [cell for cell in cells.values() if not cell.isprintable()]:
            raise InputError(f"{quote(hidden[0])} holds an invisible character; type the cell again", path, line)
        yield line, cells


def column_names(names: Texts) -> list[str]:
    """The columns that a user names for grouping or averaging, as the reader spells them."""
    found = list(dict.fromkeys(column_name(name) for name in as_texts(names)))
    if taken := [name for name in found if name in ("item", "condition")]:
        raise InputError(f"the column {taken[0]!r} cannot be used to group or average rows; name another")
    return found


def _described(cells: dict[str, str], columns: Sequence[str]) -> str:
    return ", ".join(f"{column} {quote(cells[column])}" for column in columns)


def cross(path: StrPath, rows: list[Row], by: Sequence[str] = (), average_over: Sequence[str] = ()) -> Design:
    """Refuse rows in which an item repeats a condition or lacks one, or has unlike rows to average in two of them."""
    item_columns, cell_columns = ["item", *by], ["condition", *average_over]
    found: dict[tuple[str, ...], dict[str, dict[tuple[str, ...], int]]] = {}
    for place, (line, cells) in enumerate(rows):
        item = found.setdefault(tuple(cells[name] for name in by), {}).setdefault(cells["item"], {})
        if (first := item.setdefault(tuple(cells[name] for name in cell_columns), place)) != place:
            cause = f"{_described(cells, item_columns + cell_columns)} is on line {rows[first][0]} too"
            advice = "remove one row, or name the column in which they differ with --by or --average-over"
            raise InputError(f"{cause}; {advice}", path, line)

    first_rows = {cells["condition"]: place for place, (_, cells) in reversed(list(enumerate(rows)))}
    conditions, groups = sorted(first_rows, key=first_rows.__getitem__), []
    for labels, items in found.items():
        group = Group(dict(zip(by, labels)), {})
        for name, item in items.items():
            line, cells = rows[min(item.values())]
            versions = dict.fromkeys(key[1:] for key in item)
            keys = [(condition, *version) for condition in conditions for version in versions]
            for key in keys:
                if key not in item:
                    lacking = _described(dict(zip(cell_columns, key)), cell_columns)
                    cause = f"{_described(cells, item_columns)} has no row for {lacking}"
                    seen = f"that condition is first on line {rows[first_rows[key[0]]][0]}"
                    raise InputError(f"{cause}; add the row, or correct a misspelled name ({seen})", path, line)
            group.items[name] = {each: [item[key] for key in keys if key[0] == each] for each in conditions}
        if len(items) < 2:
            cause = f"{_described(cells, item_columns)} is the only item, and a test over items needs two at least"
            raise InputError(f"{cause}; add more", path, line)
        groups.append(group)
    return Design(path, rows, groups, conditions)


def read_design(path: StrPath, by: Texts = (), average_over: Texts = ()) -> Design:
    """Items with the columns item, condition, before and target, and any others.

    Rows that differ in a column of ``by`` are analysed apart. Those of one item and condition that differ in a column
    of ``average_over``, such as the gender of a counterbalanced word, are averaged.
    """
    by, average_over = column_names(by), column_names(average_over)
    columns = ["item", "condition", "before", "target", *by, *average_over]
    rows = list(clean_rows(path, columns, others=True, blank=["before"]))
    return cross(path, rows, by, average_over)
