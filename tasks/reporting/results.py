"""Results as a notebook wants them: plain dictionaries and lists that also give a data frame, and a short repr."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeVar

from treeprobe.graphs.errors import quote

if TYPE_CHECKING:
    from pandas import DataFrame

T = TypeVar("T")
_SHOWN = 8


def frame(rows: Iterable[Any]) -> "DataFrame":
    """A row for each dictionary, named tuple or dataclass. A nested key becomes a column such as ``interaction.p``."""
    from pandas import json_normalize

    def cells(row: Any) -> Any:
        return row if isinstance(row, Mapping) else row._asdict() if hasattr(row, "_asdict") else asdict(row)

    return json_normalize(list(map(cells, rows)))


def _brief(value: object) -> str:
    if isinstance(value, Mapping | list):
        return f"<{len(value):,} entries>"
    return f"{value:.4g}" if isinstance(value, float) else quote(value, 30)


class Results(dict[str, Any]):
    """What a command prints with ``--json``. ``print`` shows all of it."""

    def __init__(self, values: Any = (), table: str = "results"):
        super().__init__(values)
        self._table = table

    def to_frame(self, key: str | None = None) -> "DataFrame":
        """The main table, or the one under ``key``. Where it is a dictionary of rows, their names are the index."""
        rows = self[key or self._table]
        if isinstance(rows, Mapping):
            return frame(rows.values()).set_axis(list(rows)).rename_axis((key or self._table).removeprefix("by_"))
        return frame(rows)

    def __repr__(self) -> str:
        shown = [f"{key}={_brief(value)}" for key, value in self.items() if key != "version"]
        return f"Results({', '.join(shown[:_SHOWN] + ['…'] * (len(shown) > _SHOWN))})"

    def __str__(self) -> str:
        return dict.__repr__(self)


class Rows(list[T]):
    """A result with an entry for each word, name or finding. ``print`` shows all of it."""

    def to_frame(self) -> "DataFrame":
        return frame(self)

    def __repr__(self) -> str:
        return f"Rows({len(self):,} entries{f', from {quote(self[0], 120)}' if self else ''})"

    def __str__(self) -> str:
        return list.__repr__(self)
