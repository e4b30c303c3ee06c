"""Reading other people's pickles without running anything in them."""

import io
import pickle
import pickletools
import re
import warnings
from collections.abc import Callable, Collection
from typing import Any

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import DAMAGED_ARCHIVE, StrPath, open_bytes

MAX_PICKLE = 1 << 31
"""The most bytes that are read, once decompressed."""

_MAX_OLD_PICKLE = 1 << 24
"""The same for protocols 0 and 1, which nothing at their start tells from any other file."""

MALFORMED = (
    pickle.UnpicklingError, AttributeError, LookupError, MemoryError, OverflowError, RecursionError, TypeError,
    ValueError, *DAMAGED_ARCHIVE,
)  # fmt: skip


class Call:
    """A stand-in that notes how a pickle would have called a class or a function, and does nothing."""

    state: Any = None

    def __init__(self, *arguments: Any):
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class DataUnpickler(pickle.Unpickler):
    """Reads a stream's next pickle. A pickle can run only what it names, and here names lead to stand-ins alone."""

    def __init__(self, stream: io.BytesIO, path: StrPath, stand_in: Callable[[str], Any]):
        super().__init__(io.BufferedReader(io.BytesIO(_next_pickle(stream))), encoding="latin-1")
        self._path, self._stand_in = path, stand_in

    def find_class(self, module: str, name: str) -> Any:
        if (found := self._stand_in(f"{module}.{name}")) is None:
            cause = f"names the Python object {quote(f'{module}.{name}')}, and only plain data is read from a pickle"
            raise InputError(f"{cause}; check that it is the right file", self._path)
        return found


def _next_pickle(stream: io.BytesIO) -> bytes:
    """The unpickler sizes its table by the highest index that it is given, so one damaged byte could take 64 GB."""
    content, start = stream.getvalue(), stream.tell()
    by_width: dict[int, bytes] = {}
    for op in pickletools.opcodes:
        if (width := op.arg.n if op.arg else 0) >= 0 and op.name not in ("LONG_BINPUT", "STOP"):
            by_width[width] = by_width.get(width, b"") + re.escape(op.code.encode("latin-1"))
    third, fourth = min(255, len(content) >> 16), len(content) >> 24
    # Runs of harmless operations are passed over by one pattern, many times faster than by pickletools.
    harmless = [rb"r..[\0-\x%02x][\0-\x%02x]" % (third, fourth), *(b"[%s].{%d}" % (c, w) for w, c in by_width.items())]
    run = re.compile(b"(?:%s){0,1000}" % b"|".join(harmless), re.DOTALL)
    while match := run.match(content, stream.tell()):
        stream.seek(match.end())
        op, argument, _ = next(pickletools.genops(stream))
        if op.name in ("PUT", "LONG_BINPUT") and int(argument or 0) > len(content):
            raise ValueError("it numbers more objects than it could hold")
        if op.name == "STOP":
            break
    taken = content[start : stream.tell()]
    return taken if len(taken) == len(content) else _next_pickle(io.BytesIO(taken))  # against its own length


def read_whole(stream: io.BufferedReader, path: StrPath) -> io.BytesIO:
    """A file of pickles in memory, if it is within the limit."""
    limit, content = MAX_PICKLE if stream.peek(1)[:1] == b"\x80" else _MAX_OLD_PICKLE, io.BytesIO()
    while block := stream.read(1 << 20):
        if content.tell() + content.write(block) > limit:
            raise InputError(f"is over {limit:,} bytes long; check that it is the right file", path)
    content.seek(0)
    return content


def read_pickle(path: StrPath, calls: Collection[str] = ()) -> Any:
    """The built-in data of a pickle. It may name only ``calls``, each of which becomes a ``Call``."""
    with open_bytes(path) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about escapes in damaged text
        try:
            return DataUnpickler(read_whole(stream, path), path, dict.fromkeys(calls, Call).get).load()
        except InputError:
            raise
        except MALFORMED as error:
            raise InputError(f"is not a whole pickle ({quote(str(error))}); get it again", path) from None
