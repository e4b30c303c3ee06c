"""Reading other people's pickles without running anything in them."""

import io
import pickle
import pickletools
import re
import warnings
from collections.abc import Mapping
from typing import IO, Any

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import DAMAGED_ARCHIVE, StrPath, open_bytes

MAX_PICKLE = 1 << 31
"""The most bytes that are read, once decompressed."""

_MAX_OLD_PICKLE = 1 << 24
"""The same for protocols 0 and 1, which nothing at their start tells from any other file."""

_MALFORMED = (
    pickle.UnpicklingError, AttributeError, LookupError, MemoryError, OverflowError, RecursionError, TypeError,
    ValueError,
)  # fmt: skip


class Call:
    """A stand-in that notes how a pickle would have called a class or a function, and does nothing."""

    state: Any = None

    def __init__(self, *arguments: Any):
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _DataUnpickler(pickle.Unpickler):
    """A pickle can run only what it can name, and this one resolves names to stand-ins alone."""

    def __init__(self, stream: IO[bytes], path: StrPath, stand_ins: Mapping[str, Any]):
        super().__init__(stream, encoding="latin-1")
        self._path, self._stand_ins = path, stand_ins

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" in self._stand_ins:
            return self._stand_ins[f"{module}.{name}"]
        cause = f"names the Python object {quote(f'{module}.{name}')}, and only plain data is read from a pickle"
        raise InputError(f"{cause}; check that it is the right file", self._path)


def _check_memo(content: bytes) -> None:
    """The unpickler sizes its table by the highest index that it is given, so one damaged byte could take 64 GB."""
    by_width: dict[int, bytes] = {}
    for op in pickletools.opcodes:
        if (width := op.arg.n if op.arg else 0) >= 0 and op.name not in ("LONG_BINPUT", "STOP"):
            by_width[width] = by_width.get(width, b"") + re.escape(op.code.encode("latin-1"))
    third, fourth = min(255, len(content) >> 16), len(content) >> 24
    # Runs of harmless operations are passed over by one pattern, many times faster than by pickletools.
    harmless = [rb"r..[\0-\x%02x][\0-\x%02x]" % (third, fourth), *(b"[%s].{%d}" % (c, w) for w, c in by_width.items())]
    run, stream = re.compile(b"(?:%s){0,1000}" % b"|".join(harmless), re.DOTALL), io.BytesIO(content)
    while match := run.match(content, stream.tell()):
        stream.seek(match.end())
        op, argument, _ = next(pickletools.genops(stream))
        if op.name in ("PUT", "LONG_BINPUT") and int(argument or 0) > len(content):
            raise ValueError("it numbers more objects than it could hold")
        if op.name == "STOP":
            return


def read_pickle(path: StrPath, stand_ins: Mapping[str, Any] | None = None) -> Any:
    """The built-in data of a pickle. ``stand_ins`` maps the only names that it may use to inert objects."""
    with open_bytes(path) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about escapes in damaged text
        try:
            limit, content = MAX_PICKLE if stream.peek(1)[:1] == b"\x80" else _MAX_OLD_PICKLE, io.BytesIO()
            while block := stream.read(1 << 20):
                if content.tell() + content.write(block) > limit:
                    raise InputError(f"is over {limit:,} bytes long; check that it is the right file", path)
            _check_memo(content.getvalue())
            content.seek(0)
            return _DataUnpickler(io.BufferedReader(content), path, stand_ins or {}).load()
        except InputError:
            raise
        except (*_MALFORMED, *DAMAGED_ARCHIVE) as error:
            raise InputError(f"is not a whole pickle ({quote(str(error))}); get it again", path) from None
