"""A small chart parser (Gaddy et al. 2018), which is trained and parses a million words in a few minutes of CPU.

Usage: chart.py WORK TREEBANK..., with ../parser on PYTHONPATH. It learns from the treebanks and WORK/vectors.txt, turns
each WORK/PART.words into PART.ptb, and prints its scores on the trees that it held out.
"""

import gc
import json
import re
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numba
import numpy as np
import torch
from descent import batches, descend
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from treeprobe.graphs import Sentence, read_treebank
from treeprobe.graphs.io.files import read_lines, write_text
from treeprobe.graphs.text.spelling import straightened
from treeprobe.graphs.treebanks.writers import bracket_text
from treeprobe.models.internals import cpu_has_bfloat16
from treeprobe.models.language.actions import Bracket, Step, steps_tree, tree_steps
from treeprobe.models.words.vectors import read_vectors

STEPS, BATCH, RATE, LONGEST, HOLD_OUT, WIDTH = 3600, 600, 5e-3, 60, 25, 128
COPIES = {"craft": 1, "gum": 4, "mctb": 6}
"""The novels and Wikipedia are least like CRAFT, which is the largest treebank."""

Words = tuple[str, ...]
Chain = tuple[str, ...]
Spans = dict[tuple[int, int], Chain]
"""The labels, from the top down, of the phrases from one word up to another."""


def spans_of(sentence: Sentence) -> Spans:
    assert sentence.constituency
    found, opened, place = Spans(), list[tuple[str, int]](), 0
    for step in tree_steps(sentence.constituency, sentence.words):
        if isinstance(step, str):
            place += 1
        elif step.label:
            opened.append((step.label, place))
        else:
            label, start = opened.pop()
            found[start, place] = (label, *found.get((start, place), ()))
    return found


def with_tree(words: Words, spans: Spans) -> Sentence:
    before, after = defaultdict[int, list[Step]](list), defaultdict[int, list[Step]](list)
    for (start, stop), chain in sorted(spans.items(), key=lambda span: -span[0][1]):
        before[start] += map(Bracket, chain)
        after[stop - 1] += [Bracket()] * len(chain)
    steps = (step for place, word in enumerate(words) for step in (*before[place], word, *after[place]))
    return Sentence(words, constituency=steps_tree(steps)[0])


def spelling(word: str) -> tuple[str, str, str]:
    """The word in lower case, its ending and its shape."""
    plain = straightened({"``": '"', "''": '"', "`": "'", "\u2014": "--"}.get(word, word))
    return plain.lower(), f"ending {plain[-3:]}", "shape " + re.sub("[a-z]+", "x", re.sub("[A-Z]+", "X", plain))[:3]


@numba.njit  # type: ignore[untyped-decorator]
def best_spans(gains: NDArray[np.float32]) -> list[tuple[int, int]]:
    """The spans that do not cross and have the greatest sum of gains, by the CKY algorithm."""
    size = len(gains)
    best, cuts = np.zeros_like(gains), np.zeros(gains.shape, np.int64)
    for start in range(size - 2, -1, -1):
        for stop in range(start + 1, size):
            for cut in range(start + 1, stop):
                total = best[start, cut] + best[cut, stop]
                if total >= best[start, stop]:
                    best[start, stop], cuts[start, stop] = total, cut
            best[start, stop] += max(gains[start, stop], 0)
    found, waiting = [(0, size - 1)], [(0, size - 1)]
    while waiting:
        start, stop = waiting.pop()
        if stop - start > 1:
            for part in ((start, cuts[start, stop]), (cuts[start, stop], stop)):
                waiting.append(part)
                if gains[part] > 0:
                    found.append(part)
    return found


def numbered(counts: Counter[str], least: int) -> dict[str, int]:
    """The frequent keys from 1, which leaves 0 for the others."""
    return {key: place for place, key in enumerate((key for key in counts if counts[key] >= least), 1)}


