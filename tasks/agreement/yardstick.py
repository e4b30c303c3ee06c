"""A pretrained language model's answers to English agreement items, without any training on them."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.io.memory import Source
from treeprobe.models.finite import require_finite
from treeprobe.models.language.masked import MaskedModel
from treeprobe.models.language.regions import written
from treeprobe.models.language.scoring import DEFAULT_BEAM, LanguageModel
from treeprobe.models.language.vocabulary import UNKNOWN as LSTM_UNKNOWN
from treeprobe.models.words.embedding import UNKNOWN
from treeprobe.tasks.agreement.items import Item, item_files, read_item_files
from treeprobe.tasks.agreement.metrics import summarise
from treeprobe.tasks.language.loading import load_model
from treeprobe.tasks.reporting.results import Results

_ITEMS_AT_ONCE = 200
_REGULAR = (
    "make take give seem become remain appear know come get provide include contain require suggest indicate allow "
    "occur exist depend consist represent involve tend begin continue serve keep follow tell bring create describe "
    "receive explain belong happen enable"
)
"""None is also a common noun or a preposition, which would count towards a number that it says nothing about."""

VERBS = (("is", "are"), ("has", "have"), ("does", "do"), ("goes", "go"), *((f"{v}s", v) for v in _REGULAR.split()))
"""The model chooses between all of these singulars and all of these plurals, so it sees no more than an encoder."""


def _left_to_right_log_odds(
    model: LanguageModel, name: str, items: Sequence[Item], report: Callable[[int], None]
) -> NDArray[np.float64]:
    """From the words before the verb alone. As for a masked model, only verbs of one piece in both numbers count."""
    if not (verbs := [verb for pair in VERBS if {*map(model.pieces, pair)} == {1} for verb in pair]):
        raise InputError("has none of the verbs to choose from as one piece; choose another model", name)
    unknown = LSTM_UNKNOWN if model.kind in ("lstm", "rnng") else ""  # a sub-word model has no token for such a word

    def context(item: Item) -> str:
        words = [unknown if word == UNKNOWN else word for word in item.sentence.words[: item.verb]]
        return "".join(written(words, attach=True))

    log_odds = np.empty(len(items))
    for start in range(0, len(items), _ITEMS_AT_ONCE):
        contexts = [context(item) for item in items[start : start + _ITEMS_AT_ONCE]]
        regions = model.score_regions([(text, verb) for text in contexts for verb in verbs], window=True, only=1)
        singular, plural = logsumexp(np.array(regions)[:, 1].reshape(len(contexts), -1, 2), axis=1).T
        log_odds[start : start + _ITEMS_AT_ONCE] = plural - singular
        report(start + len(contexts))
    return log_odds


def plural_log_odds(
    model: LanguageModel, name: str, items: Sequence[Item], report: Callable[[int], None] = lambda _: None
) -> NDArray[np.float64]:
    """For each item, the log-odds of a plural verb. ``name`` is the model's, for messages."""
    if not isinstance(model, MaskedModel):
        return _left_to_right_log_odds(model, name, items, report)
    sentences = ([None if word == UNKNOWN else word for word in item.sentence.words] for item in items)
    gaps = [(words[: item.verb], words[item.verb + 1 :]) for item, words in zip(items, sentences)]
    log_odds = model.log_odds(gaps, VERBS, report)
    require_finite(log_odds, lambda row: f"item {quote(items[row].id)}")
    return log_odds


def evaluate_language_model(
    model: str,
    items: Source,
    *,
    device: str = "cpu",
    report: Callable[[str, int, int], None] = lambda *_: None,
    start_token: str | None = None,
    dtype: str = "float32",
    beam: int = DEFAULT_BEAM,
    vocabulary: StrPath | None = None,
) -> Results:
    """As ``evaluate`` scores a run. ``model`` is any that ``load_model`` opens."""
    if not (pooled := list(read_item_files(item_files(items)))):
        raise InputError("there are no items to score; name a file that has some")
    opened = load_model(model, device, vocabulary, start_token, dtype, beam)
    log_odds = plural_log_odds(opened, model, pooled, lambda done: report("scoring", done, len(pooled)))
    attractors = np.array([-1 if item.attractors is None else item.attractors for item in pooled])
    scores = summarise(np.array([item.plural for item in pooled]), log_odds > 0, attractors)
    return Results({"model": model, **scores, "conventions": opened.conventions()}, "by_attractors")


evaluate_masked_model = evaluate_language_model
"""Its released name."""
