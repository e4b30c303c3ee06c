"""Items and names: reading a user's, or the model-written ones that are shipped."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from os import PathLike
from pathlib import Path

from treeprobe.graphs.errors import InputError, quote, unknown_name
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.io.memory import Source, as_table, listed
from treeprobe.graphs.io.spreadsheets import read_table
from treeprobe.graphs.text.spelling import straightened
from treeprobe.tasks.probing.designs import clean_rows

SHIPPED = Path(__file__).with_name("shipped")
ITEMS, NAMES = SHIPPED / "items.csv", SHIPPED / "names.csv"

ITEM_COLUMNS = ("item", "construction", "structure", "pronoun_gender", "context")
STRUCTURES = ("licit", "principle-c")
GENDERS = ("f", "m")
CELLS = tuple(product(STRUCTURES, GENDERS))
PRONOUNS = {"he": "m", "him": "m", "his": "m", "she": "f", "her": "f"}

_UNISEX_SHARE = 0.05
_COUNTS = ("count", "count_other_gender")
_NO_COUNT = ("", "-", "na", "n/a", "nan", "null", "none")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,.' ])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,]0+)?")
_PLAIN = re.compile(r"[0-9]+(?:[.,][0-9]+)?(?:e[-+]?[0-9]{1,2})?", re.IGNORECASE)
_GENDER_WORDS = {"f": "f", "m": "m", "female": "f", "male": "m", "feminine": "f", "masculine": "m"}

Names = Mapping[str, str]
"""Each name's gender."""


@dataclass(frozen=True)
class Context:
    line: int
    item: str
    construction: str
    structure: str
    gender: str
    text: str


@dataclass(frozen=True)
class Item:
    id: str
    construction: str
    contexts: tuple[str, ...]
    """In the order of ``CELLS``."""


@dataclass(frozen=True)
class Finding:
    """A fault in materials. An error stops a probe; anything else is a warning."""

    kind: str
    message: str
    path: str
    line: int | None = None
    error: bool = False

    def as_error(self) -> InputError:
        return InputError(self.message, self.path, self.line)


def _gender(cell: str, path: StrPath, line: int) -> str:
    if cell.lower() not in _GENDER_WORDS:
        raise InputError(f"unknown gender {quote(cell)}; write f or m", path, line)
    return _GENDER_WORDS[cell.lower()]


def items_file(items: Source | None) -> StrPath | None:
    """A path or None as it is, and a table or what ``read_items`` gives as a file in memory."""
    if items is None or isinstance(items, str | PathLike):
        return items

    def rows(item: Item) -> list[dict[str, str]]:
        cells = zip(CELLS, item.contexts)
        return [dict(zip(ITEM_COLUMNS, (item.id, item.construction, *cell, text))) for cell, text in cells]

    return as_table(
        [row for each in listed(items) for row in (rows(each) if isinstance(each, Item) else [each])], "items"
    )


def names_file(names: Source | None) -> StrPath | None:
    """Likewise for a table of names, or a dictionary from each name to its gender."""
    if isinstance(names, Mapping):
        names = [{"name": name, "gender": gender} for name, gender in names.items()]
    return None if names is None else as_table(names, "names")


def read_contexts(path: StrPath) -> list[Context]:
    contexts, spellings = [], dict[str, str]()
    for line, row in clean_rows(path, ITEM_COLUMNS):
        if (structure := re.sub(r"[\s_-]+", "-", row["structure"].lower())) not in STRUCTURES:
            raise InputError(unknown_name("structure", row["structure"], STRUCTURES), path, line)
        construction = spellings.setdefault(row["construction"].casefold(), row["construction"])
        gender = _gender(row["pronoun_gender"], path, line)
        contexts.append(Context(line, row["item"], construction, structure, gender, row["context"]))
    return contexts


def group_contexts(contexts: list[Context]) -> dict[tuple[str, str], list[Context]]:
    """The rows of each construction and item."""
    groups: dict[tuple[str, str], list[Context]] = {}
    for context in contexts:
        groups.setdefault((context.construction, context.item), []).append(context)
    return groups


