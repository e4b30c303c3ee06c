"""Score and time a folder of models. Usage: evaluate.py DATA WORK MODELS OUT.json [SPLIT]."""

import gc
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import corpora
import torch
from scores import Brackets, bracket_f1, brackets

from treeprobe.graphs import Parser, Passage, Sentence, load_parser
from treeprobe.graphs.io.files import read_lines
from treeprobe.tasks import parsing
from treeprobe.tasks.agreement import extract_items
from treeprobe.tasks.benchmark.machine import describe_machine
from treeprobe.tasks.running.storage import library_versions, read_json, write_json

STAGES = ("pretrain", "tokenize", "pos", "lemma", "depparse", "constituency")
WIKIPEDIA_LINES = 1000

Pairs = list[tuple[Sentence, Sentence | None]]
"""Each gold sentence and its parse. A skipped sentence has none, and all of it counts as wrong."""

Figures = dict[str, Any]


def reparse(parser: Parser, gold: list[Sentence], neutral: bool = False) -> Pairs:
    passages = (Passage.from_words(each.words, document=each.document, id=each.id) for each in gold)
    outcomes = parsing.parse_passages(parser, passages, parsing.Options(neutral=neutral))
    return list(zip(gold, (getattr(each, "sentence", None) for each in outcomes), strict=True))


def sizes(pairs: Pairs) -> Figures:
    words = sum(len(gold.words) for gold, _ in pairs)
    return {"sentences": len(pairs), "words": words, "skipped": sum(found is None for _, found in pairs)}


def accuracy(pairs: Pairs, column: Callable[[Any], Iterable[object]]) -> float:
    right = sum(a == b for gold, found in pairs if found for a, b in zip(column(gold), column(found), strict=True))
    return right / int(sizes(pairs)["words"])


def tagging(pairs: Pairs) -> Figures:
    def column(name: str) -> Callable[[Sentence], Iterable[str]]:
        return lambda sentence: getattr(sentence, name) or ("_",) * len(sentence.words)

    return {name: accuracy(pairs, column(name)) for name in ("upos", "xpos", "features", "lemmas")}


def attachment(pairs: Pairs) -> Figures:
    """Punctuation counts, and a relation's subtype must be right too."""
    return {
        "uas": accuracy(pairs, lambda each: each.dependencies.heads),
        "las": accuracy(pairs, lambda each: zip(each.dependencies.heads, each.dependencies.relations)),
    }


def trees(pairs: Pairs) -> Figures:
    def counted(sentence: Sentence | None, gold: Sentence) -> Brackets:
        return brackets(corpora.tree(sentence), gold.xpos) if sentence else Counter()

    return {"bracket_f1": bracket_f1((counted(gold, gold), counted(found, gold)) for gold, found in pairs)}


def overlap(gold: set[Any], found: set[Any]) -> Figures:
    shared = len(gold & found)
    scores = {
        "precision": shared / len(found),
        "recall": shared / len(gold),
        "f1": 2 * shared / (len(gold) + len(found)),
    }
    return {"gold": len(gold), **scores}


def items(pairs: Pairs) -> Figures:
    """An item is right if the gold parse gives one with its verb, subject and label."""
    sides = ([each for each in side if each] for side in zip(*pairs))
    return overlap(*({(item.id, item.subject, item.plural) for item in extract_items(side)} for side in sides))


def splitting(parser: Parser, path: Path) -> Figures:
    """Words and sentences with exactly the right ends, in the treebank's paragraphs."""
    texts, labels = zip(*corpora.labelled_paragraphs(path))
    gold, found = ({unit: set[tuple[int, ...]]() for unit in ("words", "sentences")} for _ in range(2))
    for number, (text, marks, sentences) in enumerate(zip(texts, labels, parser.split(texts))):
        for unit, endings in (("words", "12"), ("sentences", "2")):
            ends = [place for place, mark in enumerate(marks, 1) if mark in endings]
            gold[unit] |= {(number, end - len(text[start:end].lstrip()), end) for start, end in zip([0, *ends], ends)}
        found["words"] |= {(number, *span) for each in sentences for span in each.spans}
        found["sentences"] |= {(number, each.spans[0][0], each.spans[-1][1]) for each in sentences}
    return {unit: overlap(gold[unit], found[unit]) for unit in gold}


def speed(data: Path, models: Path) -> Figures:
    """CPU time of `parse` on the start of the Wikipedia text, once stanza has been imported."""
    runs: dict[str, dict[str, Any]] = {"all": {}, "agreement_neutral": {"select": "agreement", "neutral": True}}
    with tempfile.TemporaryDirectory() as folder:
        text, seconds, summaries = Path(folder, "text.txt"), {}, {}
        lines = islice(read_lines(data / "wikipedia/articles.txt.xz"), WIKIPEDIA_LINES)
        text.write_text("".join(f"{line}\n" for _, line in lines), "utf-8")
        for name, options in runs.items():
            started = time.process_time()
            summaries[name] = parsing.parse(text, Path(folder, name), models=models, **options)
            seconds[name] = time.process_time() - started
        words = sum(len(each.sentence.words) for each in parsing.read_parsed(Path(folder, "all")))
    return {"lines": WIKIPEDIA_LINES, "words": words} | {
        name: {
            "parsed": summary.sentences,
            "skipped": summary.skipped,
            "cpu_seconds": seconds[name],
            "input_sentences_per_second": (summary.sentences + summary.skipped) / seconds[name],
        }
        for name, summary in summaries.items()
    }


def evaluate(data: Path, work: Path, models: Path, split: str = "test") -> Figures:
    parser = load_parser(models)
    gum = corpora.sentences(data, "gum", split, trees=True)
    plain, neutral = reparse(parser, gum), reparse(parser, gum, neutral=True)
    craft = reparse(parser, corpora.sentences(data, "craft", split, trees=True))
    seconds = {stage: read_json(path)["cpu_seconds"] for stage in STAGES if (path := work / f"{stage}.json").exists()}
    return {
        "split": split,
        "gum": sizes(plain) | tagging(plain) | attachment(plain) | trees(plain) | {"items": items(plain)},
        "gum_neutral": sizes(neutral) | attachment(neutral) | trees(neutral) | {"items": items(neutral)},
        "gum_splitting": splitting(parser, data / "gum" / f"{split}.conllu.xz"),
        "craft": sizes(craft) | trees(craft),
        "speed": speed(data, models),
        "training_cpu_seconds": seconds,
        "model_bytes": sum(file.stat().st_size for file in parser.models.files),
        "machine": describe_machine(torch.device("cpu")) | {"versions": library_versions("stanza")},
    }


if __name__ == "__main__":
    gc.set_threshold(50_000)  # as the command does
    torch.set_num_threads(1)
    data, work, models, out = map(Path, sys.argv[1:5])
    write_json(out, evaluate(data, work, models, *sys.argv[5:]), overwrite=True)
