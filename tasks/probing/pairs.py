"""Minimal pairs: does a model give the good sentence the higher probability?"""

from typing import Any, TypedDict

import numpy as np
from statsmodels.stats.proportion import proportion_confint

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath, write_text
from treeprobe.graphs.io.memory import Source, listed
from treeprobe.models.language.scoring import LanguageModel, Reporter, UnscorableText
from treeprobe.tasks.probing.pair_files import Pair, read_pairs
from treeprobe.tasks.reporting.results import Results
from treeprobe.tasks.running.storage import csv_text

COLUMNS = ("paradigm", "line", "good", "bad", "good_log_probability", "bad_log_probability", "correct", "known")


class Accuracy(TypedDict):
    pairs: int
    accuracy: float
    low: float
    high: float
    """Wilson's 95% interval, which takes the pairs for independent."""
    ties: int
    known_pairs: int
    known_accuracy: float | None


def score_pairs(
    model: LanguageModel,
    pairs: Source,
    report: Reporter = lambda *_: None,
    out: StrPath | None = None,
    overwrite: bool = False,
) -> Results:
    """Accuracy, overall and by paradigm. A tie is wrong; the ``known`` pairs have no unknown word.

    ``pairs`` are what ``read_pairs`` gives, or anything that it takes. ``out`` is a CSV file for each pair's scores.
    """
    given = listed(pairs)
    pairs = given if all(isinstance(pair, Pair) for pair in given) else read_pairs(given)
    sentences = [text for pair in pairs for text in (pair.good, pair.bad)]
    try:
        good, bad = model.score_sentences(sentences, report).reshape(-1, 2).T
    except UnscorableText as error:
        raise InputError(str(error), pairs[error.index // 2].path, pairs[error.index // 2].line) from None
    known = np.array([not model.unknown_words(pair.good) and not model.unknown_words(pair.bad) for pair in pairs])
    paradigms, right = np.array([pair.paradigm for pair in pairs]), good > bad
    if out is not None:
        figures = zip(good.round(6).tolist(), bad.round(6).tolist(), map(int, right), map(int, known))
        rows = ((pair.paradigm, pair.line, pair.good, pair.bad, *own) for pair, own in zip(pairs, figures))
        write_text(out, csv_text(COLUMNS, rows), overwrite)

    def summary(chosen: Any) -> Accuracy:
        low, high = proportion_confint(right[chosen].sum(), len(right[chosen]), method="wilson")
        return {
            "pairs": len(right[chosen]),
            "accuracy": float(right[chosen].mean()),
            "low": float(low),
            "high": float(high),
            "ties": int((good == bad)[chosen].sum()),
            "known_pairs": int(known[chosen].sum()),
            "known_accuracy": float(right[chosen][known[chosen]].mean()) if known[chosen].any() else None,
        }

    by_paradigm = {name: summary(paradigms == name) for name in dict.fromkeys(paradigms.tolist())}
    return Results(
        {**summary(slice(None)), "by_paradigm": by_paradigm, "conventions": model.conventions()}, "by_paradigm"
    )
