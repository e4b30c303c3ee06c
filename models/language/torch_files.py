"""The tensors of a file that ``torch.save`` wrote, from torch 0.2 on, read without running its pickle."""

import math
import os
import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import DAMAGED_ARCHIVE, StrPath, open_bytes
from treeprobe.graphs.io.pickles import Call

_MAGIC = 0x1950A86A20F9469CFC6C
_TYPES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "LongStorage": "<i8"}
_EXPECTED = ("torch.", "builtins.set", "__builtin__.set")
_MALFORMED = (
    pickle.UnpicklingError, zipfile.BadZipFile, AttributeError, LookupError, MemoryError, OverflowError, RuntimeError,
    TypeError, ValueError, AssertionError, struct.error, *DAMAGED_ARCHIVE,
)  # fmt: skip
_MAX_MODULES = 1000


@dataclass(frozen=True)
class _Storage:
    key: str
    offset: int


class _Reader(pickle._Unpickler):
    """The unpickler written in Python, since one damaged index can make the compiled one ask for 64 GB."""

    def __init__(self, stream: IO[bytes], path: StrPath):
        super().__init__(stream, encoding="latin-1")
        self._path = path
        self.types: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if not f"{module}.{name}".startswith(_EXPECTED) and name != "RNNModel":
            cause = f"names the Python object {quote(f'{module}.{name}')}, which is no part of a model"
            raise InputError(f"{cause}; check that it is the right file", self._path)
        return type(name, (Call,), {"arguments": ()})

    def persistent_load(self, saved: Any) -> Any:
        if saved[0] == "module":  # a class, followed by its source
            return saved[1]
        _, kind, key, _device, _size, *view = saved
        self.types[key] = _TYPES[kind.__name__]
        return _Storage(key, view[0][1] if view and view[0] else 0)


def _read_stream(path: StrPath) -> tuple[Any, dict[str, Any]]:
    """Before torch 1.6: five pickles, then each storage's length and numbers."""
    with open_bytes(path) as stream:
        if stream.peek(1)[:1] != b"\x80" or _Reader(stream, path).load() != _MAGIC:
            raise InputError("is not a torch checkpoint; name a run, a Hugging Face model or a .pt file", path)
        _version, _system = _Reader(stream, path).load(), _Reader(stream, path).load()
        saved, storages = (reader := _Reader(stream, path)).load(), {}
        for key in _Reader(stream, path).load():
            count, kind = int.from_bytes(stream.read(8), "little"), np.dtype(reader.types[key])
            content = bytearray()
            while lacking := count * kind.itemsize - len(content):
                if not (block := stream.read(min(lacking, 1 << 24))):
                    raise EOFError("it is cut short")
                content += block
            storages[key] = np.frombuffer(content, kind)
        return saved, storages


def _read_archive(path: StrPath) -> tuple[Any, dict[str, Any]]:
    with zipfile.ZipFile(path) as archive:
        if any(member.file_size > os.path.getsize(path) for member in archive.infolist()):
            raise ValueError("torch does not compress its archives")
        (top,) = [name.removesuffix("data.pkl") for name in archive.namelist() if name.endswith("/data.pkl")]
        with archive.open(f"{top}data.pkl") as stream:
            saved = (reader := _Reader(stream, path)).load()
        return saved, {key: np.frombuffer(archive.read(f"{top}data/{key}"), kind) for key, kind in reader.types.items()}


def _tensor(saved: Call, storages: dict[str, Any]) -> Tensor:
    """A tensor is a storage, an offset, a shape and strides, as arguments or as state. A parameter wraps one."""
    parts = saved.arguments or saved.state
    if isinstance(parts[0], Call):
        return _tensor(parts[0], storages)
    storage, offset, shape, strides = parts[:4]
    numbers = storages[storage.key][storage.offset :]
    shape = shape.arguments[0] if isinstance(shape, Call) else shape  # a torch.Size
    if math.prod(shape) > len(numbers):
        raise ValueError("a tensor is larger than its storage")
    return torch.tensor(numbers).as_strided(shape, strides, offset).to(torch.float32, copy=True)


def _parameters(saved: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(saved, dict):
        yield from saved.items()
        return
    modules = [("", saved)]
    for prefix, module in modules:
        yield from ((prefix + name, value) for name, value in module.state["_parameters"].items() if value is not None)
        modules += [(f"{prefix}{name}.", inner) for name, inner in module.state["_modules"].items()]
        if len(modules) > _MAX_MODULES:
            raise ValueError("its modules hold each other")


def read_torch_file(path: StrPath) -> dict[str, Tensor]:
    """The float32 weights, by name, of a whole pickled model or of a state dict, from any device."""
    try:
        saved, storages = _read_archive(path) if zipfile.is_zipfile(path) else _read_stream(path)
        return {str(name): _tensor(value, storages) for name, value in _parameters(saved)}
    except InputError:
        raise
    except _MALFORMED as error:
        cause = f"is not a whole checkpoint of one model ({quote(str(error))})"
        raise InputError(f"{cause}; get it again", path) from None
