"""Time the training of the small RNNG and LSTM, and the RNNG's beam search on SyntaxGym.

Usage: speed.py DATA RUN [THREADS]. RUN is a trained RNNG, since an untrained one's beam behaves differently:

    treeprobe lm train --architecture rnng --trees DATA/gum/train.ptb.xz DATA/craft/train.ptb.xz \
        --epochs 2 --max-tokens 950000 --batch-size 32 --out RUN

Training is timed on the same trees, after the first steps, which compile. The search is timed on the first items of
every suite. Those share fewer prefixes than the whole suites do.
"""

import json
import sys
import tempfile
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from treeprobe.tasks.benchmark.machine import describe_machine
from treeprobe.tasks.language import Settings, load_model
from treeprobe.tasks.language.corpus import TRAIN, map_tokens, pack_corpus
from treeprobe.tasks.language.team import Team
from treeprobe.tasks.language.trainer import Trainer
from treeprobe.tasks.probing import read_suites, score_suites

CPU = torch.device("cpu")
FIRST_STEPS, STEPS, ITEMS, BEAM = 3, 40, 2, 100


def clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


def rates(count: int, since: tuple[float, float]) -> dict[str, float]:
    wall, cpu = (now - then for now, then in zip(clocks(), since))
    return {"count": count, "a_second": round(count / wall, 1), "a_cpu_second": round(count / cpu, 1)}


def training(data: Path, architecture: str) -> dict[str, Any]:
    settings = Settings(architecture=architecture)
    with tempfile.TemporaryDirectory() as folder:
        trees = [data / name / "train.ptb.xz" for name in ("gum", "craft")]
        lexicon = pack_corpus([], [], Path(folder), settings, trees=trees)
        tokens = map_tokens(Path(folder) / TRAIN).copy()
    model = settings.new_model(len(lexicon), lexicon.end, lexicon.labels)
    trainer = Trainer(model, settings, tokens, tokens[:0], lexicon.end, Team(CPU), mixed=False)
    steps = trainer.steps()
    list(islice(steps, FIRST_STEPS))
    seen, started = trainer.progress.tokens_seen, clocks()
    list(islice(steps, STEPS))
    count = trainer.progress.tokens_seen - seen
    words = round(count * (1 - int((tokens == lexicon.end).sum()) / int((tokens < len(lexicon)).sum())))
    parameters = sum(weight.numel() for weight in model.parameters())
    return {"parameters": parameters, "words_without_eos": rates(words, started)}


def search(data: Path, run: Path) -> dict[str, Any]:
    model = load_model(run, beam=BEAM)
    suites = [replace(each, items=dict(islice(each.items.items(), ITEMS))) for each in read_suites(data / "syntaxgym")]
    started = clocks()
    scored = score_suites(model, suites)
    return {"beam": BEAM, "sentences": rates(sum(len(each.surprisals) for each in scored), started)}


def main(data: Path, run: Path, threads: int) -> dict[str, Any]:
    torch.set_num_threads(threads)
    found = {"rnng": training(data, "rnng"), "lstm": training(data, "lstm"), "syntaxgym": search(data, run)}
    return {**found, "machine": describe_machine(CPU)}


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 2), indent=2))
