"""Item files packed for an encoder, with the verb masked."""

import warnings
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.corpus import Corpus, CorpusBuilder
from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.files import StrPath
from treeprobe.graphs.forest import Indices
from treeprobe.graphs.trees import MissingParseError
from treeprobe.models.embedding import MASK
from treeprobe.models.encoders import Encoder
from treeprobe.tasks.agreement.items import numbered_items


@dataclass(frozen=True)
class Dataset:
    """An entry for each item. Only ``corpus`` reaches an encoder."""

    corpus: Corpus
    ids: list[str]
    plural: NDArray[np.bool_]
    attractors: Indices
    """-1 where unknown."""
    left_out: int = 0

    def __len__(self) -> int:
        return len(self.ids)


def load_dataset(
    paths: Sequence[StrPath], encoder: type[Encoder], branching: str = "right", only_attractors: bool = False
) -> Dataset:
    """Pool item files. ``only_attractors`` drops items known to have an agreeing noun before the verb."""
    builder = CorpusBuilder(encoder.graphs, labelled=encoder.labelled, branching=branching)
    ids, plural, attractors = [], array("b"), array("q")
    left_out = 0
    if len({Path(path).resolve() for path in paths}) < len(paths):
        warnings.warn("an item file is named more than once, so its items count more than once", stacklevel=2)
    for path in paths:
        line = 0
        for line, item in numbered_items(path):
            if only_attractors and item.only_attractors is False:
                left_out += 1
                continue
            try:
                builder.add(item.masked_sentence(MASK), item.verb)
            except MissingParseError as error:
                advice = "extract the items with both parses, or choose another encoder"
                raise InputError(
                    f"item {quote(item.id)} {error}, which the encoder needs; {advice}", path, line
                ) from None
            ids.append(item.id)
            plural.append(item.plural)
            attractors.append(-1 if item.attractors is None else item.attractors)
        if not line:
            raise InputError("has no items; check the counts that the command that wrote it printed", path)
    if not ids:
        raise InputError(f"there are no items to use ({left_out:,} were left out)")
    return Dataset(builder.build(), ids, np.array(plural, np.bool_), np.array(attractors, np.int64), left_out)
