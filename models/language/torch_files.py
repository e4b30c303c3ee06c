"""The tensors of a file that ``torch.save`` wrote, from torch 0.2 on, read without running its pickle."""

import io
import math
import os
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, open_bytes
from treeprobe.graphs.io.pickles import MALFORMED, Call, DataUnpickler, read_whole

_MAGIC = 0x1950A86A20F9469CFC6C
_TYPES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "LongStorage": "<i8"}
_EXPECTED = ("torch.", "builtins.set", "__builtin__.set")
_MAX_MODULES = 1000


@dataclass(frozen=True)
class _Storage:
    key: str
    offset: int


def _stand_in(name: str) -> Any:
    if name == "collections.OrderedDict":
        return OrderedDict
    if name.startswith(_EXPECTED) or name.endswith(".RNNModel"):
        return type(name.rpartition(".")[2], (Call,), {"arguments": ()})
    return None


class _Reader(DataUnpickler):
    def __init__(self, stream: io.BytesIO, path: StrPath):
        super().__init__(stream, path, _stand_in)
        self.types: dict[str, str] = {}

    def persistent_load(self, saved: Any) -> Any:
        if saved[0] == "module":  # a class, followed by its source
            return saved[1]
        _, kind, key, _device, _size, *view = saved
        self.types[key] = _TYPES[kind.__name__]
        return _Storage(key, view[0][1] if view and view[0] else 0)


def _read_stream(path: StrPath) -> tuple[Any, dict[str, Any]]:
    """Before torch 1.6: five pickles, then each storage's length and numbers."""
    with open_bytes(path) as file:
        if file.peek(1)[:1] != b"\x80" or _Reader(stream := read_whole(file, path), path).load() != _MAGIC:
            raise InputError("is not a torch checkpoint; name a run, a Hugging Face model or a .pt file", path)
    _version, _system = _Reader(stream, path).load(), _Reader(stream, path).load()
    saved, storages = (reader := _Reader(stream, path)).load(), {}
    for key in _Reader(stream, path).load():
        count = int.from_bytes(stream.read(8), "little")
        storages[key] = np.frombuffer(stream.getvalue(), reader.types[key], count, stream.tell())
        stream.seek(storages[key].nbytes, io.SEEK_CUR)
    return saved, storages


def _read_archive(path: StrPath) -> tuple[Any, dict[str, Any]]:
    with zipfile.ZipFile(path) as archive:
        if any(member.file_size > os.path.getsize(path) for member in archive.infolist()):
            raise ValueError("torch does not compress its archives")
        (top,) = [name.removesuffix("data.pkl") for name in archive.namelist() if name.endswith("/data.pkl")]
        saved = (reader := _Reader(io.BytesIO(archive.read(f"{top}data.pkl")), path)).load()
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
    except (*MALFORMED, zipfile.BadZipFile, RuntimeError) as error:
        cause = f"is not a whole checkpoint of one model ({quote(str(error))})"
        raise InputError(f"{cause}; get it again", path) from None
