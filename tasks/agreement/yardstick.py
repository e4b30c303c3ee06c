"""A pretrained masked language model's answers to English agreement items, without any training on them."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import Paths, as_paths
from treeprobe.models.devices import find_device
from treeprobe.models.finite import require_finite
from treeprobe.models.language.masked import MaskedModel
from treeprobe.models.language.pretrained import open_pretrained
from treeprobe.models.words.embedding import UNKNOWN
from treeprobe.tasks.agreement.items import Item, read_item_files
from treeprobe.tasks.agreement.metrics import AttractorScores, summarise

_REGULAR = (
    "make take give seem become remain appear know come get provide include contain require suggest indicate allow "
    "occur exist depend consist represent involve tend begin continue serve keep follow tell bring create describe "
    "receive explain belong happen enable"
)
"""None is also a common noun or a preposition, which would count towards a number that it says nothing about."""

VERBS = (("is", "are"), ("has", "have"), ("does", "do"), ("goes", "go"), *((f"{v}s", v) for v in _REGULAR.split()))
"""The model chooses between all of these singulars and all of these plurals, so it sees no more than an encoder."""


def masked_log_odds(
    model: str, items: Sequence[Item], device: str = "cpu", report: Callable[[int], None] = lambda _: None
) -> NDArray[np.float64]:
    sentences = ([None if word == UNKNOWN else word for word in item.sentence.words] for item in items)
    gaps = [(words[: item.verb], words[item.verb + 1 :]) for item, words in zip(items, sentences)]
    log_odds = MaskedModel(open_pretrained(model, find_device(device), kind="masked")).log_odds(gaps, VERBS, report)
    require_finite(log_odds, lambda row: f"item {quote(items[row].id)}")
    return log_odds


class MaskedModelScores(AttractorScores):
    model: str


def evaluate_masked_model(
    model: str, items: Paths, *, device: str = "cpu", report: Callable[[str, int, int], None] = lambda *_: None
) -> MaskedModelScores:
    """As ``evaluate`` scores a run. ``model`` is a Hugging Face name or folder."""
    if not (pooled := list(read_item_files(as_paths(items)))):
        raise InputError("there are no items to score; name a file that has some")
    log_odds = masked_log_odds(model, pooled, device, lambda done: report("scoring", done, len(pooled)))
    attractors = np.array([-1 if item.attractors is None else item.attractors for item in pooled])
    return {"model": model, **summarise(np.array([item.plural for item in pooled]), log_odds > 0, attractors)}
