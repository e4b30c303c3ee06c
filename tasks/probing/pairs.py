"""Minimal pairs in BLiMP's format: does a model give the good sentence the higher probability?"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import Paths, StrPath, as_paths, plain_name, read_lines
from treeprobe.models.language.scoring import LanguageModel, Reporter


@dataclass(frozen=True)
class Pair:
    paradigm: str
    good: str
    bad: str


class Accuracy(TypedDict):
    pairs: int
    accuracy: float
    ties: int
    known_pairs: int
    known_accuracy: float | None


class PairScores(Accuracy):
    by_paradigm: dict[str, Accuracy]


def _read_file(path: StrPath) -> Iterator[Pair]:
    for number, line in read_lines(path):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            raise InputError("is not JSON; give each pair one line, as BLiMP does", path, number) from None
        for key in ("sentence_good", "sentence_bad"):
            if not isinstance(entry, dict) or not isinstance(entry.get(key), str) or not entry[key].strip():
                raise InputError(f"the line has no {key}; add it, or leave out this file", path, number)
        texts = str(entry.get("UID") or plain_name(path).stem), entry["sentence_good"], entry["sentence_bad"]
        if any("\ud800" <= char <= "\udfff" for text in texts for char in text):
            raise InputError("the line escapes half a character; correct its \\u code", path, number)
        yield Pair(*texts)


def read_pairs(paths: Paths) -> list[Pair]:
    pairs: list[Pair] = []
    for path in as_paths(paths):
        if not (found := list(_read_file(path))):
            raise InputError("has no pairs; check that it is the right file", path)
        pairs += found
    return pairs


def score_pairs(model: LanguageModel, pairs: list[Pair], report: Reporter = lambda *_: None) -> PairScores:
    """Accuracy, overall and by paradigm. A tie is wrong; the ``known`` pairs have no unknown word."""
    good, bad = (
        model.score_sentences([text for pair in pairs for text in (pair.good, pair.bad)], report).reshape(-1, 2).T
    )
    known = np.array([not model.unknown_words(pair.good) and not model.unknown_words(pair.bad) for pair in pairs])
    paradigms, right = np.array([pair.paradigm for pair in pairs]), good > bad

    def summary(chosen: Any) -> Accuracy:
        return {
            "pairs": len(right[chosen]),
            "accuracy": float(right[chosen].mean()),
            "ties": int((good == bad)[chosen].sum()),
            "known_pairs": int(known[chosen].sum()),
            "known_accuracy": float(right[chosen][known[chosen]].mean()) if known[chosen].any() else None,
        }

    by_paradigm = {name: summary(paradigms == name) for name in dict.fromkeys(paradigms.tolist())}
    return {**summary(slice(None)), "by_paradigm": by_paradigm}
