"""Every name after every context, for one model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.errors import InputError
from treeprobe.models.language.scoring import LanguageModel, Reporter
from treeprobe.tasks.coreference.materials import CELLS, GENDERS, Item, Names
from treeprobe.tasks.probing.inference import Floats
from treeprobe.tasks.running.storage import csv_text

COLUMNS = (
    "model", "construction", "item", "structure", "pronoun_gender", "context", "name", "name_gender", "match", "pieces",
    "log_probability", "corrected_log_probability",
)  # fmt: skip


@dataclass(frozen=True)
class Scored:
    model: str
    raw: Floats
    """[item, structure, pronoun gender, name], and NaN for a name that the model does not know."""
    corrected: Floats | None
    pieces: NDArray[np.int64]
    unknown_words: list[str]
    """Those of the contexts."""


def score_materials(
    title: str,
    model: LanguageModel,
    items: Sequence[Item],
    names: Names,
    corrected: bool = False,
    report: Reporter = lambda *_: None,
) -> Scored:
    if model.kind == "masked":
        cause = "reads in both directions, and the items end at the name"
        raise InputError(f"{cause}; choose a causal language model, such as GPT-2", title)
    contexts = [context for item in items for context in item.contexts]
    pieces = np.array([model.pieces(name) for name in names])
    known = [name for name, count in zip(names, pieces) if count]
    if lacking := [gender for gender in GENDERS if gender not in map(names.get, known)]:
        raise InputError(f"knows no name of gender {lacking[0]}; pass --names with names from its training text", title)
    found = model.score_words(contexts, known, corrected, report)

    def spread(scores: Floats) -> Floats:
        table = np.full((len(contexts), len(names)), np.nan)
        table[:, pieces > 0] = scores
        return table.reshape(len(items), 2, 2, len(names))

    unknown = sorted({word for context in contexts for word in model.unknown_words(context)})
    return Scored(
        title, spread(found.raw), None if found.corrected is None else spread(found.corrected), pieces, unknown
    )


def score_rows(scored: Scored, items: Sequence[Item], names: Names) -> Iterator[tuple[object, ...]]:
    """A row of ``COLUMNS`` for each context and each name that the model knows."""
    tables = [np.full_like(scored.raw, np.nan) if table is None else table for table in (scored.raw, scored.corrected)]
    values = np.stack(tables, -1).reshape(len(items), len(CELLS), len(names), 2).round(6).tolist()
    for item, of_item in zip(items, values):
        for (structure, gender), context, of_context in zip(CELLS, item.contexts, of_item):
            place = scored.model, item.construction, item.id, structure, gender, context
            for name, pieces, (raw, corrected) in zip(names, scored.pieces.tolist(), of_context):
                if pieces:
                    last = "" if scored.corrected is None else corrected
                    yield *place, name, names[name], int(names[name] == gender), pieces, raw, last


def name_table(scored: Iterable[Scored], items: Sequence[Item], names: Names) -> str:
    return csv_text(COLUMNS, (row for each in scored for row in score_rows(each, items, names)))
