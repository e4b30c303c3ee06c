"""A JSON file that a person wrote, whose faults are reported by line."""

import json
import re
from collections.abc import Sequence
from typing import Any

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, read_lines

_GAP = re.compile(r"[\s,:]*")


class JsonDocument:
    def __init__(self, path: StrPath):
        self.path, self._text = path, "\n".join(line for _, line in read_lines(path))

    def parse(self) -> Any:
        try:
            return json.loads(self._text, object_pairs_hook=self._without_repeats)
        except json.JSONDecodeError as error:
            raise InputError(f"is not valid JSON ({error.msg}); correct it", self.path, error.lineno) from None
        except InputError:
            raise
        except (RecursionError, ValueError):
            raise InputError("nests too deep, or has too long a number; correct it", self.path) from None

    def _without_repeats(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise InputError(f"one object has the key {quote(key)} twice; remove one of them", self.path)
            found[key] = value
        return found

    def _member(self, start: int, key: str | int) -> int | None:
        """Where a member starts, of the object or list that starts here."""
        if self._text[start] not in "[{":
            return None
        decode, place, index = json.JSONDecoder().raw_decode, self._after_gap(start + 1), 0
        while self._text[place] not in "]}":
            name, place = decode(self._text, place) if self._text[start] == "{" else (index, place)
            if name == key:
                return self._after_gap(place)
            place, index = self._after_gap(decode(self._text, self._after_gap(place))[1]), index + 1
        return None

    def _after_gap(self, place: int) -> int:
        return gap.end() if (gap := _GAP.match(self._text, place)) else place

    def error(self, message: str, keys: Sequence[str | int]) -> InputError:
        """An error at the line of the value to which these keys and indices lead, or as far as they do."""
        place = self._after_gap(0)
        for key in keys:
            if (member := self._member(place, key)) is None:
                break
            place = member
        return InputError(message, self.path, self._text.count("\n", 0, place) + 1)
