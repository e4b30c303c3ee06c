"""Time the training of the small RNNG and LSTM, and the RNNG's beam search on SyntaxGym, and write speed.json.

Usage: speed.py DATA RUN [THREADS]. RUN is recipe.sh's trained RNNG, since an untrained one's beam behaves differently.
Training is timed on GUM's and CRAFT's trees, after the first steps, which compile. The search is timed on the first
items of every suite. Those share fewer prefixes than the whole suites do.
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

from treeprobe.graphs.io.files import write_text
from treeprobe.models.internals import cpu_has_bfloat16
from treeprobe.models.language.vocabulary import Lexicon
from treeprobe.tasks.benchmark.machine import describe_machine
from treeprobe.tasks.language import Settings, load_model
from treeprobe.tasks.language.corpus import TRAIN, Tokens, map_tokens, pack_corpus
from treeprobe.tasks.language.team import Team
from treeprobe.tasks.language.trainer import Trainer
from treeprobe.tasks.probing import read_suites, score_suites

CPU = torch.device("cpu")
FIRST_STEPS, STEPS, ITEMS, BEAM = 15, 30, 2, 100


def clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


def rates(count: int, since: tuple[float, float]) -> dict[str, float]:
    wall, cpu = (now - then for now, then in zip(clocks(), since))
    return {"count": count, "a_second": round(count / wall, 1), "a_cpu_second": round(count / cpu, 1)}


def training(lexicon: Lexicon, symbols: Tokens, architecture: str) -> dict[str, Any]:
    """Words a second, not counting ``<eos>``, in each precision that this processor has."""
    settings, words = Settings(architecture=architecture), symbols[symbols < len(lexicon)]
    tokens, found = symbols if architecture == "rnng" else words, dict[str, Any]()
    for precision in ("float32", "bf16") if cpu_has_bfloat16() else ("float32",):
        model = settings.new_model(len(lexicon), lexicon.end, lexicon.labels)
        trainer = Trainer(model, settings, tokens, tokens[:0], lexicon.end, Team(CPU), mixed=precision == "bf16")
        steps = trainer.steps()
        list(islice(steps, FIRST_STEPS))
        seen, share, started = trainer.progress.tokens_seen, float((words != lexicon.end).mean()), clocks()
        list(islice(steps, STEPS))
        found[precision] = rates(round(share * (trainer.progress.tokens_seen - seen)), started)
    return {"parameters": sum(weight.numel() for weight in model.parameters()), "words": found}


def search(data: Path, run: Path) -> dict[str, Any]:
    model = load_model(run, beam=BEAM)
    suites = [replace(each, items=dict(islice(each.items.items(), ITEMS))) for each in read_suites(data / "syntaxgym")]
    started = clocks()
    scored = score_suites(model, suites)
    return {"beam": BEAM, "sentences": rates(sum(len(each.surprisals) for each in scored), started)}


def main(data: Path, run: Path, threads: int) -> dict[str, Any]:
    torch.set_num_threads(threads)
    with tempfile.TemporaryDirectory() as folder:
        trees = [data / name / "train.ptb.xz" for name in ("gum", "craft")]
        lexicon = pack_corpus([], [], Path(folder), Settings(architecture="rnng"), trees=trees)
        symbols = map_tokens(Path(folder) / TRAIN).copy()
    found = {architecture: training(lexicon, symbols, architecture) for architecture in ("rnng", "lstm")}
    return {**found, "syntaxgym": search(data, run), "machine": describe_machine(CPU)}


if __name__ == "__main__":
    text = json.dumps(main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 2), indent=1)
    write_text(Path(__file__).with_name("speed.json"), text + "\n", overwrite=True)
    print(text)