def design_errors(contexts: list[Context], path: StrPath) -> Iterator[Finding]:
    """Each item needs each structure with each pronoun gender once, and a construction needs two items."""
    groups, lines = group_contexts(contexts), dict[str, list[int]]()
    for (construction, item), rows in groups.items():
        title, seen = f"item {quote(item)} of {quote(construction)}", dict[tuple[str, str], int]()
        lines.setdefault(construction, []).append(rows[0].line)
        for row in rows:
            if (first := seen.setdefault((row.structure, row.gender), row.line)) != row.line:
                message = f"{title} has its {row.structure}, {row.gender} row on line {first} too; remove one"
                yield Finding("repeated cell", message, str(path), row.line, error=True)
        if missing := [f"{structure}, {gender}" for structure, gender in CELLS if (structure, gender) not in seen]:
            message = f"{title} has no row for {' or '.join(missing)}; give it both structures with both genders"
            yield Finding("missing cell", message, str(path), rows[0].line, error=True)
    for construction, found in lines.items():
        if len(found) < 2:
            message = f"{quote(construction)} has one item, and a test over items needs two at least; add more"
            yield Finding("too few items", message, str(path), found[0], error=True)


def read_items(path: Source | None = None) -> list[Item]:
    """The items of a CSV file, or the shipped ones."""
    contexts = read_contexts(file := items_file(path) or ITEMS)
    if error := next(design_errors(contexts, file), None):
        raise error.as_error()
    return [
        Item(item, construction, tuple(row.text for row in sorted(rows, key=lambda row: (row.structure, row.gender))))
        for (construction, item), rows in group_contexts(contexts).items()
    ]


def _count(cell: str) -> float | None:
    """A number as a spreadsheet saves it: 1200, 1200.0, 1,200, 1.200 or 1.2E+03. None if the cell is no number."""
    cell = straightened(unicodedata.normalize("NFKC", cell))  # full-width digits too
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    return float(cell.replace(",", ".")) if _PLAIN.fullmatch(cell) else None


def read_name_rows(path: StrPath) -> list[tuple[int, dict[str, str]]]:
    rows = []
    for line, row in clean_rows(path, ("name", "gender"), _COUNTS):
        if re.fullmatch(r"""["\u00ab].*|.*["\u00bb]|'.*'""", straightened(row["name"])):
            raise InputError(f"the name {quote(row['name'])} has a quotation mark in it; remove the mark", path, line)
        for column in _COUNTS:
            if row[column].lower() not in _NO_COUNT and _count(row[column]) is None:
                cause = f"{column} is {quote(row[column])}, which is not a count"
                raise InputError(f"{cause}; write a number such as 1200, or leave the cell empty", path, line)
        rows.append((line, {**row, "gender": _gender(row["gender"], path, line)}))
    return rows


def is_shared(row: dict[str, str]) -> bool:
    """Whether the row's own counts, if it has them, give a fair part of the name to the other gender."""
    own, other = (_count(row[column]) for column in _COUNTS)
    return own is not None and other is not None and other > _UNISEX_SHARE * (own + other)


def read_register(path: StrPath | None = None) -> tuple[dict[str, str], set[str]]:
    """Each name's gender from a list such as a birth register, and apart, the names that it gives to both."""
    genders, shared = dict[str, str](), set[str]()
    for _, row in read_name_rows(path or NAMES):
        if genders.setdefault(row["name"], row["gender"]) != row["gender"] or is_shared(row):
            shared.add(row["name"])
    return {name: gender for name, gender in genders.items() if name not in shared}, shared


def name_errors(rows: list[tuple[int, dict[str, str]]], path: StrPath) -> Iterator[Finding]:
    seen: dict[str, tuple[int, str]] = {}
    for line, row in rows:
        first, gender = seen.setdefault(row["name"], (line, row["gender"]))
        if gender != row["gender"]:
            message = f"{quote(row['name'])} has the other gender on line {first}; remove both rows"
            yield Finding("unisex name", message, str(path), line, error=True)
        elif first != line:
            yield Finding(
                "repeated name", f"{quote(row['name'])} is on line {first} too, and counts once", str(path), line
            )


def read_names(path: Source | None = None) -> dict[str, str]:
    """Each name's gender, from a CSV file or the shipped list."""
    rows = read_name_rows(file := names_file(path) or NAMES)
    if error := next((finding for finding in name_errors(rows, file) if finding.error), None):
        raise error.as_error()
    return {row["name"]: row["gender"] for _, row in rows}


@cache
def doubtful_names() -> dict[str, list[str]]:
    """Names that are also "unisex", a "place" or a "word"."""
    doubts: dict[str, list[str]] = {}
    for _, row in read_table(SHIPPED / "doubtful-names.csv", ("name", "doubt")):
        doubts.setdefault(row["name"], []).append(row["doubt"])
    return doubts
