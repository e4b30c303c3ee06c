"""Inputs that are given in memory. Each becomes the text of a file, so one reader checks both and one digest fits."""

import csv
import hashlib
import io
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import InMemory, StrPath

Source = StrPath | Iterable[Any]
"""A file or several, or in their place what they would hold."""


def in_memory(text: str | Iterable[str], name: str = "<text>") -> InMemory:
    """A text, or its lines, as a stand-in for the path of a file to read. Messages and records use ``name``."""
    whole = text if isinstance(text, str) else "".join(line.removesuffix("\n") + "\n" for line in text)
    content = whole.encode(errors="surrogatepass")  # which the reader then refuses, with its line
    return InMemory(name, (), hashlib.sha256(content).hexdigest(), content)


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def listed(given: Source) -> list[Any]:
    """The paths or entries of a source. A data frame gives a dictionary for each row, with None in an empty cell."""
    source: Any = given
    if hasattr(source, "columns"):
        return list(source.astype(object).where(source.notna(), None).to_dict("records"))
    return list(source) if isinstance(source, Iterable) and not isinstance(source, str | Mapping) else [source]


def as_files(given: Source, role: str, write: Callable[[Any], str]) -> list[StrPath]:
    """Paths as they are, and anything else as one file in memory, in which ``write`` gives each entry's text."""
    values, name, texts = listed(given), f"<{role}>", []
    if all(map(is_path, values)):
        return values
    for number, value in enumerate(values, 1):
        try:
            texts.append(write(value))
        except InputError as error:
            raise InputError(str(error), name, number) from None
    return [in_memory(texts, name)]


def as_table(given: Source, role: str) -> StrPath:
    """A path as it is, and a data frame or a list of dictionaries as a CSV file in memory, whose header is line 1."""
    if isinstance(given, str | os.PathLike):
        return given
    rows, name, text = listed(given), f"<{role}>.csv", io.StringIO()
    for line, row in enumerate(rows, 2):
        if not isinstance(row, Mapping):
            raise InputError(f"{quote(row)} is no row; give a data frame, or a dictionary for each row", name, line)
    writer = csv.DictWriter(text, list({key: None for row in rows for key in row}), quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows({key: None if cell != cell else cell for key, cell in row.items()} for row in rows)  # NaN is empty
    return in_memory(text.getvalue(), name)
