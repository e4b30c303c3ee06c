"""Agreement items, and the JSON Lines files that store them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from treeprobe.graphs.errors import InputError, check_version, quote
from treeprobe.graphs.io.files import StrPath, read_lines, write_bytes
from treeprobe.graphs.io.memory import Source, as_files
from treeprobe.graphs.sentence import Constituency, Dependencies, Sentence

FORMAT_VERSION = 1
LABELS = ("singular", "plural")


@dataclass(frozen=True)
class Item:
    """A sentence, one of its verbs, and that verb's number. Positions count from 0; None is unknown."""

    id: str
    sentence: Sentence
    verb: int
    plural: bool
    subject: int | None = None
    attractors: int | None = None
    """How many common nouns of the other number stand between the subject and the verb."""
    only_attractors: bool | None = None
    """Whether every common noun between them is an attractor."""
    singular_nouns: tuple[int, ...] | None = None
    plural_nouns: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        count = len(self.sentence.words)
        for position in (self.verb, self.subject or 0, *(self.singular_nouns or ()), *(self.plural_nouns or ())):
            if not 0 <= position < count:
                raise InputError(f"position {position} is outside the sentence's {count} words (count from 0)")
        if not 0 <= (self.attractors or 0) <= count:
            raise InputError(f"a sentence of {count} words cannot have {self.attractors} attractors")

    @property
    def label(self) -> str:
        """The verb's number, as a word."""
        return LABELS[self.plural]

    def noun_numbers(self) -> dict[int, bool]:
        """For each common noun that the item marks, whether it is plural."""
        return dict.fromkeys(self.singular_nouns or (), False) | dict.fromkeys(self.plural_nouns or (), True)

    def masked_words(self, mask: str = "[MASK]") -> tuple[str, ...]:
        """The sentence's words, with ``mask`` in place of the verb."""
        words = self.sentence.words
        return (*words[: self.verb], mask, *words[self.verb + 1 :])

    def masked_sentence(self, mask: str) -> Sentence:
        """All that an encoder may see: the other words, and the parses."""
        return Sentence(self.masked_words(mask), self.sentence.dependencies, self.sentence.constituency)

    def renamed(self, id: str, document: str) -> "Item":
        """A copy with another id and document."""
        return replace(self, id=id, sentence=replace(self.sentence, document=document))

    def _repr_svg_(self) -> str | None:
        return self.sentence._repr_svg_()


def _record(item: Item) -> dict[str, Any]:
    sentence = item.sentence
    return {
        "version": FORMAT_VERSION,
        "id": item.id,
        "document": sentence.document,
        "words": sentence.words,
        "lemmas": sentence.lemmas,
        "verb": item.verb,
        "subject": item.subject,
        "label": item.label,
        "attractors": item.attractors,
        "only_attractors": item.only_attractors,
        "singular_nouns": item.singular_nouns,
        "plural_nouns": item.plural_nouns,
        "dependencies": sentence.dependencies and vars(sentence.dependencies),
        "constituency": sentence.constituency and vars(sentence.constituency),
    }


def _line(item: object) -> str:
    if not isinstance(item, Item):
        raise InputError(f"{quote(item)} is no item; make items with extract_items, generate_items or Item")
    return json.dumps(_record(item), ensure_ascii=False, separators=(",", ":"), default=_python_number) + "\n"


def _python_number(value: Any) -> Any:
    """A position that was computed with NumPy."""
    return value.item()


def item_files(items: Source, role: str = "items") -> list[StrPath]:
    """Paths as they are, and ``Item`` objects as the file in memory that ``write_items`` would make of them."""
    return as_files(items, role, _line)


def write_items(items: Iterable[Item], path: StrPath, overwrite: bool = False) -> int:
    """Write the items whole or not at all, and return how many there were."""
    count = 0
    with write_bytes(path, overwrite) as stream:
        for item in items:
            stream.write(_line(item).encode())
            count += 1
    return count


_KINDS = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "an object"}


def _value(record: dict[str, Any], key: str, kind: type, required: bool = False) -> Any:
    value = record.get(key)
    if value is None and required:
        raise InputError(f'"{key}" is missing')
    if value is not None and type(value) is not kind:
        raise InputError(f'"{key}" must be {_KINDS[kind]}, not {quote(value)}')
    return value


def _values(record: dict[str, Any], key: str, kind: type, required: bool = False) -> Any:
    values = _value(record, key, list, required)
    if values and set(map(type, values)) != {kind}:
        raise InputError(f'each entry of "{key}" must be {_KINDS[kind]}')
    return None if values is None else tuple(values)


def _item(record: dict[str, Any]) -> Item:
    label = _value(record, "label", str, required=True)
    if label not in LABELS:
        raise InputError(f'"label" must be "singular" or "plural", not {quote(label)}')
    id = _value(record, "id", str, required=True)
    arcs, tree = _value(record, "dependencies", dict), _value(record, "constituency", dict)
    sentence = Sentence(
        _values(record, "words", str, required=True),
        Dependencies(_values(arcs, "heads", int, True), _values(arcs, "relations", str)) if arcs else None,
        Constituency(_values(tree, "parents", int, True), _values(tree, "labels", str, True)) if tree else None,
        document=_value(record, "document", str) or id,
        lemmas=_values(record, "lemmas", str),
    )
    return Item(
        id,
        sentence,
        _value(record, "verb", int, required=True),
        label == "plural",
        _value(record, "subject", int),
        _value(record, "attractors", int),
        _value(record, "only_attractors", bool),
        _values(record, "singular_nouns", int),
        _values(record, "plural_nouns", int),
    )


def numbered_items(path: StrPath) -> Iterator[tuple[int, Item]]:
    """Stream a file's items, each with its line."""
    makers = "make items with `agreement extract`, `generate` or `import-lepori`"
    for number, line in read_lines(path):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            if "\\ud" in line or "\\uD" in line:
                json.dumps(record, ensure_ascii=False).encode()  # half a surrogate pair is no text
        except (ValueError, RecursionError):
            raise InputError(f"is not a whole line of JSON; {makers}", path, number) from None
        if not isinstance(record, dict) or "version" not in record:
            raise InputError(f'is not an item, as it has no "version"; {makers}', path, number)
        check_version(record["version"], FORMAT_VERSION, "item", path, number)
        try:
            item = _item(record)
        except ValueError as error:
            raise InputError(f"{error}; correct or remove the item", path, number) from None
        yield number, item


def read_items(path: StrPath) -> Iterator[Item]:
    """Read the items of a JSON Lines file one at a time. A bad item raises ``InputError`` with its line."""
    return (item for _, item in numbered_items(path))


def read_item_files(paths: Iterable[StrPath]) -> Iterator[Item]:
    return (item for path in paths for item in read_items(path))
