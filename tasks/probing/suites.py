"""Test suites in SyntaxGym's format: items in several conditions, cut into regions, and predictions about them."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from treeprobe.graphs.errors import InputError, quote, unknown_name
from treeprobe.graphs.io.files import StrPath, plain_name
from treeprobe.graphs.io.json_documents import JsonDocument
from treeprobe.graphs.io.memory import Source, in_memory, listed
from treeprobe.tasks.probing.formulas import Formula, FormulaError, parse_formula

Regions = Mapping[int, str]
"""The text of each region of a sentence, by its number and in order."""

_Text = Annotated[str, Field(max_length=1 << 20)]  # with a limit, pydantic also refuses half a character
_Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Suite:
    name: str
    path: StrPath
    circuit: str | None
    """The group of suites to which the file says that it belongs."""
    region_names: Mapping[int, str]
    predictions: tuple[Formula, ...]
    items: Mapping[int | str, Mapping[str, Regions]]
    """By the item's number, and then by condition."""

    @property
    def conditions(self) -> list[str]:
        return list(next(iter(self.items.values())))

    def sentences(self) -> Iterator[tuple[int | str, str, Regions]]:
        """Each sentence with its item and condition, in the file's order."""
        return ((number, *condition) for number, item in self.items.items() for condition in item.items())

    def error(self, message: str, number: int | str, condition: str) -> InputError:
        """An error at the line of one sentence."""
        keys = "items", list(self.items).index(number), "conditions", list(self.items[number]).index(condition)
        return JsonDocument(self.path).error(message, keys)


class _Region(BaseModel):
    region_number: int
    content: _Text


class _Condition(BaseModel):
    condition_name: _Text
    regions: list[_Region]


class _Item(BaseModel):
    item_number: int | _Text = Field(union_mode="left_to_right")
    conditions: list[_Condition] = Field(min_length=1)


class _Prediction(BaseModel):
    type: Literal["formula"] = "formula"
    formula: _Text


class _Meta(BaseModel):
    metric: Literal["sum"] = "sum"
    circuit: _Text | None = None


class _File(BaseModel):
    meta: _Meta = _Meta()
    region_meta: dict[int, _Text] = {}
    predictions: list[
        Annotated[_Prediction, BeforeValidator(lambda given: {"formula": given} if isinstance(given, str) else given)]
    ] = Field(min_length=1)
    items: list[_Item] = Field(min_length=1)


def _validated(document: JsonDocument) -> _File:
    try:
        return _File.model_validate(document.parse())
    except ValidationError as error:
        fault = error.errors()[0]
        name = next((key for key in fault["loc"][::-1] if key not in ("int", "[key]") and isinstance(key, str)), None)
        if name is None:
            raise document.error("is not a SyntaxGym suite; check that it is the right file", ()) from None
        wanted = "expected an object in { }" if fault["type"] == "model_type" else fault["msg"]
        cause = f"{quote(name)} is missing" if fault["type"] == "missing" else f"{quote(name)} is wrong ({wanted})"
        raise document.error(f"{cause}; follow SyntaxGym's format", fault["loc"]) from None


def _require_distinct(document: JsonDocument, names: Iterable[Hashable], what: str, keys: _Keys) -> None:
    seen = set()
    for place, name in enumerate(names):
        if name in seen:
            raise document.error(f"{what} {quote(name)} is given twice; remove or rename one", (*keys, place))
        seen.add(name)


def _read_item(document: JsonDocument, item: _Item, conditions: tuple[str, ...], place: int) -> dict[str, Regions]:
    title, keys, found = f"item {quote(item.item_number)}", ("items", place, "conditions"), {}
    _require_distinct(document, (each.condition_name for each in item.conditions), f"in {title}, condition", keys)
    for index, condition in enumerate(item.conditions):
        name, here = condition.condition_name, (*keys, index)
        if name not in conditions:
            raise document.error(f"{title} has an {unknown_name('condition', name, conditions)}", here)
        numbers = (region.region_number for region in condition.regions)
        _require_distinct(document, numbers, f"in {title}, condition {quote(name)}, region", (*here, "regions"))
        found[name] = dict(sorted((region.region_number, region.content.strip()) for region in condition.regions))
        if not any(found[name].values()):
            raise document.error(f"{title} has no text in condition {quote(name)}; fill it in", here)
    if missing := [name for name in conditions if name not in found]:
        raise document.error(f"{title} has no condition {quote(missing[0])}; add it, or remove the item", keys[:2])
    return dict(found)


