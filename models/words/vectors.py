"""Word vector files: the text formats of GloVe and word2vec, binary files, and the agreement paper's matrix."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, read_lines, write_bytes
from treeprobe.models.words.binary_vectors import is_binary, read_binary
from treeprobe.models.words.embed_matrix import is_embed_matrix, read_embed_matrix, vocabulary_beside

_HEADER = re.compile(r"([0-9]{1,12}) ([0-9]{1,6})")
_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|[-+]?(nan|inf)", re.IGNORECASE)
_CHUNK = 4096


@dataclass(frozen=True)
class WordVectors:
    """The contents of a file of word vectors: the words, and a row of the table for each."""

    words: list[str]
    table: NDArray[np.float32]
    """[words, width]."""
    duplicates: int = 0
    """How many rows were dropped because an earlier row had their word."""
    wordless: int = 0
    """How many rows were dropped because their word was blank."""


def _split(line: str, width: int | None, path: StrPath, number: int) -> tuple[str, str]:
    """A row's word and its values. A word may hold spaces, unless what follows one looks like a value."""
    fields = [field for field in line.split(" ") if field]
    if len(fields) - 1 == width:
        return fields[0], " ".join(fields[1:])
    if len(fields) == width and line.startswith(" ") and all(map(_NUMBER.fullmatch, fields)):
        return "", " ".join(fields)
    cut = len(fields)
    while cut > 1 and _NUMBER.fullmatch(fields[cut - 1]):
        cut -= 1
    found = len(fields) - cut
    if width is None and not found:
        raise InputError("expected a word and then its values; is this a GloVe or word2vec text file?", path, number)
    if width is not None and found != width:
        raise InputError(f"expected {width} values, found {found}; correct or remove the row", path, number)
    return " ".join(fields[:cut]), " ".join(fields[cut:])


def _floats(rows: Sequence[str]) -> NDArray[np.float32] | None:
    try:
        with np.errstate(over="ignore"):
            table = np.loadtxt(rows, np.float32, comments=None, delimiter=" ", ndmin=2)
    except ValueError:
        return None
    return table if np.isfinite(table).all() else None


def _parse(chunk: list[tuple[int, str]], width: int, path: StrPath) -> tuple[Sequence[str], NDArray[np.float32]]:
    """The words and values of some numbered lines."""
    if len(chunk) == _CHUNK:  # a small file is not worth loading a compiler for
        from treeprobe.models.backends.fused.decimals import parse_decimals

        words, _, rows = zip(*(line.partition(" ") for _, line in chunk))
        plain = np.empty((len(chunk), width), np.float32)
        if all(words) and parse_decimals(np.frombuffer("\n".join([*rows, ""]).encode(), np.uint8), plain):
            return words, plain
    words, rows = zip(*(_split(line, width, path, number) for number, line in chunk))
    if (table := _floats(rows)) is not None:
        return words, table
    line, row = next((line, row) for (line, _), row in zip(chunk, rows) if _floats([row]) is None)
    value = next((value for value in row.split(" ") if _floats([value]) is None), row)
    raise InputError(f"{quote(value)} is not a finite number; write values as in -0.25 or 1e-3", path, line)


def vector_files(path: StrPath) -> list[StrPath]:
    """The files that ``read_vectors`` reads."""
    return [path, vocabulary_beside(path)] if is_embed_matrix(path) else [path]


def _distinct(words: list[str], table: NDArray[np.float32], duplicates: int, path: StrPath) -> WordVectors:
    """Each word's first row. ``duplicates`` were dropped already."""
    places: dict[str, int] = {}
    for place, word in enumerate(words):
        if word:
            places.setdefault(word, place)
    if not places:
        raise InputError("has values but no words; check that it is the right file", path)
    dropped, wordless = len(words) - len(places), words.count("")
    kept = table[list(places.values())] if dropped else table
    return WordVectors(list(places), kept, duplicates + dropped - wordless, wordless)


def read_vectors(path: StrPath, keep_blanks: bool = True) -> WordVectors:
    """Read a word and its values from each line, after word2vec's ``rows width`` header if there is one.

    The binary files of word2vec and fastText are read through gensim.

    A pickle is read as the agreement paper's ``embed_matrix``, whose words are in the ``word2idx`` beside it. That has
    zeros for the words that GloVe lacks, which without ``keep_blanks`` are left out.
    """
    if is_embed_matrix(path):
        return WordVectors(*read_embed_matrix(path, keep_blanks))
    if is_binary(path):
        return _distinct(*read_binary(path), path)
    tidied = ((number, line.replace("\t", " ").rstrip(" ")) for number, line in read_lines(path))
    lines = (numbered for numbered in tidied if numbered[1])
    first = next(lines, None)
    if first is None:
        raise InputError("has no vectors; check that it is the right file", path)
    header = _HEADER.fullmatch(first[1])
    width = int(header[2]) if header else _split(first[1], None, path, first[0])[1].count(" ") + 1
    rows = lines if header else chain([first], lines)

    words: list[str] = []
    tables = []
    while width and (chunk := list(islice(rows, _CHUNK))):
        new_words, table = _parse(chunk, width, path)
        words += new_words
        tables.append(table)
    if not words:
        raise InputError("has no vectors; check that it is the right file", path)
    if header and int(header[1]) != len(words):
        cause = f"the header promises {int(header[1]):,} rows but there are {len(words):,}"
        raise InputError(f"{cause}; get the whole file, or correct the header", path, first[0])
    return _distinct(words, np.concatenate(tables), 0, path)


def write_vectors(vectors: WordVectors, path: StrPath, overwrite: bool = False) -> None:
    """Write word2vec's text format, to five significant digits. A space in a word becomes a no-break one."""
    count, width = vectors.table.shape
    template = "%s" + " %.5g" * width + "\n"
    with write_bytes(path, overwrite) as stream:
        stream.write(f"{count} {width}\n".encode())
        for word, row in zip(vectors.words, vectors.table):
            stream.write((template % (word.replace(" ", "\xa0"), *row.tolist())).encode())
