"""The ``embed_matrix`` and ``word2idx`` pickles of Lepori et al. (2020), read without NumPy's own unpickling."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import COMPRESSED_SUFFIXES, DAMAGED_ARCHIVE, StrPath, open_bytes
from treeprobe.graphs.io.pickles import Call, read_pickle

_BUILDERS = ("multiarray._reconstruct", "numeric._frombuffer")
_NAMES = [f"numpy.{core}.{name}" for core in ("core", "_core") for name in _BUILDERS]
_NAMES += ["numpy.ndarray", "numpy.dtype", "_codecs.encode"]
_RESERVED = ("***mask***", "***unk***")
"""The embedding gives these rows of its own."""


def read_vocabulary(path: StrPath) -> dict[int, str]:
    """The words of ``word2idx``, by id."""
    ids = read_pickle(path)
    if not isinstance(ids, dict) or not all(type(w) is str and type(n) is int for w, n in ids.items()):
        raise InputError("does not map words to ids; pass the authors' word2idx file", path)
    return {number: word for word, number in ids.items()}


def is_embed_matrix(path: StrPath) -> bool:
    """Whether a file starts as a pickle does, which no text can. A pipe is left unread."""
    if not os.path.isfile(path):
        return False
    with open_bytes(path) as stream, suppress(*DAMAGED_ARCHIVE):  # the reader of text says what is damaged
        return stream.peek(1)[:1] == b"\x80"
    return False


def vocabulary_beside(matrix: StrPath) -> Path:
    for suffix in (*COMPRESSED_SUFFIXES, ""):
        if (path := Path(matrix).with_name(f"word2idx.pkl{suffix}")).is_file():
            return path
    raise InputError("is a pickle, so its words must be in a word2idx.pkl.gz beside it; put that there", matrix)


def _matrix(array: Any) -> NDArray[np.float32]:
    if array.state is None:  # pickle protocol 5
        content, kind, shape, order = array.arguments
    else:
        _, shape, kind, transposed, content = array.state
        order = "F" if transposed else "C"
    if isinstance(content, Call):  # protocol 2 has no bytes
        content = content.arguments[0].encode("latin-1")
    dtype = {"<f8": "<f8", "<f4": "<f4", ">f8": ">f8", ">f4": ">f4"}[kind.state[1] + kind.arguments[0]]
    rows, width = shape
    with np.errstate(over="ignore"):
        return np.frombuffer(content, dtype).reshape(rows, width, order=order).astype(np.float32)


def read_embed_matrix(path: StrPath, keep_blanks: bool) -> tuple[list[str], NDArray[np.float32]]:
    """The words and their rows."""
    array = read_pickle(path, _NAMES)
    try:
        table = _matrix(array)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        raise InputError("is not a NumPy matrix of floats; pass the authors' embed_matrix file", path) from None
    if not table.size or not np.isfinite(table).all():
        raise InputError("is empty, or holds a value that is not a finite number; get it again", path)
    beside = vocabulary_beside(path)
    words = read_vocabulary(beside)
    if sorted(words) != list(range(len(table))):
        cause = f"has {len(table):,} rows, which are not the ids of the {len(words):,} words in {beside.name}"
        raise InputError(f"{cause}; get both from one source", path)
    filled = np.count_nonzero(table, axis=1)
    kept = [row for row in range(len(table)) if words[row] not in _RESERVED and (keep_blanks or filled[row])]
    return [words[row] for row in kept], table[kept]
