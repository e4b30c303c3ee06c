"""Replacing words in a text file, and leaving every other byte of the text as it is."""

import codecs
import io
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath, find_encoding, open_bytes, read_lines, write_bytes

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF32_BE: "utf-32-be", codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}  # fmt: skip


@dataclass(frozen=True)
class Replacement:
    line: int
    start: int
    """In characters from 0, in the line as ``read_lines`` gives it."""
    old: str
    new: str


def _replaced(line: str, replacements: Iterable[Replacement], path: StrPath) -> str:
    parts, done = [], 0
    for each in replacements:
        if each.start < done or not line.startswith(each.old, each.start):
            raise InputError("changed while it was being rewritten; repeat the command", path, each.line)
        parts += [line[done : each.start], each.new]
        done = each.start + len(each.old)
    return "".join(parts) + line[done:]


def replace_words(
    source: StrPath, target: StrPath, replacements: Iterable[Replacement], overwrite: bool = False
) -> None:
    """Stream a copy with the replacements, which come in the text's order. It is compressed as its name says."""
    by_line = groupby(replacements, lambda each: each.line)
    with open_bytes(source) as stream, write_bytes(target, overwrite) as copy:
        # An encoding with its byte order named reads a byte-order mark as a character, and writes it back.
        start = stream.peek(4)
        encoding = next((name for mark, name in _MARKS.items() if start.startswith(mark)), find_encoding(stream))
        exact_lines = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
        due, edits = next(by_line, (0, iter(())))
        for (number, line), exact in zip(read_lines(source), exact_lines):
            if number == due:
                lead = len(exact.rstrip("\r\n")) - len(line)
                exact = exact[:lead] + _replaced(line, edits, source) + exact[lead + len(line) :]
                due, edits = next(by_line, (0, iter(())))
            copy.write(exact.encode(encoding))
        if due:
            raise InputError("changed while it was being rewritten; repeat the command", source, due)
        copy.write(exact_lines.read().encode(encoding))  # a file can be a byte-order mark and no line
