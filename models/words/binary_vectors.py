"""The binary vector files of word2vec and fastText, which gensim reads."""

import os
import re
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import DAMAGED_ARCHIVE, StrPath, open_bytes

_FASTTEXT_MAGIC = struct.pack("<i", 793712314)
_FASTTEXT_HEADER = struct.Struct("<64xi24x")
"""Its settings, the number of words, and counts that are not needed here."""

_HEADER = re.compile(rb"([0-9]{1,12}) ([0-9]{1,6}) ?\r?\n")
_TEXT_ROW = re.compile(rb"[^\0\n]*[ \t][-+.,0-9eE]+[ \t]+[-+.,0-9eE]+[ \t\r]*\n")
"""A line that ends in two numbers."""
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1f\ud800-\udfff]")
_SAMPLE = 1 << 16
_MOST_COMPRESSION = 20


def _start(path: StrPath) -> bytes:
    """A pipe is left unread, and the reader of text says what is wrong with a damaged archive."""
    if os.path.isfile(path):
        with open_bytes(path) as stream, suppress(*DAMAGED_ARCHIVE):
            return stream.read(_SAMPLE)
    return b""


def is_binary(path: StrPath) -> bool:
    """Whether a file is fastText's, or has word2vec's header and then a row that is not text."""
    start = _start(path)
    if (header := _HEADER.match(start)) and not _TEXT_ROW.match(start, header.end()):
        values = start[header.end() :].partition(b" ")[2][: 4 * int(header[2]) + 1024]
        # The last three characters may be part of one that the sample cuts.
        return bool(_NOT_TEXT.search(values.decode(errors="surrogateescape")[:-3])) or b"\0" in values
    return start.startswith(_FASTTEXT_MAGIC)


def _check_fasttext(path: StrPath) -> None:
    """gensim never returns from a list of words that is cut short, and misreads a matrix in xz or bzip2."""
    if Path(path).suffix.lower() in (".xz", ".bz2"):
        raise ValueError("it must be unpacked first")
    with open_bytes(path) as stream:
        for _ in range(*_FASTTEXT_HEADER.unpack(stream.read(_FASTTEXT_HEADER.size))):
            while (byte := stream.read(1)) != b"\0":
                if not byte:
                    raise EOFError("it is cut short")
            stream.read(9)  # the word's count and kind


def read_binary(path: StrPath) -> tuple[list[str], NDArray[np.float32], int]:
    """The words, their rows, and how many rows were dropped for repeating a word."""
    header = _HEADER.match(_start(path))
    kind = "word2vec" if header else "fastText"
    try:
        from gensim.models import KeyedVectors
        from gensim.models.fasttext import load_facebook_vectors
    except ImportError:
        cause = f"is a binary {kind} file, which needs gensim"
        raise InputError(f'{cause}; in the checkout, run pip install ".[vectors]"', path) from None
    local = os.path.abspath(path)  # gensim would take a name such as s3:a for an address
    try:
        if header:
            if 4 * int(header[1]) * int(header[2]) > _MOST_COMPRESSION * os.path.getsize(path):
                raise EOFError("its header promises more rows than it could hold")
            found = KeyedVectors.load_word2vec_format(local, binary=True, unicode_errors="replace")
        else:
            _check_fasttext(path)
            found = load_facebook_vectors(local)
    except (ValueError, AssertionError, NotImplementedError, OverflowError, struct.error, *DAMAGED_ARCHIVE) as error:
        cause = f"cannot be read as a binary {kind} file ({quote(str(error), 100)})"
        raise InputError(f"{cause}; get it again, or use the vectors' text file", path) from None
    words = list(found.key_to_index)
    table = found.vectors[: len(words)]
    if not table.size or not np.isfinite(table).all():
        raise InputError("is empty, or holds a value that is not a finite number; get it again", path)
    return words, table, int(header[1]) - len(words) if header else 0
