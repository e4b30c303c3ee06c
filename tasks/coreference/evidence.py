"""A corpus's own evidence for Principle C, on the scale of a model's interaction."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypedDict

import numpy as np

from treeprobe.tasks.coreference.materials import STRUCTURES
from treeprobe.tasks.coreference.pairs import Pair
from treeprobe.tasks.probing.inference import ALPHA, RESAMPLES, Floats


class Evidence(TypedDict):
    sentences_with_pairs: int
    cells: dict[str, dict[str, int]]
    match_advantage: dict[str, float] | None
    interaction: dict[str, float] | None


def _counts(pairs: Sequence[Pair]) -> tuple[int, ...]:
    """Flattened from [commanded, male pronoun, match]."""
    cells = [4 * pair.commands + 2 * (pair.gender == "m") + pair.match for pair in pairs if pair.person]
    return tuple(map(cells.count, range(8)))


def _advantages(counts: Floats) -> Floats:
    """Half the log odds ratio is the mean log-probability of a match less that of a mismatch, over both genders."""
    logs = np.log(counts + 0.5).reshape(*counts.shape[:-1], 2, 2, 2)
    advantages: Floats = (logs[..., 1] - logs[..., 0]).mean(-1)
    return advantages


def corpus_interaction(sentences: Iterable[Sequence[Pair]]) -> Evidence:
    """From each sentence's pairs: the counts, the match advantages, and their difference.

    Its interval resamples sentences. It is None unless both pronoun genders occur in both structures.
    """
    patterns = Counter(counts for counts in map(_counts, sentences) if any(counts))
    table, times = np.array(list(patterns), float).reshape(-1, 8), np.array(list(patterns.values()), float)
    totals = times @ table
    cells = {
        structure: {"match": int(counts[:, 1].sum()), "mismatch": int(counts[:, 0].sum())}
        for structure, counts in zip(STRUCTURES, totals.reshape(2, 2, 2))
    }
    found = Evidence(sentences_with_pairs=int(times.sum()), cells=cells, match_advantage=None, interaction=None)
    if not totals.reshape(4, 2).sum(1).all():
        return found
    licit, commanded = _advantages(totals).tolist()
    resampled = _advantages(
        np.random.default_rng(0).multinomial(int(times.sum()), times / times.sum(), RESAMPLES) @ table
    )
    low, high = np.quantile(resampled[:, 0] - resampled[:, 1], [ALPHA / 2, 1 - ALPHA / 2]).tolist()
    interaction = {"estimate": licit - commanded, "low": low, "high": high}
    return {**found, "match_advantage": dict(zip(STRUCTURES, (licit, commanded))), "interaction": interaction}
