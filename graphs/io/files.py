"""Reading files as people save them, and writing files so that nothing is lost."""

import bz2
import errno
import glob
import gzip
import hashlib
import io
import lzma
import math
import os
import re
import secrets
import warnings
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from treeprobe.graphs.errors import InputError, quote

StrPath = str | os.PathLike[str]
Paths = StrPath | Sequence[StrPath]
"""One file or several."""


@dataclass(frozen=True, repr=False, eq=False)
class InMemory:
    """Entries that stand where a file's path would. A run records their ``name`` and ``sha256`` as it does a file's."""

    name: str
    entries: Sequence[Any]
    sha256: str
    content: bytes = b""
    """What reading it as a file gives, where it holds text and not ``entries``."""

    def __fspath__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return self.name


MAX_LINE = 1 << 24
"""The longest line that is read, in characters."""

COMPRESSED_SUFFIXES = (".gz", ".xz", ".bz2")
DAMAGED_ARCHIVE = (EOFError, OSError, lzma.LZMAError, zlib.error)

_SAMPLE = 1 << 20
_DECOMPRESSORS: dict[re.Pattern[bytes], Callable[[Any], Any]] = {
    re.compile(b"\x1f\x8b"): gzip.open,
    re.compile(b"\xfd7zXZ\x00"): lzma.open,
    re.compile(b"BZh[1-9](1AY&SY|\x17rE8P)"): bz2.open,
}
_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    # Without a name or a time in the header, equal content gives equal bytes.
    ".gz": lambda raw: gzip.GzipFile("", "wb", 6, raw, mtime=0),
    ".xz": lambda raw: lzma.open(raw, "wb", preset=1),  # noqa: SIM115
    ".bz2": lambda raw: bz2.BZ2File(raw, "wb"),
}
_ZIP, _OLD_OFFICE, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15"
_WORKBOOKS, _DOCUMENTS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers"), (".docx", ".doc", ".odt", ".pages")
_UNDECODED = re.compile("[\ud800-\udfff]")


def _open_raw(path: StrPath) -> IO[bytes]:
    if isinstance(path, InMemory):
        return io.BufferedReader(io.BytesIO(path.content))
    try:
        return open(path, "rb")
    except FileNotFoundError:
        raise InputError("no such file; check the path", path) from None
    except IsADirectoryError:
        raise InputError("is a folder; name a file", path) from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", path) from None


def _packed_file_advice(start: bytes, suffix: str) -> str:
    if suffix in _DOCUMENTS:
        return "is a word processor's document; save it as plain text in UTF-8, and name that file"
    if suffix in _WORKBOOKS or start.startswith(_OLD_OFFICE) or b"xl/" in start:
        return 'is a spreadsheet workbook; save the sheet as CSV ("CSV UTF-8" in Excel), and name that file'
    return "is a zip archive; unpack it and name the file inside"


@contextmanager
def open_bytes(path: StrPath) -> Iterator[io.BufferedReader]:
    """Open a file, decompressing it if its first bytes (not its name) say gzip, xz or bzip2."""
    with ExitStack() as stack:
        stream: Any = stack.enter_context(_open_raw(path))
        start = stream.peek(16)
        if start.startswith((_ZIP, _OLD_OFFICE)):
            raise InputError(_packed_file_advice(start, Path(path).suffix.lower()), path)
        if start.startswith(_PARQUET):
            raise InputError("is a Parquet table; save it as CSV, as pandas does with read_parquet and to_csv", path)
        for magic, decompress in _DECOMPRESSORS.items():
            if magic.match(start):
                stream = stack.enter_context(decompress(stream))
        yield stack.enter_context(io.BufferedReader(stream, _SAMPLE))


def _unmarked_encoding(start: bytes, spreadsheet: bool) -> str:
    """The one encoding allowed without a byte-order mark. Offered several, the library errs on short files."""
    if b"\0\0" in (start[0:4:2], start[1:4:2]):  # the high bytes of two Latin characters
        return "utf_16_le" if start[0] else "utf_16_be"
    return "cp1252" if spreadsheet and _UNDECODED.search(start.decode(errors="surrogateescape")) else "utf_8"


def find_encoding(stream: io.BufferedReader, spreadsheet: bool = False) -> str:
    """The encoding of a file's first bytes. Windows-1252 fits almost any, so only a ``spreadsheet`` may have it."""
    start = stream.peek()
    if len(start) == _SAMPLE:  # two ASCII bytes end a character in each of these encodings
        start = start[: next((end for end in range(_SAMPLE, 0, -4) if start[end - 2 : end].isascii()), 0)]
    allowed = ["utf_16", "utf_32", _unmarked_encoding(start, spreadsheet)]
    # Only Windows-1252 must look like language. Unicode may hold any symbols, as vectors and treebanks do.
    threshold = 0.2 if "cp1252" in allowed else math.inf
    found = from_bytes(start, cp_isolation=allowed, threshold=threshold, preemptive_behaviour=False).best()
    return found.encoding if found else "utf_8"


def _warn_of_windows_1252(start: bytes, path: StrPath) -> None:
    """Other code pages can pass for it, and only a reader who knows the words can tell."""
    words = [word for word in re.split(r'[\t\r\n ,;"]', start.decode("cp1252", "replace")) if not word.isascii()]
    example = next((word for word in words if re.search(r"(?![\0-\x7f])\w", word)), words[0])
    cause = f"is not UTF-8, so it is read as Windows-1252, which gives words such as {quote(example)}"
    warnings.warn(f'{path}: {cause}; if their letters are wrong, save it as "CSV UTF-8"', stacklevel=1)


