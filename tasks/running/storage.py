"""JSON, CSV and safetensors files, written whole or not at all, and folders with one writer."""

import csv
import io
import json
import platform
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treeprobe.graphs.errors import InputError, is_out_of_memory, quote
from treeprobe.graphs.io.files import (
    StrPath,
    check_folder,
    read_lines,
    remove_drafts,
    write_bytes,
    write_text,
    writing_in,
)

if TYPE_CHECKING:
    from torch import Tensor


def library_versions(*more: str) -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in ("treeprobe", "torch", "numpy", "numba", "dgl", "triton", *more):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def write_json(path: StrPath, value: Any, overwrite: bool = False, indent: int = 2) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=indent, allow_nan=False) + "\n", overwrite)


def read_json(path: StrPath) -> Any:
    try:
        return json.loads("\n".join(line for _, line in read_lines(path)))
    except json.JSONDecodeError as error:
        raise InputError(f"is not valid JSON ({error.msg}); restore it from a copy", path, error.lineno) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError("nests too deep, or has too long a number; restore it from a copy", path) from None


_FORMULA = re.compile(r"(?![-+][0-9]+(\.[0-9]+)?\Z)[=+\-@\t\r]")
"""A signed number, such as the label -1, is no formula."""


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    stream = io.StringIO()
    writer = csv.writer(stream)
    for row in (header, *rows):
        writer.writerow(f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row)
    return stream.getvalue()


def write_tensors(path: StrPath, tensors: "Mapping[str, Tensor]", note: Any = None, overwrite: bool = False) -> None:
    """Write a safetensors file, with ``note`` as JSON under the metadata key "treeprobe"."""
    from safetensors.torch import save

    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with write_bytes(path, overwrite) as stream:
        stream.write(save(plain, None if note is None else {"treeprobe": json.dumps(note)}))


def read_tensors(path: StrPath) -> "tuple[dict[str, Tensor], Any]":
    """A safetensors file's tensors, and its note."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "pt") as file:
            note = json.loads((file.metadata() or {}).get("treeprobe", "null"))
            return {name: file.get_tensor(name) for name in file.keys()}, note  # noqa: SIM118
    except FileNotFoundError:
        raise InputError("is missing; copy the whole folder", path) from None
    except (SafetensorError, OSError, ValueError) as error:
        if is_out_of_memory(error):
            raise
        raise InputError(f"is damaged ({quote(str(error))}); restore it from a copy, or remove it", path) from None


@contextmanager
def sole_writer(folder: Path, names: Iterable[str] = ()) -> Iterator[None]:
    """Create a folder and keep other processes from writing to it. It is removed again if left empty.

    ``names`` are the files to be written there, whose abandoned drafts are cleared away.
    """
    from filelock import FileLock, Timeout

    check_folder(folder)
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder / ".treeprobe.lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError("another process is writing here; wait for it, or choose another folder", folder) from None
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror})", folder) from None
    try:
        for name in names:
            remove_drafts(folder / name)
        with writing_in(folder):
            yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        for path in created:
            with suppress(OSError):
                path.rmdir()
