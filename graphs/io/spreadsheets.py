"""Tables as spreadsheets and scripts save them: separated by commas, semicolons or tabs."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, plain_name, read_lines

_SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon"}
_OPENING_LINES = 30
"""A table must start within this many lines that are not blank."""
_OPEN_CELL = re.compile(r'"(?:[^"]|"")*')

Lines = Iterator[tuple[int, str]]


def _with_straight_quotes(line: str, separator: str) -> str:
    """Curly quotes round a whole cell, as a word processor types them, become the straight ones of CSV."""
    if line.isascii():
        return line
    # The first alternative passes over what is in straight quotes. Marks beside a space are words of tokenised text.
    text = r'(?!\s)([^\u201c-\u201e"\t]+)(?<!\s)'
    pattern = rf'"[^"]*"?|(?<![^{separator}]) *[\u201c-\u201e]{text}[\u201c\u201d] *(?![^{separator}])'
    return re.sub(pattern, lambda match: f'"{match[1]}"' if match[1] else match[0], line)


def _cells(line: str, separator: str) -> list[str]:
    """One line's cells. Scripts write tab-separated text without quoting, so there a stray quote is text."""
    try:
        straight = _with_straight_quotes(line, separator)
        cells = next(csv.reader([straight], delimiter=separator, skipinitialspace=True, strict=True), [])
    except csv.Error:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _records(lines: Lines, separator: str, path: StrPath, lone: bool = False) -> Iterator[tuple[int, list[str]]]:
    """A ``lone`` column of CSV passes for one between tabs, but a cell of it may still span lines."""
    for first, line in lines:
        if separator == "\t" and not (lone and _OPEN_CELL.fullmatch(line)):
            cells = _cells(line, separator)
        else:
            # A quoted cell may go on over the next lines, which the reader then takes from the same iterator.
            opening = _with_straight_quotes(line.rstrip(), separator)
            text = (f"{part}\n" for part in chain([opening], (more.rstrip() for _, more in lines)))
            try:
                cells = next(csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True))
            except csv.Error as error:
                advice = 'put quotes round the whole cell, and write a quote inside it as ""'
                raise InputError(f"cannot read the row ({error}); {advice}", path, first) from None
            cells = [cell.strip() for cell in cells]
        if any(cells):
            yield first, cells


def _opening(lines: Lines, path: StrPath) -> list[tuple[int, str]]:
    opening = list(islice((numbered for numbered in lines if numbered[1].strip(" \t,;")), _OPENING_LINES))
    if not opening:
        raise InputError("is empty; check that it is the right file", path)
    return opening


def _fitted(
    records: Iterable[tuple[int, list[str]]], width: int, separator: str, path: StrPath
) -> Iterator[tuple[int, list[str]]]:
    for line, cells in records:
        if any(cells[width:]):
            cause = f"the row has {len(cells)} cells, not {width}"
            raise InputError(f"{cause}; put quotes round a cell that holds a {_SEPARATORS[separator]}", path, line)
        yield line, cells[:width] + [""] * (width - len(cells))


def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.lower())


def _header(path: StrPath, columns: Sequence[str]) -> tuple[int, list[str], Iterator[tuple[int, list[str]]]]:
    """The line that names most of these columns, its names, and the cells of the rows below it."""
    lines = read_lines(path, spreadsheet=True)
    opening = _opening(lines, path)
    guesses = (
        (place, separator, [column_name(cell) for cell in _cells(line, separator)])
        for place, (_, line) in enumerate(opening)
        for separator in _SEPARATORS
    )
    place, separator, names = max(guesses, key=lambda guess: len(set(columns) & set(guess[2])))
    if not set(columns) & set(names):  # so that a message can list the columns that the table does have
        separator = max(_SEPARATORS, key=lambda each: len(_cells(opening[0][1], each)))
        names = [column_name(cell) for cell in _cells(opening[0][1], separator)]
    width = max((place for place, name in enumerate(names, 1) if name), default=0)
    lone = len(names) == 1 and plain_name(path).suffix.lower() == ".csv"
    records = _records(chain(opening[place + 1 :], lines), separator, path, lone)
    return opening[place][0], names, _fitted(records, width, separator, path)


def _require_distinct(wanted: Sequence[str], names: Sequence[str], path: StrPath, header: int) -> None:
    if repeated := [name for name in wanted if names.count(name) > 1]:
        raise InputError(f"two columns are named {repeated[0]!r}; remove or rename one", path, header)


def read_any_table(path: StrPath, likely: Sequence[str]) -> tuple[int, list[str], Iterator[tuple[int, dict[str, str]]]]:
    """The header's line, its columns, and each row's line and cells. The header is known by its ``likely`` columns."""
    header, names, records = _header(path, likely)
    columns = [name for name in names if name]
    _require_distinct(columns, names, path, header)
    rows = (
        (line, {name: cell for name, cell in zip(names, cells) if name})
        for line, cells in records
        # Joined files repeat the header. In one column, that cannot be told from a row.
        if len(columns) == 1 or any(column_name(cell) != name for name, cell in zip(names, cells))
    )
    return header, columns, rows


def read_table(
    path: StrPath, columns: Sequence[str], optional: Sequence[str] = (), others: bool = False, blank: Sequence[str] = ()
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line and its cells by column, without the white space around them.

    The header may name its columns in any order and letter case, beside others, and under a title.
    A cell of ``columns`` is never empty, unless ``blank`` names its column.
    One of ``optional`` is "" where it is empty or absent.
    With ``others``, a row has instead every column that the header names, in the header's order.
    """
    header, names, records = _header(path, columns)
    if missing := [name for name in columns if name not in names]:
        cause = f"the header has no column {', '.join(map(repr, missing))}"
        raise InputError(f"{cause}; start the table with the row {','.join(columns)}", path, header)
    wanted = [name for name in names if name] if others else [*columns, *optional]
    _require_distinct(wanted, names, path, header)
    found = False
    for line, cells in records:
        row = dict(zip(names, cells))
        if all(column_name(row[name]) == name for name in columns):
            continue  # files that were joined have a header at each joint
        if empty := [name for name in columns if not row[name] and name not in blank]:
            raise InputError(f"the row has no {empty[0]}; fill it in, or remove the row", path, line)
        found = True
        yield line, {name: row.get(name, "") for name in wanted}
    if not found:
        raise InputError("has a header but no rows; check that it is the right file", path, header)


def read_rows(path: StrPath, width: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the line and the ``width`` cells of each row of a table without a header. One title row is passed over."""
    lines = read_lines(path, spreadsheet=True)
    opening = _opening(lines, path)

    def filled(line: str, separator: str) -> int:
        return sum(map(bool, _cells(line, separator)))

    separator = max(_SEPARATORS, key=lambda each: sum(filled(line, each) == width for _, line in opening))
    if not any(filled(line, separator) == width for _, line in opening):
        cause = f"expected {width} cells, separated by tabs, commas or semicolons, but found {quote(opening[0][1])}"
        raise InputError(f"{cause}; check that it is the right file", path, opening[0][0])
    titled = filled(opening[0][1], separator) <= 1 < width
    for line, cells in _fitted(_records(chain(opening[titled:], lines), separator, path), width, separator, path):
        if not all(cells):
            raise InputError(
                f"cell {cells.index('') + 1} of {width} is empty; fill it in, or remove the row", path, line
            )
        yield line, cells