def read_lines(path: StrPath, spreadsheet: bool = False) -> Generator[tuple[int, str], None, None]:
    """Yield each line with its number, whatever the compression, byte-order mark and line ending.

    Only CR and LF end a line: U+0085 and U+2028 occur as words.
    """
    number = 0
    with open_bytes(path) as stream:
        try:
            if (encoding := find_encoding(stream, spreadsheet)) == "cp1252":
                _warn_of_windows_1252(stream.peek(), path)
            text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
            while line := text.readline(MAX_LINE + 2):
                number += 1
                line = line.removesuffix("\n")
                if len(line) > MAX_LINE:
                    raise InputError(f"line is over {MAX_LINE:,} characters long; split it", path, number)
                if not line.isascii():
                    if _UNDECODED.search(line):
                        raise InputError("is not UTF-8 text; save the file as UTF-8", path, number)
                    # Files joined with `cat` have a mark at each joint.
                    line = line.removeprefix("\ufeff")
                if "\0" in line:
                    raise InputError("holds a NUL byte; if it is text, save it as UTF-8", path, number)
                yield number, line
        except UnicodeError:
            raise InputError("is damaged UTF-16 or UTF-32; save it as UTF-8", path, number + 1) from None
        except DAMAGED_ARCHIVE as error:
            raise InputError(f"is damaged or cut short ({error}); get it again", path, number + 1) from None


def plain_name(path: StrPath) -> Path:
    """The file's name without a compression suffix."""
    name = Path(Path(path).name)
    return Path(name.stem) if name.suffix.lower() in COMPRESSED_SUFFIXES else name


def _is_pipe_or_device(path: StrPath) -> bool:
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def check_input(path: StrPath) -> None:
    """Refuse, before any work is done, a file that cannot be opened. A pipe is left unread."""
    if not _is_pipe_or_device(path):
        with open_bytes(path):
            pass


def as_paths(paths: Paths) -> list[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def check_rereadable(path: StrPath) -> None:
    if _is_pipe_or_device(path):
        raise InputError("is a pipe or a device, and would have to be read twice; save it as a file", path)


def digest(path: StrPath) -> str:
    """The SHA-256 of a file's bytes."""
    if isinstance(path, InMemory):
        return path.sha256
    check_rereadable(path)
    hasher = hashlib.sha256()
    with _open_raw(path) as stream:
        while block := stream.read(1 << 20):
            hasher.update(block)
    return hasher.hexdigest()


def cache_folder() -> Path:
    """Where downloads, trained parsers and contextual vectors are kept: $TREEPROBE_CACHE, or the system's place."""
    from platformdirs import user_cache_dir

    return Path(os.environ.get("TREEPROBE_CACHE") or user_cache_dir("treeprobe")).expanduser().absolute()


def check_folder(folder: StrPath) -> None:
    """Refuse, before any work is done, an output folder that cannot be made or written to."""
    nearest = next(path for path in (Path(folder).absolute(), *Path(folder).absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot be a folder, since {nearest.name} is a file; choose another name", folder)
    if not os.access(nearest, os.W_OK):
        raise InputError("cannot be written to; choose another folder", folder)


def check_output(path: StrPath, overwrite: bool) -> None:
    """Refuse, before any work is done, an output that would replace something unasked."""
    if os.path.isdir(path):
        raise InputError("is a folder; name a file to write", path)
    if _is_pipe_or_device(path):
        raise InputError("is not an ordinary file; name a file to write", path)
    if os.path.exists(path) and not overwrite:
        raise InputError("already exists; choose another name, or pass --overwrite", path)
    check_folder(Path(path).parent)


def remove_drafts(path: Path) -> None:
    """Remove what a killed process left of its attempts to write this file."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.part"):
        draft.unlink()


@contextmanager
def writing_in(folder: StrPath) -> Iterator[None]:
    """Name the folder if its disk fills, as the system's own error does not."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            raise
        raise InputError(f"cannot be written ({error.strerror}); make room there", error.filename or folder) from None


@contextmanager
def write_bytes(path: StrPath, overwrite: bool = False) -> Iterator[IO[bytes]]:
    """Write a file whole or not at all, compressed if its name ends in .gz, .xz or .bz2."""
    check_output(path, overwrite)
    target = Path(os.path.realpath(path))
    new_folders = [folder for folder in target.parents if not folder.exists()]
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "wb") as raw:
            if compress := _COMPRESSORS.get(Path(path).suffix.lower()):
                with compress(raw) as packed:
                    yield packed
            else:
                yield raw
            raw.flush()
            os.fsync(raw.fileno())
        check_output(path, overwrite)
        os.replace(draft, target)
    except BaseException as error:
        if draft.exists():
            draft.unlink()
        for folder in new_folders:
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()
        if isinstance(error, OSError):
            raise InputError(f"cannot be written ({error.strerror or error})", path) from error
        raise


def write_text(path: StrPath, text: str, overwrite: bool = False) -> None:
    """Write UTF-8 text whole or not at all."""
    with write_bytes(path, overwrite) as stream:
        stream.write(text.encode())