class Chart(nn.Module):
    """A BiLSTM labels every span. It also learns the parts of speech, which hastens its training."""

    def __init__(self, trees: Sequence[Sentence], vectors: Path):
        super().__init__()
        features = Counter[str]()
        for word, count in Counter(word for each in trees for word in each.words).items():
            features.update(dict.fromkeys(spelling(word), count))
        self.features = numbered(features, 5)
        self.tags = numbered(Counter(tag for each in trees for tag in each.xpos or ()), 8)
        self.labels = numbered(Counter(" ".join(chain) for each in trees for chain in spans_of(each).values()), 30)
        known = read_vectors(vectors)
        self.rows = {word.lower(): row for row, word in reversed(list(enumerate(known.words, 1)))}
        matrix = torch.tensor(known.table)
        self.vectors = functional.pad(functional.normalize(matrix - matrix.mean(0)), (0, 0, 1, 0)) * 7
        self.spelled = nn.EmbeddingBag(len(self.features) + 1, 60)
        self.lstm = nn.LSTM(60 + matrix.shape[1], WIDTH, 2, batch_first=True, bidirectional=True)
        self.ends, self.tagger = nn.Linear(2 * WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, len(self.tags) + 1)
        self.labeller = nn.Linear(WIDTH, len(self.labels) + 1)
        self.encode = cache(self._encode)

    def _encode(self, word: str) -> tuple[int, ...]:
        parts = spelling(word)
        return self.rows.get(parts[0], 0), *(self.features.get(part, 0) for part in parts)

    def forward(self, sentences: Sequence[Words]) -> tuple[Tensor, Tensor]:
        """The scores of equally long sentences' tags, and of the labels of their spans in ``triu_indices``' order."""
        ids = torch.from_numpy(np.array([[self.encode(word) for word in ("", *words, "")] for words in sentences]))
        spelled = self.spelled(ids[:, :, 1:].flatten(0, 1)).unflatten(0, ids.shape[:2])
        with torch.autocast("cpu", torch.bfloat16, enabled=cpu_has_bfloat16()):
            states = self.lstm(torch.cat([self.vectors[ids[:, :, 0]], spelled], 2))[0].float()
        left, right = self.ends(torch.cat([states[:, :-1, :WIDTH], states[:, 1:, WIDTH:]], 2)).chunk(2, 2)
        starts, stops = torch.triu_indices(left.shape[1], left.shape[1], 1)
        spans = (left.index_select(1, starts) + right.index_select(1, stops)).relu_()
        return self.tagger(states[:, 1:-1]), self.labeller(spans)

    def loss(self, trees: Sequence[Sentence]) -> Tensor:
        size, (tags, labels) = len(trees[0].words) + 1, self([each.words for each in trees])
        chart = np.zeros((len(trees), size, size), np.int64)
        for row, each in zip(chart, trees):
            for span, chain in spans_of(each).items():
                row[span] = self.labels.get(" ".join(chain)) or self.labels.get(chain[0], 0)
        right_tags = torch.tensor([self.tags.get(tag, 0) for each in trees for tag in each.xpos or ()])
        starts, stops = np.triu_indices(size, 1)
        right_labels = torch.from_numpy(chart[:, starts, stops]).flatten()
        total = functional.cross_entropy(labels.flatten(0, 1), right_labels, reduction="sum")
        return total / len(right_tags) + 0.5 * functional.cross_entropy(tags.flatten(0, 1), right_tags)

    @torch.no_grad()
    def parse(self, sentences: Sequence[Words]) -> list[Spans]:
        """A span's gain is its probability of being a phrase, less what makes a bracket worth its risk."""
        found, lengths, chains = dict[Words, Spans](), defaultdict(list), [tuple(key.split()) for key in self.labels]
        for words in sentences:
            lengths[len(words) + 1].append(words)
        for size, group in lengths.items():
            gains, best = np.zeros((size, size), np.float32), np.zeros((size, size), np.int64)
            upper = np.triu_indices(size, 1)
            for first in range(0, len(group), count := 1 + 2 * BATCH // size):
                scores = self(batch := group[first : first + count])[1].softmax(2).numpy()
                for words, own in zip(batch, scores):
                    gains[upper], best[upper] = 0.7 - own[:, 0], own[:, 1:].argmax(1)
                    found[words] = {span: chains[best[span]] for span in best_spans(gains)}
        return [found[words] for words in sentences]


def f1(model: Chart, trees: Sequence[Sentence]) -> float:
    """Of labelled brackets, in which punctuation counts."""

    def brackets(parses: Iterable[Spans]) -> Counter[tuple[object, ...]]:
        return Counter((n, *span, label) for n, spans in enumerate(parses) for span in spans for label in spans[span])

    gold, found = brackets(map(spans_of, trees)), brackets(model.parse([each.words for each in trees]))
    return 2 * (gold & found).total() / (gold.total() + found.total())


def main(work: Path, *treebanks: Path) -> None:
    distinct, train, held_out = list[Sentence](), list[Sentence](), defaultdict[str, list[Sentence]](list)
    for path in treebanks:
        trees = (each for each in read_treebank(trees=path) if len(each.words) <= LONGEST)
        for place, each in enumerate(trees):
            if place % HOLD_OUT:
                distinct.append(each)
                train += [each] * COPIES[path.parent.name]
            else:
                held_out[path.parent.name].append(each)
    torch.manual_seed(0)
    model = Chart(distinct, work / "vectors.txt")
    order = batches([len(each.words) for each in train], [0] * len(train), BATCH)
    descend(
        model, order, lambda batch: model.loss([train[place] for place in batch]), lambda: f1(model, held_out["gum"]),
        STEPS, RATE, work / "chart.checkpoint",
    )  # fmt: skip
    scores = {name: {"sentences": len(trees), "f1": round(f1(model, trees), 4)} for name, trees in held_out.items()}
    for path in sorted(work.glob("*.words")):
        sentences = [tuple(line.split()) for _, line in read_lines(path) if line]
        text = "".join(bracket_text(with_tree(*each)) for each in zip(sentences, model.parse(sentences)))
        write_text(path.with_suffix(".ptb"), text, overwrite=True)
    write_text(work / "chart.json", json.dumps({**scores, "cpu_seconds": round(time.process_time())}) + "\n", True)


if __name__ == "__main__":
    gc.disable()  # the trees are millions of small objects that live to the end
    torch.set_flush_denormal(True)
    main(*map(Path, sys.argv[1:]))
