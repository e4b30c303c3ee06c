"""Time all the SyntaxGym suites here and in minicons, and compare their scores.

Usage: speed.py DATA. Both use the same distilgpt2 in one process, on one thread, timed by the process's CPU time.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from minicons.scorer import IncrementalLMScorer

from treeprobe.models.language.regions import written
from treeprobe.tasks.language import load_model
from treeprobe.tasks.probing.suite_scores import score_suites
from treeprobe.tasks.probing.suites import read_suites
from treeprobe.tasks.running.storage import library_versions

MODEL = "distilbert/distilgpt2"
BATCH_SIZES = (8, 16, 32, 64, 128)
SAMPLE = 256


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments), round(time.process_time() - start, 2)


def main(data: Path) -> dict[str, Any]:
    torch.set_num_threads(1)
    model: Any = load_model(MODEL)
    rival, suites = IncrementalLMScorer(MODEL, "cpu"), read_suites(data / "syntaxgym")
    regions = [written(list(each.values())) for suite in suites for *_, each in suite.sentences()]
    texts, tokenised = ["".join(parts) for parts in regions], model.tokenise(regions)
    # In order of length, minicons pads least. That is its best case, and not what it does unasked.
    order = sorted(range(len(texts)), key=lambda place: len(tokenised[place].tokens))

    def by_minicons(places: list[int], size: int) -> dict[int, list[float]]:
        found: dict[int, list[float]] = {}
        for start in range(0, len(places), size):
            batch = places[start : start + size]
            prepared = rival.prepare_text([texts[place] for place in batch], bos_token=True)
            found.update(zip(batch, rival.compute_stats(prepared, base_two=True)))
        return found

    middle = order[(len(order) - SAMPLE) // 2 :][:SAMPLE]
    by_minicons(middle[:8], 8)
    model.score_sentences(texts[:8])
    trials = {size: timed(by_minicons, middle, size)[1] for size in BATCH_SIZES}
    best = min(trials, key=trials.__getitem__)
    theirs, their_seconds = timed(by_minicons, order, best)
    read: list[int] = []
    model.model.get_input_embeddings().register_forward_hook(lambda _, inputs, __: read.append(inputs[0].numel()))
    ours, our_seconds = timed(score_suites, model, suites)

    surprisals = [values for suite in ours for values in suite.surprisals.values()]
    expected = [np.diff(-np.cumsum([0, *theirs[place]])[[0, *text.ends]]) for place, text in enumerate(tokenised)]
    return {
        "model": MODEL,
        "conventions": model.conventions(),
        "sentences": len(texts),
        "tokens": sum(len(text.tokens) for text in tokenised),
        "tokens_read": sum(read),
        "minicons_cpu_seconds_by_batch_size": {"sentences": SAMPLE, **trials},
        "minicons_batch_size": best,
        "cpu_seconds": {"minicons": their_seconds, "treeprobe": our_seconds},
        "ratio": round(their_seconds / our_seconds, 2),
        "largest_difference_in_bits": float(abs(np.concatenate(surprisals) - np.concatenate(expected)).max()),
        "environment": library_versions("transformers", "minicons"),
    }


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1])), indent=2))
