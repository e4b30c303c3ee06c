"""TOML configs, checked by pydantic, with errors that name the line."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo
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
"""A path that starts with this is in the data folder; any other is relative to the config."""

_STRING = r"\"[^\"\n]*\"|'[^'\n]*'"
_KINDS = {
    "model_type": "a table", "dict_type": "a table", "list_type": "a list", "string_type": "text in quotes",
    "int_type": "a whole number", "float_type": "a number", "bool_type": "true or false",
}  # fmt: skip


class BadKey(ValueError):
    """Raise this from a check of a whole table, to blame the line of one of its keys."""

    def __init__(self, message: str, *keys: str | int):
        super().__init__(message)
        self.keys = keys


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
            name = key.strip().lower().replace("-", "_")
            if name not in cls.model_fields:
                raise BadKey(unknown_name("key", key, cls.model_fields), key)
            if name in known:
                raise BadKey(f"{name} is given twice; remove one", key)
            known[name] = value
        return known


Config = TypeVar("Config", bound=Table)
Entry = TypeVar("Entry")


@dataclass(frozen=True)
class _Places:
    config: Path
    data: Path
    found: dict[Path, str]
    """Each with how it was written."""


def locate(value: Any, info: ValidationInfo) -> Path:
    places = info.context
    assert isinstance(places, _Places)
    if not isinstance(value, str) or not value.strip() or not value.isprintable():
        raise ValueError(f"must be a path in quotes, with / between its parts, not {quote(value)}")
    if value.startswith(DATA):
        path = places.data / value.removeprefix(DATA)
    else:
        path = places.config / (Path.home() / value[2:] if value.startswith("~/") else value)
    places.found.setdefault(path, value)
    return path


def _distinct(values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError("is empty; give at least one")
    if len(values) > 1000:
        raise ValueError("has over 1,000 entries; shorten it")
    if repeated := [place for place, value in enumerate(values) if value in values[:place]]:
        raise BadKey("repeats an earlier entry; remove it", repeated[0])
    return values


Located = Annotated[Path, BeforeValidator(locate)]
"""An input's absolute path."""

Several = Annotated[
    list[Entry], BeforeValidator(lambda value: value if isinstance(value, list) else [value]), AfterValidator(_distinct)
]
"""One entry, or a list of different ones."""


def _line(lines: list[str], keys: tuple[str | int, ...]) -> int:
    """Where a key is written, found by following its path down the file, since tomllib keeps no positions."""
    code = "\n".join(re.sub(rf"({_STRING})|#.*", r"\1", line) for line in lines).replace("-", "_")
    place = 0
    for key in keys:
        if isinstance(key, int):
            place = _entry(code, place, key)
        else:
            name = re.escape(key.replace("-", "_"))
            found = re.compile(rf"""(?:^|[\[{{,.])[ \t]*["']?{name}["']?[ \t]*(?=[=.\]])""", re.I | re.M).search(
                code, place
            )
            place = found.end() if found else place
    return code.count("\n", 0, place) + 1


def _entry(code: str, place: int, index: int) -> int:
    """Where an entry starts, in the list that is assigned at this place."""
    if not (opening := re.compile(r"=\s*\[\s*").match(code, place)):
        return place
    place, depth = opening.end(), 0
    for mark in re.compile(rf"{_STRING}|[\[\]{{}}]|,\s*").finditer(code, place):
        depth += (mark[0] in "[{") - (mark[0] in "]}")
        if not index or depth < 0:
            break
        if not depth and mark[0][0] == ",":
            place, index = mark.end(), index - 1
    return place


def _explained(error: Any, lines: list[str], path: StrPath) -> InputError:
    keys, cause = tuple(error["loc"]), error.get("ctx", {}).get("error")
    if error["type"] == "missing":
        keys, message = keys[:-1], f"{keys[-1]} is missing; add it" + ", above the first [table]" * (len(keys) == 1)
    elif error["type"] in _KINDS:
        message = f"must be {_KINDS[error['type']]}, not {quote(error['input'])}"
    else:
        message = str(cause) if cause else f"{error['msg'].removeprefix('Input ')}, not {quote(error['input'])}"
    blamed = (*keys, *getattr(cause, "keys", ()))
    place = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in blamed).lstrip(".")
    return InputError(f"{place}: {message}" if place else message, path, _line(lines, blamed))


def _parse(lines: list[str], path: StrPath) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(lines))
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


def read_config(
    path: StrPath, schema: type[Config], data: Path, obtain: Callable[[Path], None] = lambda _: None
) -> Config:
    """Read and check a config. Once it is known to be sound, ``obtain`` is called with each path that it names."""
    lines, size = [], 0
    for number, line in read_lines(path):
        lines.append(line)
        if (size := size + len(line) + 1) > MAX_CONFIG:
            raise InputError(f"is over {MAX_CONFIG:,} characters long; check that it is the config", path, number)
    places = _Places(Path(path).absolute().parent, data.absolute(), {})
    try:
        config = schema.model_validate(_parse(lines, path), context=places)
    except ValidationError as error:
        raise _explained(error.errors()[0], lines, path) from None
    for named in sorted(places.found, key=lambda each: each.is_relative_to(places.data)):  # before any download
        obtain(named)
        if not named.exists():
            written = places.found[named]
            place = next((number for number, line in enumerate(lines, 1) if written in line), None)
            advice = "check the path" + ", or pass --data" * written.startswith(DATA)
            raise InputError(f"there is no file or folder {named}; {advice}", path, place)
    return config
