"""TOML configs that may include one another, checked by pydantic, with errors that name the file and the line."""

import re
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    create_model,
)
from pydantic import model_validator as whole

from treeprobe.graphs.errors import InputError, quote, unknown_name
from treeprobe.graphs.io.files import StrPath, read_lines

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_CONFIG = 1 << 20
"""The longest config, in characters."""

DATA = "data:"
"""A path that starts with this is in the data folder; any other is relative to the file that states it."""

_Keys = tuple[str | int, ...]
_CLOSINGS = "", "]", "]}", "]}]", '"""', "'''"
"""What may end a value that is cut off after one of its lines."""
_KINDS = {
    "model_type": "a table", "dict_type": "a table", "list_type": "a list", "string_type": "text in quotes",
    "int_type": "a whole number", "float_type": "a number", "bool_type": "true or false",
}  # fmt: skip


class BadKey(ValueError):
    """Raise this from a check of a whole table, to blame the line of one of its keys."""

    def __init__(self, message: str, *keys: str | int):
        super().__init__(message)
        self.keys = keys


@contextmanager
def blaming(*keys: str | int) -> Iterator[None]:
    """An ``InputError`` inside the block is the fault of this key."""
    try:
        yield
    except InputError as error:
        raise BadKey(str(error), *keys) from None


def _plain(key: str) -> str:
    return key.strip().lower().replace("-", "_")


class Table(BaseModel):
    """A TOML table. Its keys may be written in any letter case, and with - for _."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)

    @whole(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known: dict[str, Any] = {}
        for key, value in table.items():
            name = _plain(key)
            if name not in cls.model_fields:
                raise BadKey(unknown_name("key", key, cls.model_fields), key)
            if name in known:
                raise BadKey(f"{name} is given twice; remove one", key)
            known[name] = value
        return known


Config = TypeVar("Config", bound=Table)
Entry = TypeVar("Entry")


class Alternatives(tuple[Any, ...]):
    """The values that a config lists for a key that usually has one."""

    @classmethod
    def of(cls, values: Any) -> "Alternatives":
        if not isinstance(values, list):
            raise ValueError(f"must be a list, not {quote(values)}")
        return cls(_distinct(values))


def _one_or_several(value: Any, check: Callable[[Any], Any]) -> Any:
    return Alternatives(map(check, Alternatives.of(value))) if isinstance(value, list) else check(value)


OR_ALTERNATIVES = WrapValidator(_one_or_several)
"""Lets a key have a list of values, each of which is checked as a single one would be."""


def optional_fields(settings: type, without: Iterable[str], *checks: Any) -> Any:
    """A base for tables that may give any of the fields of a dataclass of settings."""
    hints = {name: hint | None for name, hint in get_type_hints(settings).items() if name not in without}
    fields: dict[str, Any] = {name: (Annotated[(hint, Field(), *checks)], None) for name, hint in hints.items()}
    return create_model(settings.__name__, __base__=Table, **fields)


def _depth(value: Any, keys: _Keys) -> int:
    """How many of these nested keys a table states. A plain value stands for all that is below it."""
    for depth, key in enumerate(keys):
        if isinstance(value, dict) and isinstance(key, str):
            value = {_plain(name): entry for name, entry in value.items()}.get(_plain(key))
        elif isinstance(value, list) and isinstance(key, int):
            value = value[key] if key < len(value) else None
        if value is None:
            return depth
    return len(keys)


@dataclass(frozen=True)
class _File:
    path: Path
    lines: list[str]
    table: dict[str, Any] = field(default_factory=dict)

    def error(self, message: str, keys: _Keys) -> InputError:
        """tomllib keeps no positions, so the line is the last of the shortest beginning that states the keys."""

        def stated(last: int) -> bool:
            for closing in _CLOSINGS:
                with suppress(ValueError):
                    beginning = tomllib.loads("\n".join([*self.lines[: last + 1], closing]))
                    return _depth(beginning, keys) >= _depth(self.table, keys)
            return False

        return InputError(message, self.path, bisect_left(range(len(self.lines)), True, key=stated) + 1)


class _Text(str):
    """A string that knows which file states it, in case it is a path."""

    file: _File


@dataclass(frozen=True)
class _Places:
    data: Path
    found: dict[Path, _Text] = field(default_factory=dict)
    """Each with how it was written."""

    def resolve(self, value: Any, part: str | None = None) -> Path:
        if not isinstance(value, _Text) or not value.strip() or not value.isprintable():
            raise ValueError(f"must be a path in quotes, with / between its parts, not {quote(value)}")
        name = part or value
        if name.startswith(DATA):
            return self.data / name.removeprefix(DATA)
        return value.file.path.absolute().parent / (Path.home() / name[2:] if name.startswith("~/") else name)


def locate(value: Any, info: ValidationInfo, part: str | None = None) -> Path:
    """The input that a value of the config names, or that a ``part`` of it does. Call it before any other check."""
    assert isinstance(info.context, _Places)
    info.context.found.setdefault(path := info.context.resolve(value, part), value)
    return path


def _distinct(values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError("is empty; give at least one")
    if len(values) > 1000:
        raise ValueError("has over 1,000 entries; shorten it")
    if repeated := [place for place, value in enumerate(values) if value in values[:place]]:
        raise BadKey("repeats an earlier entry; remove it", repeated[0])
    return values


def _unmarked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unmarked(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return list(map(_unmarked, value))
    return str(value) if isinstance(value, _Text) else value


Located = Annotated[Path, BeforeValidator(locate)]
"""An input's absolute path."""