def _read_prediction(document: JsonDocument, text: str, place: int, conditions: tuple[str, ...]) -> Formula:
    keys = ("predictions", place, "formula")
    try:
        formula = parse_formula(text)
    except FormulaError as error:
        raise document.error(f"the formula {error}; correct it", keys) from None
    for reference in formula.references:
        if reference.condition not in conditions:
            raise document.error(
                f"the formula has an {unknown_name('condition', reference.condition, conditions)}", keys
            )
    return formula


def _require_regions(document: JsonDocument, suite: Suite) -> None:
    for place, formula in enumerate(suite.predictions):
        for reference in (each for each in dict.fromkeys(formula.references) if each.region is not None):
            region, condition = reference.region, reference.condition
            lacking = [number for number, item in suite.items.items() if region not in item[condition]]
            if len(lacking) == len(suite.items):
                cause = f"the formula names region {region}, which condition {quote(condition)} does not have"
                raise document.error(f"{cause}; correct the number", ("predictions", place, "formula"))
            if lacking:
                cause = f"item {quote(lacking[0])} has no region {region} in condition {quote(condition)}"
                raise suite.error(
                    f"{cause}, and a prediction needs it; add it, empty if need be", lacking[0], condition
                )


def _usual_conditions(items: list[_Item]) -> tuple[str, ...]:
    """The conditions that most items have, so that a fault is blamed on the item that differs."""
    sets = Counter(tuple(sorted({each.condition_name for each in item.conditions})) for item in items)
    return max(sets, key=lambda names: (sets[names], len(names)))


def read_suite(path: StrPath) -> Suite:
    file = _validated(document := JsonDocument(path))
    _require_distinct(document, (item.item_number for item in file.items), "item", ("items",))
    conditions = _usual_conditions(file.items)
    items = {item.item_number: _read_item(document, item, conditions, place) for place, item in enumerate(file.items)}
    formulas = [_read_prediction(document, each.formula, n, conditions) for n, each in enumerate(file.predictions)]
    suite = Suite(plain_name(path).stem, path, file.meta.circuit, file.region_meta, tuple(formulas), items)
    _require_regions(document, suite)
    return suite


def _files(path: StrPath) -> list[StrPath]:
    if not Path(path).is_dir():
        return [path]
    if not (found := sorted(file for file in Path(path).glob("[!.]*") if plain_name(file).suffix.lower() == ".json")):
        raise InputError("holds no .json file; name a suite, or a folder of them", path)
    return [*found]


def _suites(given: object, number: int) -> list[Suite]:
    if isinstance(given, Suite):
        return [given]
    if isinstance(given, Mapping):
        name = given["meta"].get("name") if isinstance(given.get("meta"), Mapping) else None
        given = in_memory(json.dumps(dict(given), indent=1, default=str), f"{name or f'suite {number}'}.json")
    if not isinstance(given, str | PathLike):
        raise InputError(f"{quote(given)} is no suite; give a file, a folder, or a dictionary in SyntaxGym's format")
    return [read_suite(file) for file in _files(given)]


def read_suites(paths: Source) -> list[Suite]:
    """The suites in these files, and in the .json files of these folders. Each is named after its file.

    A dictionary will do for a file, and is named by its ``meta``.
    """
    suites: dict[str, Suite] = {}
    for suite in (suite for number, given in enumerate(listed(paths), 1) for suite in _suites(given, number)):
        if (earlier := suites.setdefault(suite.name, suite)) is not suite:
            raise InputError(f"has the same name as {earlier.path}; leave one out, or rename it", suite.path)
    if not suites:
        raise InputError("name at least one suite")
    return list(suites.values())
