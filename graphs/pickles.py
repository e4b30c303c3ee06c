"""Reading other people's pickles without running anything in them."""

import pickle
from collections.abc import Mapping
from typing import IO, Any

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.files import DAMAGED_ARCHIVE, StrPath, open_bytes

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


def read_pickle(path: StrPath, stand_ins: Mapping[str, Any] | None = None) -> Any:
    """The built-in data of a pickle. ``stand_ins`` maps the only names that it may use to inert objects."""
    with open_bytes(path) as stream:
        try:
            return _DataUnpickler(stream, path, stand_ins or {}).load()
        except InputError:
            raise
        except (*_MALFORMED, *DAMAGED_ARCHIVE) as error:
            raise InputError(f"is not a whole pickle ({quote(str(error))}); get it again", path) from None