Plain = Annotated[Any, AfterValidator(_unmarked)]
"""Any value, with the type that TOML gives it."""

Several = Annotated[
    list[Entry], BeforeValidator(lambda value: value if isinstance(value, list) else [value]), AfterValidator(_distinct)
]
"""One entry, or a list of different ones."""


def _explained(error: Any, files: list[_File]) -> InputError:
    keys, cause = tuple(error["loc"]), error.get("ctx", {}).get("error")
    if error["type"] == "missing":
        keys, message = keys[:-1], f"{keys[-1]} is missing; add it" + ", above the first [table]" * (len(keys) == 1)
    elif error["type"] in _KINDS:
        message = f"must be {_KINDS[error['type']]}, not {quote(error['input'])}"
    else:
        message = str(cause) if cause else f"{error['msg'].removeprefix('Input ')}, not {quote(error['input'])}"
    blamed = (*keys, *getattr(cause, "keys", ()))
    place = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in blamed).lstrip(".")
    file = max(reversed(files), key=lambda each: _depth(each.table, blamed))
    return file.error(f"{place}: {message}" if place else message, blamed)


def _marked(value: Any, file: _File) -> Any:
    if isinstance(value, dict):
        return {key: _marked(entry, file) for key, entry in value.items()}
    if isinstance(value, str):
        value = _Text(value)
        value.file = file
    return [_marked(entry, file) for entry in value] if isinstance(value, list) else value


def _parse(path: Path) -> _File:
    lines, size = list[str](), 0
    for number, line in read_lines(path):
        lines.append(line)
        if (size := size + len(line) + 1) > MAX_CONFIG:
            raise InputError(f"is over {MAX_CONFIG:,} characters long; check that it is the config", path, number)
    file = _File(path, lines)
    try:
        file.table.update(_marked(tomllib.loads("\n".join(lines)), file))
        return file
    except (ValueError, RecursionError) as error:
        position = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)$", str(error))
        cause = str(error)[: position.start() if position else 80]
        number = int(position[1]) if position and position[1] else len(lines)
        line = lines[number - 1]
        if re.search("[\u2018\u2019\u201c\u201d]", line):
            advice = 'use straight quotes (")'
        elif "\\" in line:
            advice = "write / for \\ in a path"
        elif "\xa0" in line:
            advice = "replace the no-break space with an ordinary one"
        else:
            advice = 'write key = value, with text in "quotes", and start a comment or a title with #'
        raise InputError(f"is not valid TOML ({cause}); {advice}", path, number) from None


def _read_files(path: Path, places: _Places, files: dict[Path, _File], unfinished: tuple[Path, ...] = ()) -> None:
    """Add a file to ``files`` after those that it includes, each of which counts once."""
    file, unfinished = _parse(path), (*unfinished, path.resolve())
    for key in [key for key in file.table if _plain(key) == "include"]:
        names = file.table[key]
        for place, name in enumerate(names if isinstance(names, list) else [names]):
            try:
                if not (other := places.resolve(name)).is_file():
                    raise ValueError(f"there is no file {other}; check the path")
                if other.resolve() in unfinished:
                    raise ValueError(f"{quote(name)} leads back to this file; break the cycle")
            except (ValueError, OSError) as error:
                raise file.error(f"include: {error}", (key, place)) from None
            if other.resolve() not in files:
                _read_files(other, places, files, unfinished)
        del file.table[key]
    files[path.resolve()] = file


def _merged(earlier: Any, later: Any) -> Any:
    """Tables are joined key by key, and any other value replaces the earlier one."""
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    joined, spellings = dict(earlier), {_plain(key): key for key in earlier}
    for key, value in later.items():
        name = key if key in earlier else spellings.pop(_plain(key), key)
        joined[name] = _merged(earlier.get(name), value)
    return joined


def read_config(
    path: StrPath, schema: type[Config], data: Path, obtain: Callable[[Path], None] = lambda _: None
) -> Config:
    """Read and check a config. Once it is known to be sound, ``obtain`` is called with each path that it names."""
    places, files = _Places(data.absolute()), dict[Path, _File]()
    _read_files(Path(path), places, files)
    try:
        config = schema.model_validate(reduce(_merged, (file.table for file in files.values())), context=places)
    except ValidationError as error:
        raise _explained(error.errors()[0], list(files.values())) from None
    for named in sorted(places.found, key=lambda each: each.is_relative_to(places.data)):  # before any download
        obtain(named)
        if not named.exists():
            written = places.found[named]
            place = next((number for number, line in enumerate(written.file.lines, 1) if written in line), None)
            advice = "check the path" + (", or pass --data" if written.startswith(DATA) else "")
            raise InputError(f"there is no file or folder {named}; {advice}", written.file.path, place)
    return config
